#include "shim/plan/variants.h"
#include "shim/plan/schedule.h"

/* Each set of features has a row, and its first one holds nothing back. */
const struct variant variants[] = {
    {"plain", .lanes = 1},
    {"branches", .lanes = LANE_COUNT},
    {"prefetches", .lanes = 1, .prefetch_percent = 100},
    {"branches and prefetches", .lanes = LANE_COUNT, .prefetch_percent = 100},
    {"wide branches", .lanes = LANE_COUNT, .moves_kernels = true},
    {"narrow branches", .lanes = 2, .moves_kernels = true},
    {"wide branches and prefetches", .lanes = LANE_COUNT, .prefetch_percent = 100,
     .moves_kernels = true},
    {"narrow branches and prefetches", .lanes = 2, .prefetch_percent = 100, .moves_kernels = true},
    {"renamed branches", .lanes = LANE_COUNT, .renames = true},
    {"renamed branches and prefetches", .lanes = LANE_COUNT, .prefetch_percent = 100,
     .renames = true},
    {"renamed wide branches", .lanes = LANE_COUNT, .moves_kernels = true, .renames = true},
    {"renamed wide branches and prefetches", .lanes = LANE_COUNT, .prefetch_percent = 100,
     .moves_kernels = true, .renames = true},
};

const uint32_t variant_count = LENGTH(variants);
_Static_assert(LENGTH(variants) <= MOST_VARIANTS, "trials need more room");

uint32_t variant_features(uint32_t variant) {
    return (variants[variant].lanes > 1 ? FEATURE_BRANCHES : 0) |
           (variants[variant].prefetch_percent != 0 ? FEATURE_PREFETCHES : 0) |
           (variants[variant].moves_kernels ? FEATURE_KERNELS : 0) |
           (variants[variant].renames ? FEATURE_RENAMES : 0);
}

uint32_t features_within(uint32_t features, uint32_t possible) {
    bool renames = (features & possible & FEATURE_RENAMES) != 0;
    return (features | (renames ? FEATURE_BRANCHES | FEATURE_KERNELS : 0)) & possible;
}

uint32_t variant_with(uint32_t features) {
    return (uint32_t)__builtin_ctz(variants_between(features, features));
}

uint32_t variants_between(uint32_t least, uint32_t most) {
    uint32_t found = 0;
    for (uint32_t variant = 0; variant < variant_count; variant++) {
        uint32_t features = variant_features(variant);
        bool holds_back = (least & FEATURE_BRANCHES) != 0 && variants[variant].lanes < LANE_COUNT;
        found |= (features & least) == least && features_within(features, most) == features &&
                         !holds_back
                     ? variant_bit(variant)
                     : 0;
    }
    return found;
}

uint32_t variants_thinned(uint32_t set, uint32_t kept, uint32_t count) {
    uint32_t narrow = 0;
    uint32_t outdone = 0;
    FOR_EACH_VARIANT (variant, set) {
        bool holds_back = variants[variant].lanes > 1 && variants[variant].lanes < LANE_COUNT;
        uint32_t renamed = variant_features(variant) | FEATURE_RENAMES;
        bool has_renamed_form =
            !variants[variant].renames && (set & variants_between(renamed, renamed)) != 0;
        narrow |= holds_back ? variant_bit(variant) : 0;
        outdone |= has_renamed_form ? variant_bit(variant) : 0;
    }
    while ((set & ~kept) != 0 && (uint32_t)__builtin_popcount(set) > count) {
        uint32_t spare = set & ~kept;
        spare &= (spare & narrow) != 0 ? narrow : (spare & outdone) != 0 ? outdone : spare;
        set &= ~variant_bit((uint32_t)__builtin_ctz(spare));
    }
    return set;
}
