/* A segment is the part of a region between two ops that may not move. It forks from whatever came
 * before it, and joins before whatever follows. Its ops keep their order, so every edge runs from
 * an earlier step to a later one. Pure. */
#pragma once

#include "shim/plan/planner.h"
#include "shim/plan/schedule.h"

enum {
    SEGMENT_CAPACITY = SCHEDULE_CAPACITY, /* that of a stretch */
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

/* The set must not be full. */
static inline uint32_t steps_first_missing(const struct step_set *set) {
    uint32_t word = 0;
    while (set->word[word] == UINT64_MAX) {
        word++;
    }
    return 64 * word + (uint32_t)__builtin_ctzl(~set->word[word]);
}

/* NO_INDEX if the set has all of the range. */
static inline uint32_t steps_last_missing(const struct step_set *set, uint32_t first,
                                          uint32_t end) {
    for (; end > first; end = (end - 1) / 64 * 64) {
        uint64_t below = ~set->word[(end - 1) / 64] << (63 - (end - 1) % 64);
        if (below != 0) {
            uint32_t step = end - 1 - (uint32_t)__builtin_clzl(below);
            return step >= first ? step : NO_INDEX;
        }
    }
    return NO_INDEX;
}

/* From the last before `end` down to `first`. The body may change the set. */
#define FOR_EACH_STEP_NOT_IN(step, set, first, end)                                                \
    for (uint32_t(step) = (end); ((step) = steps_last_missing(set, first, step)) != NO_INDEX;)

/* The latest first. Each is on another lane, once there are lanes. */
struct waits {
    uint32_t count;
    uint8_t step[SEGMENT_CAPACITY];
};
_Static_assert(SEGMENT_CAPACITY <= UINT8_MAX + 1, "a step's number is a byte");

#define FOR_EACH_WAIT(earlier, own)                                                                \
    for (uint32_t earlier##_at = 0, (earlier);                                                     \
         earlier##_at < (own)->waits.count && ((earlier) = (own)->waits.step[earlier##_at], true); \
         earlier##_at++)

struct step {
    uint32_t op, lane;
    bool is_on_chain;                /* the longest */
    uint64_t length, to_end, finish; /* estimates, in nanoseconds */
    /* At first by conflicts alone, and then by lanes too. No wait follows from the others. */
    struct step_set follows;
    struct waits waits;
};

/* Then the program's own edge stays. */
static inline bool step_waits_for_previous(const struct step *step, uint32_t index) {
    return step->waits.count != 0 && step->waits.step[0] + 1U == index;
}

static inline void step_wait_for(struct step *step, const struct step *steps, uint32_t earlier) {
    step->waits.step[step->waits.count++] = (uint8_t)earlier;
    steps_merge(&step->follows, &steps[earlier].follows);
    steps_add(&step->follows, earlier);
}

struct segment {
    const struct planner *planner;
    uint32_t count;
    struct step steps[SEGMENT_CAPACITY];
};

/* Some neighbouring steps, which follow all earlier ones and precede all later ones. */
struct block {
    uint32_t first, end;
};

/* Appends the next op of its stretch, which has that part of the list. */
void segment_add(struct segment *segment, uint32_t op, const wait_list *waits, uint32_t first_wait,
                 uint32_t wait_count);
/* The shortest block that ends there. */
struct block segment_block_before(const struct segment *segment, uint32_t end);

/* Puts each step on a lane, and adds the waits that the lanes and the scratch need. */
void lanes_assign(struct segment *segment, struct block block);
/* Whether the cost model expects the block to gain from those lanes. */
bool lanes_pay(const struct segment *segment, struct block block);
