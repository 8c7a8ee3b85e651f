/* Finds what is valid in a policy and yet can have no effect. */
#ifndef SIDESTREAM_POLICY_WARNINGS_H
#define SIDESTREAM_POLICY_WARNINGS_H

#include "policy/policy.h"

typedef void policy_warning_reader(void *context, uint32_t line, const char *text);

/* Calls `reader` for each warning, in the order of the file. `line` is the rule's first. */
void policy_find_warnings(const struct policy *policy, policy_warning_reader *reader,
                          void *context);

#endif
