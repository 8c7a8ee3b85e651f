#include "shim/plan/variants.h"
#include "shim/plan/schedule.h"

const struct form forms[FORM_COUNT] = {
    [POLICY_BRANCHES_NONE] = {1, 0},
    [POLICY_BRANCHES_GEMMS] = {LANE_COUNT, FEATURE_BRANCHES},
    [POLICY_BRANCHES_RENAMED_GEMMS] = {LANE_COUNT, FEATURE_BRANCHES | FEATURE_RENAMES},
    [POLICY_BRANCHES_WIDE] = {LANE_COUNT, FEATURE_BRANCHES | FEATURE_KERNELS},
    [POLICY_BRANCHES_NARROW] = {2, FEATURE_BRANCHES | FEATURE_KERNELS},
    [POLICY_BRANCHES_RENAMED] = {LANE_COUNT, FEATURE_BRANCHES | FEATURE_KERNELS | FEATURE_RENAMES},
};

#define VALUES(...)                                                                                \
    {                                                                                              \
        LENGTH(((const uint16_t[]){__VA_ARGS__})), {                                               \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define AMOUNTS VALUES(100, 50, 200, 25, 0)

const struct option_values option_values[VARIANT_OPTIONS] = {
    [OPTION_PREFETCHES] = VALUES(1, 0),
    [OPTION_BRANCHES] =
        VALUES(POLICY_BRANCHES_RENAMED, POLICY_BRANCHES_WIDE, POLICY_BRANCHES_NARROW,
               POLICY_BRANCHES_RENAMED_GEMMS, POLICY_BRANCHES_GEMMS, POLICY_BRANCHES_NONE),
    [OPTION_AMOUNT + GAP_SHORT] = AMOUNTS,
    [OPTION_AMOUNT + GAP_LONG] = AMOUNTS,
    [OPTION_AMOUNT + GAP_ATTENTION] = AMOUNTS,
    [OPTION_AMOUNT + GAP_COLLECTIVE] = AMOUNTS,
    [OPTION_PACE] = VALUES(100, 200, 70),
    [OPTION_BLOCKS] = VALUES(16, 32, 8),
    [OPTION_HINT] = VALUES(POLICY_HINT_NORMAL, POLICY_HINT_LAST),
    [OPTION_PART] = VALUES(POLICY_PART_ROWS, POLICY_PART_SLICES),
};

static uint32_t unless_auto(uint32_t word, uint32_t automatic) {
    return word != automatic ? word : POLICY_NUMBER_AUTO;
}

struct variant variant_of_policy(const struct policy *policy, uint32_t *open) {
    const uint32_t given[VARIANT_OPTIONS] = {
        [OPTION_PREFETCHES] = POLICY_NUMBER_AUTO,
        [OPTION_BRANCHES] = unless_auto(policy->graph_branches, POLICY_BRANCHES_AUTO),
        [OPTION_AMOUNT + GAP_SHORT] = policy->prefetch_short_gap,
        [OPTION_AMOUNT + GAP_LONG] = policy->prefetch_long_gap,
        [OPTION_AMOUNT + GAP_ATTENTION] = policy->prefetch_attention_gap,
        [OPTION_AMOUNT + GAP_COLLECTIVE] = policy->prefetch_collective_gap,
        [OPTION_PACE] = policy->prefetch_pace,
        [OPTION_BLOCKS] = policy->prefetch_blocks,
        [OPTION_HINT] = unless_auto(policy->prefetch_hint, POLICY_HINT_AUTO),
        [OPTION_PART] = unless_auto(policy->prefetch_part, POLICY_PART_AUTO),
    };
    struct variant variant;
    *open = 0;
    for (uint32_t i = 0; i < VARIANT_OPTIONS; i++) {
        bool is_open = given[i] == POLICY_NUMBER_AUTO;
        variant.value[i] = is_open ? option_values[i].value[0] : (uint16_t)given[i];
        *open |= (uint32_t)is_open << i;
    }
    return variant;
}

struct variant variant_with(struct variant variant, uint32_t features) {
    uint32_t branching = features & ~(uint32_t)FEATURE_PREFETCHES;
    for (uint16_t form = 0; form < FORM_COUNT && form_of(&variant)->features != branching; form++) {
        variant.value[OPTION_BRANCHES] = form;
    }
    variant.value[OPTION_PREFETCHES] = (features & FEATURE_PREFETCHES) != 0;
    return variant;
}

uint32_t features_within(uint32_t features, uint32_t possible) {
    bool renames = (features & possible & FEATURE_RENAMES) != 0;
    return (features | (renames ? FEATURE_BRANCHES | FEATURE_KERNELS : 0)) & possible;
}

uint32_t forms_between(uint32_t least, uint32_t most) {
    least &= ~(uint32_t)FEATURE_PREFETCHES;
    uint32_t found = 0;
    for (uint32_t form = 0; form < FORM_COUNT; form++) {
        uint32_t features = forms[form].features;
        bool holds_back = least != 0 && forms[form].lanes < LANE_COUNT;
        bool fits = (features & least) == least && features_within(features, most) == features;
        found |= (uint32_t)(fits && !holds_back) << form;
    }
    return found;
}
