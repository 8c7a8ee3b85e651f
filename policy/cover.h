/* Tells whether the rules before one leave it any GEMM. */
#ifndef SIDESTREAM_POLICY_COVER_H
#define SIDESTREAM_POLICY_COVER_H

#include "policy/rule.h"

/* The question is NP-hard, so a file gets this many steps: three times what it takes to compare
 * each pair of the most rules that it may have. */
#define COVER_STEPS (UINT64_C(3) * POLICY_MAX_RULES * POLICY_MAX_RULES / 2)

struct cover {
    bool is_whole;                          /* false too if the steps ran out */
    const struct policy_rule *first, *last; /* of the rules that take its GEMMs */
};

struct cover cover_find(const struct policy *policy, size_t index, uint64_t *steps_left);

#endif
