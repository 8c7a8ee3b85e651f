/* Chooses each step's lane. With kernels, the longest chain has the first lane to itself. */
#include "shim/plan/segment.h"

struct lanes {
    struct segment *segment;
    struct block block;
    uint32_t used;
    uint32_t tail[LANE_COUNT];
    uint64_t chain_left;          /* the length of its steps that have no lane yet */
    uint64_t horizon;             /* the block cannot end sooner */
    struct extent scratch;        /* holds that of each step so far on the first lane */
    struct step_set near_scratch; /* the steps whose data may lie there */
};

static const struct op *op_of(const struct segment *segment, uint32_t step) {
    return &segment->planner->ops[segment->steps[step].op];
}

/* Returns the longest way through the block. */
static uint64_t measure(struct segment *segment, struct block block) {
    uint64_t longest = 0;
    for (uint32_t index = block.end; index-- > block.first;) {
        struct step *step = &segment->steps[index];
        step->length = op_nanoseconds(op_of(segment, index), segment->planner->input->costs);
        step->to_end += step->length;
        longest = MAX(longest, step->to_end);
        FOR_EACH_STEP_IN(earlier, &step->waits, block.first, index) {
            segment->steps[earlier].to_end = MAX(segment->steps[earlier].to_end, step->to_end);
        }
    }
    return longest;
}

static void mark_chain(struct segment *segment, struct block block, uint64_t left) {
    for (uint32_t index = block.first, last = NO_INDEX; index < block.end; index++) {
        struct step *step = &segment->steps[index];
        if (step->to_end == left && (last == NO_INDEX || steps_have(&step->waits, last))) {
            step->is_on_chain = true;
            left -= step->length;
            last = index;
        }
    }
}

static uint64_t start_on(const struct lanes *lanes, uint32_t index, uint32_t lane) {
    const struct step *steps = lanes->segment->steps;
    uint64_t start = (lanes->used & lane_bit(lane)) != 0 ? steps[lanes->tail[lane]].finish : 0;
    FOR_EACH_STEP_IN(earlier, &steps[index].waits, lanes->block.first, index) {
        start = MAX(start, steps[earlier].finish);
    }
    return start;
}

/* When the block could end at best, once the step has started there. */
static uint64_t end_on(const struct lanes *lanes, uint32_t index, uint32_t lane) {
    const struct step *step = &lanes->segment->steps[index];
    uint64_t rest = lane == OWN_LANE ? step->length + lanes->chain_left : 0;
    return start_on(lanes, index, lane) + MAX(step->to_end, rest);
}

/* What the edges cost that the lane would add or take away. */
static uint64_t edges_on(const struct lanes *lanes, uint32_t index, uint32_t lane) {
    const struct segment *segment = lanes->segment;
    const struct cost_model *costs = segment->planner->input->costs;
    bool is_used = (lanes->used & lane_bit(lane)) != 0;
    uint32_t crossings = 0;
    FOR_EACH_STEP_IN(earlier, &segment->steps[index].waits, lanes->block.first, index) {
        crossings += !is_used || (earlier != lanes->tail[lane] &&
                                  !steps_have(&segment->steps[lanes->tail[lane]].follows, earlier));
    }
    if (lane == OWN_LANE) {
        return crossings * costs->crossing_ns;
    }
    bool unsettles_chain = index + 1 < lanes->block.end && segment->steps[index + 1].is_on_chain &&
                           op_of(segment, index + 1)->starts_early;
    return (MAX(crossings, !is_used) + 1) * costs->crossing_ns +
           (unsettles_chain ? costs->lost_early_start_ns : 0);
}

/* Of equal lanes the first, so that few are used. */
static uint32_t cheapest_lane(const struct lanes *lanes, uint32_t index, uint32_t usable,
                              bool is_thrifty) {
    uint32_t unused = usable & ~lanes->used & ~lane_bit(OWN_LANE);
    uint32_t best = OWN_LANE;
    uint64_t least = UINT64_MAX;
    FOR_EACH_LANE (lane, usable & ~(unused & (unused - 1))) {
        uint64_t end = end_on(lanes, index, lane);
        uint64_t cost = is_thrifty ? MAX(end, lanes->horizon) + edges_on(lanes, index, lane) : end;
        best = cost < least ? lane : best;
        least = MIN(least, cost);
    }
    return best;
}

/* One that orders the step after nothing new: that of its latest conflict, or else the first. */
static uint32_t free_lane(const struct lanes *lanes, uint32_t index, uint32_t usable) {
    const struct step *steps = lanes->segment->steps;
    FOR_EACH_STEP_IN(earlier, &steps[index].waits, lanes->block.first, index) {
        uint32_t lane = steps[earlier].lane;
        if (lanes->tail[lane] == earlier && (usable & lane_bit(lane)) != 0) {
            return lane;
        }
    }
    FOR_EACH_LANE (lane, usable) {
        if ((lanes->used & lane_bit(lane)) == 0 ||
            steps_have(&steps[index].follows, lanes->tail[lane])) {
            return lane;
        }
    }
    return NO_LANE;
}

static uint32_t choose_lane(const struct lanes *lanes, uint32_t index) {
    const struct planner *planner = lanes->segment->planner;
    const struct op *op = op_of(lanes->segment, index);
    uint32_t usable = op->lanes & first_lanes(planner->variant->lanes);
    if (lanes->segment->steps[index].is_on_chain && (usable & lane_bit(OWN_LANE)) != 0) {
        return OWN_LANE;
    }
    bool is_thrifty = planner->is_thrifty && !op->is_forced;
    uint32_t lane =
        is_thrifty
            ? NO_LANE
            : free_lane(lanes, index, usable & ~(planner->moves_kernels ? lane_bit(OWN_LANE) : 0));
    return lane != NO_LANE ? lane : cheapest_lane(lanes, index, usable, is_thrifty);
}

