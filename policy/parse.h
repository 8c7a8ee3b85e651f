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

/* policy_load in two steps, for a caller that wants the line and the cause apart. */
bool policy_read(struct policy *policy, const char *path, struct policy_mistake *mistake);
void policy_explain(const char *path, const struct policy_mistake *mistake,
                    char message[POLICY_MESSAGE_SIZE]);

/* Writes "path:line". A long path loses its start, so that a cause always fits after it. */
void policy_place(const char *path, uint32_t line, char place[POLICY_MESSAGE_SIZE]);

/* Applies the environment's variables. After a failure the policy is fit only to be freed. */
bool policy_override(struct policy *policy, char message[POLICY_MESSAGE_SIZE]);

#endif
