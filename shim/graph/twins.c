#include "shim/graph/twins.h"

#include "shim/real/driver.h"

static enum stat_counter add(struct twins *twins, const struct notes *notes,
                             const struct outline *outline, uint32_t features,
                             struct twin **added) {
    struct twin *twin = calloc(1, sizeof *twin);
    enum stat_counter reason =
        twin != NULL ? twin_build(twin, notes, outline, features) : STAT_PLAIN_ERROR;
    if (reason != STAT_NONE) {
        twin_free(twin);
        return reason;
    }
    /* It has no feature that was not asked for, and so is not one that exists. */
    twins->by_arm[twin->features] = *added = twin;
    twins->available |= arm_bit(twin->features);
    return STAT_NONE;
}

static enum stat_counter add_all(struct twins *twins, struct guard *guard, struct notes *notes,
                                 const struct outline *outline) {
    struct twin *twin = NULL;
    enum stat_counter reason = add(twins, notes, outline, ALL_FEATURES, &twin);
    if (reason != STAT_NONE) {
        return reason;
    }
    twin_count(twin, notes);
    struct kind_name name = {.likeness = outline->likeness};
    uint32_t wanted =
        guard_adopt(guard, name, notes->pool->device, twin->features, outline->forced);
    for (uint32_t arm = FEATURE_BRANCHES; arm < ALL_FEATURES; arm++) {
        if ((wanted & ~twins->available & arm_bit(arm)) != 0) {
            add(twins, notes, outline, arm, &twin);
        }
    }
    return STAT_NONE;
}

void twins_build(struct twins *twins, struct guard *guard, struct notes *notes, CUgraphExec plain) {
    RELAX_CAPTURE_MODE();
    struct outline outline;
    enum stat_counter reason = outline_read(notes, plain, &outline);
    reason = reason != STAT_NONE ? reason : add_all(twins, guard, notes, &outline);
    if (reason != STAT_NONE) {
        stats_add(reason, 1);
    }
    twins->is_forced = outline.forced != 0;
    outline_free(&outline);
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
            if ((claim->use == USE_PREFETCH || claim->use == USE_GUESS) &&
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
        twin_free(twins->by_arm[arm]);
    }
    *twins = (struct twins){.earlier = earlier};
}

bool twins_may_be_prefetching(const struct twins *twins, struct extent range) {
    struct extent found = NOWHERE;
    cover_prefetches(twins, range, &found);
    return extents_meet(found, range) || extents_meet(twins->earlier, range);
}
