/* Chooses each step's lane. With kernels, the longest chain has the first lane to itself. */
#include "shim/plan/segment.h"

struct lanes {
    struct segment *segment;
    struct block block;
    uint32_t used;
    uint32_t tail[LANE_COUNT];
    uint64_t free_at[LANE_COUNT];
    uint64_t chain_left;   /* the length of its steps that have no lane yet */
    uint64_t horizon;      /* the block cannot end sooner */
    bool has_near_scratch; /* some step so far has data that may lie in a scratch */
};

/* What a step's conflicts come to, now that they have lanes. */
struct needs {
    uint32_t lanes;
    uint32_t latest[LANE_COUNT];
    uint64_t ready;
};

static const struct op *op_of(const struct segment *segment, uint32_t step) {
    return &segment->planner->ops[segment->steps[step].op];
}

/* Leaves out the waits for earlier blocks. Returns the longest way through this one. */
static uint64_t measure(struct segment *segment, struct block block) {
    uint64_t longest = 0;
    for (uint32_t index = block.end; index-- > block.first;) {
        struct step *step = &segment->steps[index];
        while (step->waits.count != 0 && step->waits.step[step->waits.count - 1] < block.first) {
            step->waits.count--;
        }
        step->length = op_length(segment->planner, step->op);
        step->to_end += step->length;
        longest = MAX(longest, step->to_end);
        FOR_EACH_WAIT (earlier, step) {
            segment->steps[earlier].to_end = MAX(segment->steps[earlier].to_end, step->to_end);
        }
    }
    return longest;
}

static void mark_chain(struct segment *segment, struct block block, uint64_t left) {
    for (uint32_t index = block.first, last = NO_INDEX; index < block.end; index++) {
        struct step *step = &segment->steps[index];
        if (step->to_end == left && (last == NO_INDEX || steps_have(&step->follows, last))) {
            step->is_on_chain = true;
            left -= step->length;
            last = index;
        }
    }
}

static void need(const struct lanes *lanes, struct needs *needs, uint32_t earlier) {
    const struct step *step = &lanes->segment->steps[earlier];
    bool is_latest =
        (needs->lanes & lane_bit(step->lane)) == 0 || needs->latest[step->lane] < earlier;
    needs->latest[step->lane] = is_latest ? earlier : needs->latest[step->lane];
    needs->lanes |= lane_bit(step->lane);
    needs->ready = MAX(needs->ready, step->finish);
}

/* When the block could end at best, once the step is on that lane. */
static uint64_t end_on(const struct lanes *lanes, const struct step *step, uint64_t ready,
                       uint32_t lane) {
    uint64_t rest = lane == OWN_LANE ? step->length + lanes->chain_left : 0;
    return MAX(ready, lanes->free_at[lane]) + MAX(step->to_end, rest);
}

/* Of equal lanes the first, so that few are used. A thrifty choice counts the edges between lanes,
 * and no time that the block takes anyway. */
static uint32_t cheapest_lane(const struct lanes *lanes, uint32_t index, const struct needs *needs,
                              uint32_t usable, bool is_thrifty) {
    const struct segment *segment = lanes->segment;
    const struct cost_model *costs = segment->planner->input->costs;
    bool unsettles_chain = index + 1 < lanes->block.end && segment->steps[index + 1].is_on_chain &&
                           op_of(segment, index + 1)->starts_early;
    uint64_t leaving = costs->crossing_ns + (unsettles_chain ? costs->lost_early_start_ns : 0);
    uint32_t unused = usable & ~lanes->used & ~lane_bit(OWN_LANE);
    uint32_t best = OWN_LANE;
    uint64_t least = UINT64_MAX;
    FOR_EACH_LANE (lane, usable & ~(unused & (unused - 1))) {
        uint64_t cost = end_on(lanes, &segment->steps[index], needs->ready, lane);
        if (is_thrifty) {
            bool crosses = needs->lanes != 0 ? (needs->lanes & lane_bit(lane)) == 0
                                             : (unused & lane_bit(lane)) != 0;
            cost = MAX(cost, lanes->horizon) + (crosses ? costs->crossing_ns : 0) +
                   (lane != OWN_LANE ? leaving : 0);
        }
        best = cost < least ? lane : best;
        least = MIN(least, cost);
    }
    return best;
}

/* One that orders the step after nothing new: that of its latest conflict, or else the first. */
static uint32_t free_lane(const struct lanes *lanes, const struct step *step, uint32_t usable) {
    const struct step *steps = lanes->segment->steps;
    FOR_EACH_WAIT (earlier, step) {
        uint32_t lane = steps[earlier].lane;
        if (lanes->tail[lane] == earlier && (usable & lane_bit(lane)) != 0) {
            return lane;
        }
    }
    FOR_EACH_LANE (lane, usable) {
        if ((lanes->used & lane_bit(lane)) == 0 || steps_have(&step->follows, lanes->tail[lane])) {
            return lane;
        }
    }
    return NO_LANE;
}

