/* Finds the earlier ops of its region that each op must wait for. A long region is cut into
 * stretches, so that the search stays linear. */
#include "shim/plan/segment.h"

struct stretch {
    uint32_t count;
    struct {
        const struct footprint *footprint;
        struct bounds bounds;
        struct step_set follows; /* and itself */
    } steps[SEGMENT_CAPACITY];
};

static bool add_to_stretch(struct plan_input *input, struct stretch *stretch, uint32_t op,
                           struct extent scratches) {
    struct site *site = &input->sites[op];
    const struct footprint *footprint = input->ops[op].footprint;
    const struct bounds bounds = bounds_of(footprint);
    struct step_set follows = {0};
    site->first_wait = input->waits.count;
    site->is_near_scratch = bounds_meet(&bounds, scratches);
    /* In a model nearly all earlier ops come before the latest conflict, and need no test. */
    FOR_EACH_STEP_NOT_IN (other, &follows, 0, stretch->count) {
        if (!site->is_flag && !(bounds_may_conflict(&bounds, &stretch->steps[other].bounds) &&
                                footprints_conflict(stretch->steps[other].footprint, footprint))) {
            continue;
        }
        if (!ARRAY_PUSH(&input->waits, (uint8_t)(stretch->count - other))) {
            return false;
        }
        steps_merge(&follows, &stretch->steps[other].follows);
    }
    site->wait_count = (uint8_t)(input->waits.count - site->first_wait);
    steps_add(&follows, stretch->count);
    stretch->steps[stretch->count].footprint = footprint;
    stretch->steps[stretch->count].bounds = bounds;
    stretch->steps[stretch->count++].follows = follows;
    return true;
}

bool plan_conflicts(struct plan_input *input) {
    struct extent scratches = NOWHERE;
    for (const struct op *op = input->ops; op < input->ops + input->topology->count; op++) {
        scratches = op_has_scratch(op) ? extents_hull(scratches, op->scratch) : scratches;
    }
    struct stretch *stretch = calloc(1, sizeof *stretch);
    bool found = stretch != NULL;
    for (uint32_t first = 0; found && first < input->topology->count; first++) {
        if (!input->sites[first].starts_region || input->sites[first].next == NO_INDEX) {
            continue;
        }
        stretch->count = 0;
        for (uint32_t op = first; found && op != NO_INDEX; op = input->sites[op].next) {
            stretch->count %= SEGMENT_CAPACITY;
            input->sites[op].starts_stretch = stretch->count == 0;
            found = add_to_stretch(input, stretch, op, scratches);
        }
    }
    free(stretch);
    return found;
}
