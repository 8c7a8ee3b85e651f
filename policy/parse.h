/* Turns the text of a policy file into a policy, and stops at the first mistake. */
#ifndef SIDESTREAM_POLICY_PARSE_H
#define SIDESTREAM_POLICY_PARSE_H

#include "policy/policy.h"
#include "policy/text.h"

struct policy_mistake {
    uint32_t line;
    struct phrase cause;
};

/* `policy` starts as policy_init leaves it, and needs policy_free even after a failure. */
bool policy_parse(struct policy *policy, struct span text, struct policy_mistake *mistake);

#endif
