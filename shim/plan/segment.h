/* A segment is the part of a region between two ops that may not move. It forks from whatever came
 * before it, and joins before whatever follows. Its ops keep their order, so every edge runs from
 * an earlier step to a later one. Pure. */
#pragma once

#include "shim/plan/planner.h"
#include "shim/plan/schedule.h"

enum {
    SEGMENT_CAPACITY = SCHEDULE_CAPACITY, /* keeps planning linear; a longer one is cut */
    STEP_SET_WORDS = SEGMENT_CAPACITY / 64,
};

struct step_set {
    uint64_t word[STEP_SET_WORDS];
};

static inline bool steps_have(const struct step_set *set, uint32_t step) {
    return (set->word[step / 64] >> step % 64 & 1) != 0;
}

static inline void steps_add(struct step_set *set, uint32_t step) {
    set->word[step / 64] |= UINT64_C(1) << step % 64;
}

static inline void steps_merge(struct step_set *set, const struct step_set *more) {
    for (uint32_t i = 0; i < STEP_SET_WORDS; i++) {
        set->word[i] |= more->word[i];
    }
}

/* The last step in the range that the set has, or lacks if `flip` is all ones. Else NO_INDEX. */
static inline uint32_t steps_last(const struct step_set *set, uint64_t flip, uint32_t first,
                                  uint32_t end) {
    for (; end > first; end = (end - 1) / 64 * 64) {
        uint64_t below = (set->word[(end - 1) / 64] ^ flip) << (63 - (end - 1) % 64);
        if (below != 0) {
            uint32_t step = end - 1 - (uint32_t)__builtin_clzl(below);
            return step >= first ? step : NO_INDEX;
        }
    }
    return NO_INDEX;
}

/* From the last before `end` down to `first`. The body may change the set. */
#define STEPS_DOWN(step, set, flip, first, end)                                                    \
    for (uint32_t(step) = (end); ((step) = steps_last(set, flip, first, step)) != NO_INDEX;)
#define FOR_EACH_STEP_IN(step, set, first, end) STEPS_DOWN(step, set, 0, first, end)
#define FOR_EACH_STEP_NOT_IN(step, set, first, end) STEPS_DOWN(step, set, UINT64_MAX, first, end)

struct step {
    uint32_t op;
    struct bounds bounds;
    /* At first by conflicts alone, and then by lanes too. No wait follows from the others. */
    struct step_set waits, follows;
    uint32_t lane;
    bool is_on_chain;                /* the longest */
    uint64_t length, to_end, finish; /* estimates, in nanoseconds */
};

struct segment {
    const struct planner *planner;
    uint32_t count;
    struct step steps[SEGMENT_CAPACITY];
};

/* Some neighbouring steps, which follow all earlier ones and precede all later ones. */
struct block {
    uint32_t first, end;
};

/* Appends an op, and finds what it must wait for. There must be room. */
void segment_add(struct segment *segment, uint32_t op);
/* The shortest block that ends there. */
struct block segment_block_before(const struct segment *segment, uint32_t end);

/* Puts each step on a lane, and adds the waits that the lanes and the scratch need. */
void lanes_assign(struct segment *segment, struct block block);
/* Whether the cost model expects the block to gain from those lanes. */
bool lanes_pay(const struct segment *segment, struct block block);
