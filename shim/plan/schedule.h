/* The operations that have left one home stream and not yet joined it: which lane the next one
 * should take, and what it must wait for. Pure; its owner's lock guards it. */
#pragma once

#include "shim/plan/bounds.h"

enum {
    LANE_COUNT = 16,
    NO_LANE = LANE_COUNT,
    SCHEDULE_CAPACITY = 256, /* bounds the cost of a call; a full schedule is joined */
};

/* Sets of lanes are masks. */
static inline uint32_t lane_bit(uint32_t lane) {
    return 1U << lane;
}

static inline uint32_t first_lanes(uint32_t count) {
    return lane_bit(count) - 1;
}

#define FOR_EACH_LANE FOR_EACH_BIT

struct pending {
    struct bounds bounds;
    uint8_t lane;
    bool is_gemm;
    uint32_t tag; /* the owner's: how to wait for this operation */
    struct footprint footprint;
};

/* One pending operation on each of some lanes. To wait for it is to wait for its lane so far. */
struct frontier {
    uint32_t lanes;
    uint32_t index[LANE_COUNT];
};

/* Zeroed, it is empty. */
struct schedule {
    ARRAY(struct pending) pending; /* in program order */
    struct frontier tails;
    struct bounds all; /* of those that are pending, once they are many */
    uint32_t lanes_with_gemms;
    int16_t gemms[LANE_COUNT];
};

/* The last operation on each lane that conflicts with `footprint`. */
struct frontier schedule_conflicts(const struct schedule *schedule,
                                   const struct footprint *footprint);

/* Whether `lane` would delay the operation no more than its conflicts do. */
bool schedule_is_free(const struct schedule *schedule, const struct frontier *conflicts,
                      uint32_t lane);

/* A chain stays on its lane; anything else takes the first lane with the fewest GEMMs. NO_LANE if
 * none is usable. */
uint32_t schedule_pick(const struct schedule *schedule, const struct frontier *conflicts,
                       uint32_t usable);

/* False if the schedule is full, or memory is short. After true, one add cannot fail. */
bool schedule_reserve(struct schedule *schedule);
void schedule_add(struct schedule *schedule, const struct footprint *footprint, uint32_t lane,
                  bool is_gemm, uint32_t tag);

void schedule_clear(struct schedule *schedule);
void schedule_free(struct schedule *schedule);

/* Which lane a name means, in a rule and in a hint alike. It depends on the name and the number of
 * lanes alone, and so is the same on every rank and device. Pure. */

/* Below `lanes`, or NO_LANE for "home", which is the home stream itself. Case does not matter. */
uint32_t lane_named(const char *name, uint32_t lanes);
