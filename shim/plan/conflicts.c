#include "shim/plan/conflicts.h"

bool stretch_add(struct stretch *stretch, const struct footprint *footprint, bool is_flag,
                 const struct step_set *suspects, wait_list *waits) {
    const struct bounds bounds = bounds_of(footprint);
    struct step_set follows = {0};
    struct step_set settled = {0};
    for (uint32_t i = 0; suspects != NULL && !is_flag && i < STEP_SET_WORDS; i++) {
        settled.word[i] = ~suspects->word[i];
    }
    /* In a model nearly all earlier ops come before the latest conflict, and need no test. */
    FOR_EACH_STEP_NOT_IN (other, &settled, 0, stretch->count) {
        if (!is_flag && !(bounds_may_conflict(&bounds, &stretch->steps[other].bounds) &&
                          footprints_conflict(stretch->steps[other].footprint, footprint))) {
            continue;
        }
        if (!ARRAY_PUSH(waits, (uint8_t)(stretch->count - other))) {
            return false;
        }
        steps_merge(&follows, &stretch->steps[other].follows);
        steps_merge(&settled, &follows);
    }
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
            struct site *site = &input->sites[op];
            uint32_t step = stretch->count %= SEGMENT_CAPACITY;
            site->starts_stretch = step == 0;
            site->first_wait = input->waits.count;
            found =
                stretch_add(stretch, input->ops[op].footprint, site->is_flag, NULL, &input->waits);
            site->wait_count = (uint8_t)(input->waits.count - site->first_wait);
            site->is_near_scratch = bounds_meet(&stretch->steps[step].bounds, scratches);
        }
    }
    free(stretch);
    return found;
}
