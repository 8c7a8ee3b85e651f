#include "shim/graph/twins.h"

#include "shim/hash.h"

static enum stat_counter add(struct twins *twins, const struct notes *notes, CUgraphExec plain,
                             uint32_t features, struct twin **added) {
    struct twin *twin = calloc(1, sizeof *twin);
    enum stat_counter reason =
        twin != NULL ? twin_build(twin, notes, plain, features) : STAT_PLAIN_ERROR;
    if (reason != STAT_NONE) {
        free(twin);
        return reason;
    }
    /* It has no feature that was not asked for, and so is not one that exists. */
    twins->by_arm[twin->features] = *added = twin;
    twins->available |= arm_bit(twin->features);
    return STAT_NONE;
}

void twins_build(struct twins *twins, struct guard *guard, struct notes *notes, CUgraphExec plain) {
    struct twin *twin = NULL;
    enum stat_counter reason = add(twins, notes, plain, ALL_FEATURES, &twin);
    if (reason != STAT_NONE) {
        stats_add(reason, 1);
        return;
    }
    twin_count(twin, notes);
    uint64_t likeness = hash_mix(twin->likeness, (uint64_t)notes->pool->device);
    uint32_t wanted = guard_adopt(guard, likeness, twin->features, notes->forced);
    for (uint32_t arm = FEATURE_BRANCHES; arm < ALL_FEATURES; arm++) {
        if ((wanted & ~twins->available & arm_bit(arm)) != 0) {
            add(twins, notes, plain, arm, &twin);
        }
    }
}

bool twins_drop(struct twins *twins) {
    for (uint32_t arm = 0; arm < ARMS; arm++) {
        if ((twins->available & arm_bit(arm)) != 0) {
            twin_release(twins->by_arm[arm]);
        }
    }
    bool had_any = twins->available != 0;
    twins->available = 0;
    return had_any;
}

/* Widens `hull` over each range that a twin has begun to prefetch, and that meets `range`. */
static void cover_prefetches(const struct twins *twins, struct extent range, struct extent *hull) {
    for (uint32_t arm = 0; arm < ARMS; arm++) {
        const struct twin *twin = twins->by_arm[arm];
        for (uint32_t i = 0; twin != NULL && twin->has_run && i < twin->claims.count; i++) {
            const struct memory_claim *claim = &twin->claims.items[i];
            if (claim->use == USE_PREFETCH &&
                extents_meet((struct extent){claim->begin, claim->end}, range)) {
                *hull = extents_hull(*hull, (struct extent){claim->begin, claim->end});
            }
        }
    }
}

void twins_free(struct twins *twins, bool may_be_running) {
    struct extent earlier = may_be_running ? twins->earlier : NOWHERE;
    if (may_be_running) {
        cover_prefetches(twins, (struct extent){0, UINT64_MAX}, &earlier);
    }
    for (uint32_t arm = 0; arm < ARMS; arm++) {
        if (twins->by_arm[arm] != NULL) {
            ARRAY_FREE(&twins->by_arm[arm]->claims);
            free(twins->by_arm[arm]);
        }
    }
    *twins = (struct twins){.earlier = earlier};
}

bool twins_may_be_prefetching(const struct twins *twins, struct extent range) {
    struct extent found = NOWHERE;
    cover_prefetches(twins, range, &found);
    return extents_meet(found, range) || extents_meet(twins->earlier, range);
}
