#include "shim/plan/schedule.h"

enum {
    MANY_PENDING = 6 /* from here on one test of all their bounds is tried first */
};

struct frontier schedule_conflicts(const struct schedule *schedule,
                                   const struct footprint *footprint) {
    struct frontier conflicts = {0};
    if (schedule->pending.count == 0) {
        return conflicts;
    }
    const struct bounds own = bounds_of(footprint);
    if (schedule->pending.count >= MANY_PENDING && !bounds_may_conflict(&own, &schedule->all)) {
        return conflicts;
    }
    const struct pending *first = schedule->pending.items;
    for (const struct pending *other = first + schedule->pending.count; other-- != first;) {
        if (bounds_may_conflict(&own, &other->bounds) &&
            (conflicts.lanes & lane_bit(other->lane)) == 0 &&
            footprints_conflict(&other->footprint, footprint)) {
            conflicts.lanes |= lane_bit(other->lane);
            conflicts.index[other->lane] = (uint32_t)(other - first);
        }
    }
    return conflicts;
}

static bool continues_chain(const struct schedule *schedule, const struct frontier *conflicts,
                            uint32_t lane) {
    return (conflicts->lanes & lane_bit(lane)) != 0 &&
           conflicts->index[lane] == schedule->tails.index[lane];
}

bool schedule_is_free(const struct schedule *schedule, const struct frontier *conflicts,
                      uint32_t lane) {
    return schedule->gemms[lane] == 0 || continues_chain(schedule, conflicts, lane);
}

uint32_t schedule_pick(const struct schedule *schedule, const struct frontier *conflicts,
                       uint32_t usable) {
    uint32_t best = NO_LANE;
    FOR_EACH_LANE (lane, conflicts->lanes & usable) {
        if (continues_chain(schedule, conflicts, lane) &&
            (best == NO_LANE || conflicts->index[lane] > conflicts->index[best])) {
            best = lane;
        }
    }
    if (best != NO_LANE) {
        return best;
    }
    if ((usable & ~schedule->lanes_with_gemms) != 0) {
        return (uint32_t)__builtin_ctz(usable & ~schedule->lanes_with_gemms);
    }
    /* In this form the compiler takes eight lanes at a time. */
    static const uint16_t bits[LANE_COUNT] = {0x1,    0x2,    0x4,    0x8,   0x10,  0x20,
                                              0x40,   0x80,   0x100,  0x200, 0x400, 0x800,
                                              0x1000, 0x2000, 0x4000, 0x8000};
    int16_t least = INT16_MAX;
    for (int32_t lane = 0; lane < LANE_COUNT; lane++) {
        int16_t unusable = (int16_t)(((uint16_t)usable & bits[lane]) == 0 ? INT16_MAX : 0);
        int16_t load = (int16_t)((schedule->gemms[lane] * LANE_COUNT + lane) | unusable);
        least = (int16_t)MIN(least, load);
    }
    return least != INT16_MAX ? (uint32_t)least % LANE_COUNT : NO_LANE;
}

bool schedule_reserve(struct schedule *schedule) {
    return schedule->pending.count < SCHEDULE_CAPACITY && ARRAY_RESERVE(&schedule->pending);
}

__attribute__((noinline)) static void widen_all(struct schedule *schedule) {
    struct bounds *all = &schedule->all;
    uint32_t first = schedule->pending.count - 1;
    if (schedule->pending.count == MANY_PENDING) {
        *all = (struct bounds){NOWHERE, {NOWHERE, NOWHERE, NOWHERE}};
        first = 0;
    }
    for (uint32_t index = first; index < schedule->pending.count; index++) {
        const struct bounds *own = &schedule->pending.items[index].bounds;
        *all = (struct bounds){extents_hull(all->written, own->written),
                               {extents_hull(all->read[0], own->read[0]),
                                extents_hull(all->read[1], own->read[1]),
                                extents_hull(all->read[2], own->read[2])}};
    }
}

void schedule_add(struct schedule *schedule, const struct footprint *footprint, uint32_t lane,
                  bool is_gemm, uint32_t tag) {
    uint32_t index = schedule->pending.count++;
    schedule->tails.lanes |= lane_bit(lane);
    schedule->tails.index[lane] = index;
    schedule->gemms[lane] = (int16_t)(schedule->gemms[lane] + is_gemm);
    schedule->lanes_with_gemms |= (uint32_t)is_gemm << lane;
    struct pending *operation = &schedule->pending.items[index];
    operation->bounds = bounds_of(footprint);
    operation->lane = (uint8_t)lane;
    operation->is_gemm = is_gemm;
    operation->tag = tag;
    footprint_copy(&operation->footprint, footprint);
    if (schedule->pending.count >= MANY_PENDING) {
        widen_all(schedule);
    }
}

void schedule_clear(struct schedule *schedule) {
    schedule->pending.count = 0;
    schedule->tails.lanes = schedule->lanes_with_gemms = 0;
    memset(schedule->gemms, 0, sizeof schedule->gemms);
}

void schedule_free(struct schedule *schedule) {
    schedule_clear(schedule);
    ARRAY_FREE(&schedule->pending);
}
