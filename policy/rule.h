/* One [rule] section as it is stored. */
#ifndef SIDESTREAM_POLICY_RULE_H
#define SIDESTREAM_POLICY_RULE_H

#include "policy/policy.h"

/* Both ends are included. */
struct policy_range {
    uint64_t low, high;
};

#define POLICY_RANGE_ANY ((struct policy_range){0, UINT64_MAX})
#define POLICY_SET_ANY UINT32_MAX

struct policy_rule {
    char *name; /* owned; empty for a rule with no name */
    uint32_t line;
    struct policy_range m, n, k;
    uint32_t dtypes;   /* a bit for each enum policy_dtype */
    uint32_t modes;    /* a bit for each enum policy_mode */
    uint32_t action;   /* enum policy_action */
    uint32_t prefetch; /* enum policy_prefetch */
};

#endif
