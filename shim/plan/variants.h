/* What each value of a variant's options means to the planner, and which the guard tries. Pure. */
#pragma once

#include "shim/base/basics.h"
#include "shim/formats/variant.h"

/* What a variant or a plan changes, which is what rules can ask for. Sets of these are masks. */
enum feature {
    FEATURE_BRANCHES = 1,
    FEATURE_PREFETCHES = 2,
    FEATURE_KERNELS = 4, /* on branches, and so never without those */
    FEATURE_RENAMES = 8, /* likewise */
    ALL_FEATURES = 15,
};

/* A form of branching. */
struct form {
    uint32_t lanes; /* the most that it spreads over */
    uint32_t features;
};

enum {
    FORM_COUNT = POLICY_BRANCHES_AUTO,
    MOST_OPTION_VALUES = FORM_COUNT,
};

extern const struct form forms[FORM_COUNT];

/* The first is where a search starts. A new one needs only its place in variants.c. */
struct option_values {
    uint32_t count;
    uint16_t value[MOST_OPTION_VALUES];
};

extern const struct option_values option_values[VARIANT_OPTIONS];

static inline const struct form *form_of(const struct variant *variant) {
    return &forms[variant->value[OPTION_BRANCHES]];
}

static inline uint32_t variant_features(const struct variant *variant) {
    return form_of(variant)->features |
           (variant->value[OPTION_PREFETCHES] ? FEATURE_PREFETCHES : 0);
}

/* With the policy's values, and else the first. The options that it leaves `open` are a mask. */
struct variant variant_of_policy(const struct policy *policy, uint32_t *open);

/* The same but for its features. A form that has just those stays. */
struct variant variant_with(struct variant variant, uint32_t features);

/* Those that are `possible`. Renaming comes with all the branches that are. */
uint32_t features_within(uint32_t features, uint32_t possible);

/* A bit for each form that has the `least` features in full, and none beyond the `most`. */
uint32_t forms_between(uint32_t least, uint32_t most);
