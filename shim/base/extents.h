/* Ranges and sets of addresses. Pure; its owner's lock guards it. */
#pragma once

#include "shim/base/array.h"

struct extent {
    uint64_t begin, end;
};

#define NOWHERE ((struct extent){UINT64_MAX, 0})

static inline bool extents_meet(struct extent a, struct extent b) {
    return a.begin < b.end && b.begin < a.end;
}

static inline struct extent extents_hull(struct extent a, struct extent b) {
    return (struct extent){a.begin < b.begin ? a.begin : b.begin, a.end > b.end ? a.end : b.end};
}

enum {
    RECENT_EXTENT_BITS = 9
};

/* A graph names its activations again and again, and this finds most repeats. It starts as zeros.
 */
struct recent_extents {
    struct extent slot[1 << RECENT_EXTENT_BITS];
};

static inline bool extent_is_recent(struct recent_extents *recent, struct extent extent) {
    struct extent *slot = &recent->slot[hash_place(extent.begin, RECENT_EXTENT_BITS)];
    bool is_within = slot->begin == extent.begin && extent.end <= slot->end;
    *slot = is_within ? *slot : extent;
    return is_within;
}

/* Sorted, and no two touch. Zeroed, it is empty. */
typedef ARRAY(struct extent) extent_set;

/* Makes a set of extents that were pushed in any order. */
void extents_settle(extent_set *set);

/* False if memory is short. */
bool extents_add(extent_set *set, struct extent extent);

/* If memory is short it takes away more. */
void extents_remove(extent_set *set, struct extent extent);

/* The first that meets `extent`, or NULL. */
const struct extent *extents_find(const extent_set *set, struct extent extent);