static uint32_t choose_lane(const struct lanes *lanes, uint32_t index, const struct needs *needs) {
    const struct planner *planner = lanes->segment->planner;
    const struct step *step = &lanes->segment->steps[index];
    const struct op *op = op_of(lanes->segment, index);
    uint32_t usable = op->lanes & first_lanes(planner->form->lanes);
    if (step->is_on_chain && (usable & lane_bit(OWN_LANE)) != 0) {
        return OWN_LANE;
    }
    bool is_thrifty = planner->is_thrifty && !op->is_forced;
    uint32_t reserved = planner->moves_kernels ? lane_bit(OWN_LANE) : 0;
    uint32_t lane = is_thrifty ? NO_LANE : free_lane(lanes, step, usable & ~reserved);
    return lane != NO_LANE ? lane : cheapest_lane(lanes, index, needs, usable, is_thrifty);
}

static bool scratch_is_data_of(const struct segment *segment, uint32_t user, uint32_t other) {
    const struct op *op = op_of(segment, user);
    struct footprint scratch;
    scratch.count = scratch.written = 0;
    return segment->steps[user].lane == OWN_LANE && op_has_scratch(op) &&
           segment->planner->sites[segment->steps[other].op].is_near_scratch &&
           (!footprint_add_run(&scratch, ACCESS_WRITE, op->scratch.begin,
                               (int64_t)(op->scratch.end - op->scratch.begin)) ||
            footprints_conflict(&scratch, op_of(segment, other)->footprint));
}

/* Any other lane has a scratch to itself, but the program's may be some op's data. */
static void need_scratch(struct lanes *lanes, uint32_t index, struct needs *needs) {
    const struct segment *segment = lanes->segment;
    const struct step *step = &segment->steps[index];
    lanes->has_near_scratch |= segment->planner->sites[step->op].is_near_scratch;
    FOR_EACH_STEP_NOT_IN (other, &step->follows, lanes->block.first,
                          lanes->has_near_scratch ? index : 0) {
        if (scratch_is_data_of(segment, index, other) ||
            scratch_is_data_of(segment, other, index)) {
            need(lanes, needs, other);
        }
    }
}

/* From here on the step's waits are those of the twin. */
static void keep_needed_waits(struct step *steps, struct step *step, const struct needs *needs) {
    step->waits.count = 0;
    step->follows = (struct step_set){0};
    for (uint32_t left = needs->lanes; left != 0;) {
        uint32_t last = (uint32_t)__builtin_ctz(left);
        FOR_EACH_LANE (lane, left & (left - 1)) {
            last = needs->latest[lane] > needs->latest[last] ? lane : last;
        }
        left &= ~lane_bit(last);
        if (!steps_have(&step->follows, needs->latest[last])) {
            step_wait_for(step, steps, needs->latest[last]);
        }
    }
}

static void put_on_a_lane(struct lanes *lanes, uint32_t index) {
    struct step *steps = lanes->segment->steps;
    struct step *step = &steps[index];
    struct needs needs;
    needs.lanes = needs.ready = 0;
    FOR_EACH_WAIT (earlier, step) {
        need(lanes, &needs, earlier);
    }
    lanes->chain_left -= step->is_on_chain ? step->length : 0;
    uint32_t lane = step->lane = choose_lane(lanes, index, &needs);
    if ((lanes->used & lane_bit(lane)) != 0) {
        need(lanes, &needs, lanes->tail[lane]);
    }
    need_scratch(lanes, index, &needs);
    keep_needed_waits(steps, step, &needs);
    lanes->horizon = MAX(lanes->horizon, end_on(lanes, step, needs.ready, lane));
    lanes->free_at[lane] = step->finish = needs.ready + step->length;
    lanes->used |= lane_bit(lane);
    lanes->tail[lane] = index;
}

void lanes_assign(struct segment *segment, struct block block) {
    struct lanes lanes = {segment, block, .horizon = measure(segment, block)};
    if (segment->planner->moves_kernels) {
        lanes.chain_left = lanes.horizon;
        mark_chain(segment, block, lanes.chain_left);
    }
    for (uint32_t index = block.first; index < block.end; index++) {
        put_on_a_lane(&lanes, index);
    }
}

bool lanes_pay(const struct segment *segment, struct block block) {
    const struct cost_model *costs = segment->planner->input->costs;
    uint64_t in_line = 0, on_lanes = 0, crossings = 0, lost_edges = 0;
    uint64_t streaming = costs->kernel_ns; /* lanes share the memory's bandwidth */
    struct step_set awaited = {0};
    for (uint32_t index = block.end; index-- > block.first;) {
        const struct step *step = &segment->steps[index];
        in_line += step->length;
        on_lanes = MAX(on_lanes, step->finish);
        streaming += op_traffic_time(segment->planner, step->op);
        if (step->lane != OWN_LANE) {
            crossings += (uint64_t)(step->waits.count == 0) + !steps_have(&awaited, index);
        }
        FOR_EACH_WAIT (earlier, step) {
            crossings += segment->steps[earlier].lane != step->lane;
            steps_add(&awaited, earlier);
        }
        lost_edges += index != block.first && !step_waits_for_previous(step, index) &&
                      op_of(segment, index)->starts_early;
    }
    return MAX(on_lanes, streaming) + crossings * costs->crossing_ns +
               lost_edges * costs->lost_early_start_ns <
           in_line;
}