/* Any other lane has a scratch to itself, but the program's may be some op's data. */
static bool scratch_is_data_of(const struct segment *segment, uint32_t user, uint32_t other) {
    const struct op *op = op_of(segment, user);
    if (segment->steps[user].lane != OWN_LANE ||
        !bounds_meet(&segment->steps[other].bounds, op->scratch)) {
        return false;
    }
    struct footprint scratch;
    scratch.count = scratch.written = 0;
    footprint_add_run(&scratch, ACCESS_WRITE, op->scratch.begin,
                      (int64_t)(op->scratch.end - op->scratch.begin));
    return footprints_conflict(&scratch, op_of(segment, other)->footprint);
}

/* From here on the step's sets are those of the twin. */
static void keep_needed_waits(const struct lanes *lanes, uint32_t index) {
    struct step *steps = lanes->segment->steps;
    struct step_set wanted = steps[index].waits;
    steps[index].waits = steps[index].follows = (struct step_set){0};
    FOR_EACH_STEP_IN(earlier, &wanted, lanes->block.first, index) {
        if (!steps_have(&steps[index].follows, earlier)) {
            steps_add(&steps[index].waits, earlier);
            steps_add(&steps[index].follows, earlier);
            steps_merge(&steps[index].follows, &steps[earlier].follows);
        }
    }
}

static void widen_scratch(struct lanes *lanes, struct extent scratch) {
    if (lanes->scratch.begin <= scratch.begin && scratch.end <= lanes->scratch.end) {
        return;
    }
    lanes->scratch = extents_hull(lanes->scratch, scratch);
    for (uint32_t index = lanes->block.first; index < lanes->block.end; index++) {
        if (bounds_meet(&lanes->segment->steps[index].bounds, lanes->scratch)) {
            steps_add(&lanes->near_scratch, index);
        }
    }
}

static void put_on_lane(struct lanes *lanes, uint32_t index, uint32_t lane) {
    struct segment *segment = lanes->segment;
    struct step *step = &segment->steps[index];
    step->lane = lane;
    if ((lanes->used & lane_bit(lane)) != 0) {
        steps_add(&step->waits, lanes->tail[lane]);
    }
    bool has_scratch = lane == OWN_LANE && op_has_scratch(op_of(segment, index));
    if (has_scratch) {
        widen_scratch(lanes, op_of(segment, index)->scratch);
    }
    if (steps_have(&lanes->near_scratch, index)) {
        FOR_EACH_STEP_NOT_IN(other, &step->follows, lanes->block.first, index) {
            if (scratch_is_data_of(segment, other, index)) {
                steps_add(&step->waits, other);
            }
        }
    }
    FOR_EACH_STEP_IN(other, &lanes->near_scratch, lanes->block.first, has_scratch ? index : 0) {
        if (!steps_have(&step->follows, other) && scratch_is_data_of(segment, index, other)) {
            steps_add(&step->waits, other);
        }
    }
    keep_needed_waits(lanes, index);
    lanes->horizon = MAX(lanes->horizon, end_on(lanes, index, lane));
    step->finish = start_on(lanes, index, lane) + step->length;
    lanes->used |= lane_bit(lane);
    lanes->tail[lane] = index;
}

void lanes_assign(struct segment *segment, struct block block) {
    struct lanes lanes = {segment, block, .horizon = measure(segment, block), .scratch = NOWHERE};
    if (segment->planner->moves_kernels) {
        lanes.chain_left = lanes.horizon;
        mark_chain(segment, block, lanes.chain_left);
    }
    for (uint32_t index = block.first; index < block.end; index++) {
        lanes.chain_left -= segment->steps[index].is_on_chain ? segment->steps[index].length : 0;
        keep_needed_waits(&lanes, index);
        put_on_lane(&lanes, index, choose_lane(&lanes, index));
    }
}

bool lanes_pay(const struct segment *segment, struct block block) {
    const struct cost_model *costs = segment->planner->input->costs;
    uint64_t in_line = 0, on_lanes = 0, traffic = 0, edges = 0;
    struct step_set awaited = {0};
    for (uint32_t index = block.end; index-- > block.first;) {
        const struct step *step = &segment->steps[index];
        in_line += step->length;
        on_lanes = MAX(on_lanes, step->finish);
        traffic += op_traffic(op_of(segment, index));
        bool is_root = true;
        FOR_EACH_STEP_IN(earlier, &step->waits, block.first, index) {
            edges += segment->steps[earlier].lane != step->lane ? costs->crossing_ns : 0;
            is_root = false;
        }
        uint64_t ends = (uint64_t)is_root + !steps_have(&awaited, index);
        edges += step->lane != OWN_LANE ? ends * costs->crossing_ns : 0;
        bool keeps_edge = index == block.first || steps_have(&step->waits, index - 1);
        edges +=
            !keeps_edge && op_of(segment, index)->starts_early ? costs->lost_early_start_ns : 0;
        steps_merge(&awaited, &step->waits);
    }
    /* Lanes share the memory's bandwidth. */
    return MAX(on_lanes, costs->kernel_ns + traffic_nanoseconds(traffic, costs)) + edges < in_line;
}
