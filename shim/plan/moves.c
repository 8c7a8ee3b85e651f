/* Three sweeps estimate the chains through a stretch. The first finds the shortest that it can be,
 * with all values out of each other's way. The second, from the end, moves those that would hold up
 * a later value that cannot move. The third moves those that earlier values would hold up. A wrong
 * choice only costs time. */
#include "shim/plan/renamer.h"

struct sweep {
    struct renamer *renamer;
    enum direction direction;
    uint64_t horizon; /* the shortest, or zero while that is being found */
    uint64_t moved_bytes;
};

/* How long the earlier values that are in the program's memory keep its bytes. */
static uint64_t wait_for_earlier(const struct sweep *sweep, const struct fate *fate) {
    const struct renamer *renamer = sweep->renamer;
    uint64_t wait = 0;
    FOR_EACH_OVERLAP(earlier, renamer, fate) {
        const struct fate *other = &renamer->fates.items[earlier];
        bool is_in_the_way = sweep->horizon != 0
                                 ? other->bank == OWN_BANK
                                 : !value_may_move(&renamer->values.list.items[earlier]);
        wait = is_in_the_way ? MAX(wait, other->reach[FORWARD]) : wait;
    }
    return wait;
}

static void move_if_it_fits(struct sweep *sweep, const struct value *value, struct fate *fate) {
    struct renamer *renamer = sweep->renamer;
    uint64_t bytes = sweep->moved_bytes + (value->extent.end - value->extent.begin);
    if (bytes <= renamer->planner->input->most_moved_bytes && renamer->moved < LAST_BANK) {
        sweep->moved_bytes = bytes;
        fate->bank = (uint8_t)++renamer->moved;
    }
}

/* At a value's first use in the sweep's direction. */
static void meet(struct sweep *sweep, const struct value *value, struct fate *fate) {
    bool may_move = value_may_move(value);
    uint64_t wait = sweep->direction == BACKWARD      ? fate->reach[BACKWARD]
                    : may_move && sweep->horizon == 0 ? 0
                                                      : wait_for_earlier(sweep, fate);
    if (may_move && sweep->horizon != 0) {
        fate->must_leave |= wait != 0 && wait + fate->reach[!sweep->direction] > sweep->horizon;
        if (fate->must_leave && sweep->direction == FORWARD) {
            move_if_it_fits(sweep, value, fate);
        }
    }
    bool has_left = sweep->direction == FORWARD ? fate->bank != OWN_BANK : fate->must_leave;
    fate->write_reach = fate->reach[sweep->direction] = has_left ? 0 : wait;
}

static uint64_t ready_at(struct sweep *sweep, const struct renamed_step *step) {
    struct renamer *renamer = sweep->renamer;
    uint64_t ready = 0;
    for (uint32_t i = 0; i < step->end_of_uses - step->first_use; i++) {
        uint32_t at = sweep->direction == FORWARD ? step->first_use + i : step->end_of_uses - 1 - i;
        const struct use *use = &renamer->values.uses.items[at];
        const struct value *value = &renamer->values.list.items[use->value];
        struct fate *fate = &renamer->fates.items[use->value];
        if (sweep->direction == FORWARD ? use->earlier == NO_USE : value->last_use == at) {
            meet(sweep, value, fate);
        }
        ready = MAX(ready, use->writes ? fate->reach[sweep->direction] : fate->write_reach);
    }
    return ready;
}

static void finish_at(const struct sweep *sweep, const struct renamed_step *step, uint64_t finish) {
    const struct renamer *renamer = sweep->renamer;
    for (uint32_t at = step->first_use; at < step->end_of_uses; at++) {
        const struct use *use = &renamer->values.uses.items[at];
        struct fate *fate = &renamer->fates.items[use->value];
        fate->reach[sweep->direction] = MAX(fate->reach[sweep->direction], finish);
        fate->write_reach = use->writes ? finish : fate->write_reach;
        if (sweep->direction == BACKWARD && use->earlier == NO_USE &&
            !value_may_move(&renamer->values.list.items[use->value])) {
            FOR_EACH_OVERLAP(earlier, renamer, fate) {
                uint64_t *reach = &renamer->fates.items[earlier].reach[BACKWARD];
                *reach = MAX(*reach, finish);
            }
        }
    }
}

/* Returns the longest chain. */
static uint64_t run_sweep(struct sweep *sweep, enum direction direction) {
    const struct renamer *renamer = sweep->renamer;
    const struct planner *planner = renamer->planner;
    uint64_t longest = 0;
    uint64_t earliest = 0;
    sweep->direction = direction;
    for (uint32_t i = 0; i < renamer->count; i++) {
        const struct renamed_step *step =
            &renamer->steps[direction == FORWARD ? i : renamer->count - 1 - i];
        bool stays = !op_may_branch(planner, step->op);
        bool is_flag = planner->sites[step->op].is_flag;
        uint64_t ready = ready_at(sweep, step);
        ready = MAX(ready, stays || (is_flag && direction == FORWARD) ? longest : earliest);
        uint64_t finish = ready + op_length(planner, step->op);
        finish_at(sweep, step, finish);
        longest = MAX(longest, finish);
        earliest = stays || (is_flag && direction == BACKWARD) ? finish : earliest;
    }
    return longest;
}

void moves_choose(struct renamer *renamer) {
    struct sweep sweep = {.renamer = renamer};
    sweep.horizon = run_sweep(&sweep, FORWARD);
    run_sweep(&sweep, BACKWARD);
    run_sweep(&sweep, FORWARD);
    struct moves *moves = &renamer->planner->plan->moves;
    moves->most_of_a_stretch = MAX(moves->most_of_a_stretch, sweep.moved_bytes);
}
