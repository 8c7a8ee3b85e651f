/* A variant is one set of the planner's options. The guard times variants against each other, for
 * graphs and loops alike, so a new one needs only its row in variants.c. Pure. */
#pragma once

#include "shim/base/basics.h"

struct variant {
    const char *name;
    uint32_t lanes;            /* the most that it spreads over */
    uint32_t prefetch_percent; /* of what the cost model allows a gap */
    bool moves_kernels;        /* and else GEMMs, copies and memsets alone */
    bool renames;
};

/* What a variant or a plan changes, which is what rules can ask for. Sets of these are masks. */
enum feature {
    FEATURE_BRANCHES = 1,
    FEATURE_PREFETCHES = 2,
    FEATURE_KERNELS = 4, /* on branches, and so never without those */
    FEATURE_RENAMES = 8, /* likewise */
    ALL_FEATURES = 15,
};

enum {
    PLAIN_VARIANT = 0,
    MOST_VARIANTS = 13,
};

extern const struct variant variants[];
extern const uint32_t variant_count;

/* Sets of variants are masks. */
static inline uint32_t variant_bit(uint32_t variant) {
    return 1U << variant;
}

#define FOR_EACH_VARIANT FOR_EACH_BIT

/* Those that are `possible`. Renaming comes with all the branches that are. */
uint32_t features_within(uint32_t features, uint32_t possible);

uint32_t variant_features(uint32_t variant);
/* The first with just those features. */
uint32_t variant_with(uint32_t features);
/* All that have the `least` features in full, and none beyond the `most`. */
uint32_t variants_between(uint32_t least, uint32_t most);
/* Leaves `count` of a set, and all that are `kept`. Narrow ones go first, then those whose
 * renamed form is there, and then the simplest. */
uint32_t variants_thinned(uint32_t set, uint32_t kept, uint32_t count);
