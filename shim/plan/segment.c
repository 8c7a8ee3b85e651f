#include "shim/plan/segment.h"

void segment_add(struct segment *segment, uint32_t op) {
    const struct planner *planner = segment->planner;
    const struct footprint *footprint = planner->ops[op].footprint;
    uint32_t index = segment->count++;
    struct step *step = &segment->steps[index];
    *step = (struct step){op, .bounds = bounds_of(footprint)};
    /* In a model nearly all earlier steps come before the latest conflict, and need no test. */
    FOR_EACH_STEP_NOT_IN(other, &step->follows, 0, index) {
        const struct step *earlier = &segment->steps[other];
        if (planner->sites[op].is_flag ||
            (bounds_may_conflict(&step->bounds, &earlier->bounds) &&
             footprints_conflict(planner->ops[earlier->op].footprint, footprint))) {
            steps_add(&step->waits, other);
            steps_add(&step->follows, other);
            steps_merge(&step->follows, &earlier->follows);
        }
    }
}

static uint32_t first_not_followed(const struct step *step) {
    uint32_t word = 0;
    while (step->follows.word[word] == UINT64_MAX) {
        word++;
    }
    return 64 * word + (uint32_t)__builtin_ctzl(~step->follows.word[word]);
}

struct block segment_block_before(const struct segment *segment, uint32_t end) {
    uint32_t first = end - 1;
    for (uint32_t step = end; step-- > first;) {
        first = MIN(first, first_not_followed(&segment->steps[step]));
    }
    return (struct block){first, end};
}
