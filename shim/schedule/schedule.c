#include "shim/schedule/schedule.h"

struct frontier schedule_conflicts(const struct schedule *schedule,
                                   const struct footprint *footprint) {
    struct frontier conflicts = {0};
    for (uint32_t index = schedule->pending.count; index-- > 0;) {
        const struct pending *operation = &schedule->pending.items[index];
        if ((conflicts.lanes & lane_bit(operation->lane)) == 0 &&
            footprints_conflict(&operation->footprint, footprint)) {
            conflicts.lanes |= lane_bit(operation->lane);
            conflicts.index[operation->lane] = index;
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
    FOR_EACH_LANE (lane, usable) {
        if (best == NO_LANE || schedule->gemms[lane] < schedule->gemms[best]) {
            best = lane;
        }
    }
    return best;
}

bool schedule_reserve(struct schedule *schedule) {
    return schedule->pending.count < SCHEDULE_CAPACITY && ARRAY_RESERVE(&schedule->pending);
}

void schedule_add(struct schedule *schedule, const struct pending *operation) {
    uint32_t index = schedule->pending.count++;
    schedule->tails.lanes |= lane_bit(operation->lane);
    schedule->tails.index[operation->lane] = index;
    schedule->gemms[operation->lane] += operation->is_gemm;
    schedule->pending.items[index] = *operation;
}

void schedule_retire(struct schedule *schedule, struct frontier joined) {
    uint32_t count = schedule->pending.count;
    schedule_clear(schedule);
    for (uint32_t index = 0; index < count; index++) {
        const struct pending *operation = &schedule->pending.items[index];
        if ((joined.lanes & lane_bit(operation->lane)) == 0 ||
            index > joined.index[operation->lane]) {
            schedule_add(schedule, operation);
        }
    }
}

void schedule_clear(struct schedule *schedule) {
    schedule->pending.count = 0;
    schedule->tails.lanes = 0;
    memset(schedule->gemms, 0, sizeof schedule->gemms);
}

void schedule_free(struct schedule *schedule) {
    schedule_clear(schedule);
    ARRAY_FREE(&schedule->pending);
}
