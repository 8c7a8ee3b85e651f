/* A variant is one value for each of the planner's options. Records hold variants, so none of these
 * numbers may change. No state. */
#pragma once

#include "policy/policy.h"

#include <string.h>

enum gap_class {
    GAP_SHORT, /* one small kernel */
    GAP_LONG,  /* several */
    GAP_ATTENTION,
    GAP_COLLECTIVE,
    GAP_CLASSES,
};

/* Sets of these are masks. */
enum variant_option {
    OPTION_PREFETCHES, /* 0 or 1 */
    OPTION_BRANCHES,   /* enum policy_branches */
    OPTION_AMOUNT,     /* one for each class: percent of what its gap is estimated to deliver */
    OPTION_PACE = OPTION_AMOUNT + GAP_CLASSES, /* percent of the memory's bandwidth */
    OPTION_BLOCKS,
    OPTION_HINT, /* enum policy_hint */
    OPTION_PART, /* enum policy_part */
    VARIANT_OPTIONS,
};

/* In place of an option, for the steps of a search that hold a variant to the baseline. */
enum {
    STEP_OF_THE_START = VARIANT_OPTIONS,
    STEP_OF_THE_WINNER,
};

struct variant {
    uint16_t value[VARIANT_OPTIONS];
};

static inline bool variants_equal(const struct variant *a, const struct variant *b) {
    return memcmp(a, b, sizeof *a) == 0;
}
