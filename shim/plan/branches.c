/* Cuts each region into blocks, has those spread over lanes, and turns the result into edges. */
#include "shim/plan/renamer.h"

/* A block's first or last ops: at most one on each lane. */
struct ends {
    uint32_t count;
    uint32_t op[LANE_COUNT];
};

/* For each op, what becomes of the edges at its two ends. */
struct rewiring {
    uint32_t roots, sinks; /* an index into `ends`, plus one, if it begins or ends a block */
    bool cut_from_previous;
};

struct brancher {
    struct planner *planner;
    struct rewiring *rewirings;
    ARRAY(struct ends) ends;
    struct renamer *renamer; /* NULL if no value may move */
    bool has_moves;          /* in this stretch */
    uint32_t first_step;     /* the segment's, in its stretch */
    struct segment segment;
};

static const struct op *op_at(const struct brancher *brancher, uint32_t step) {
    return &brancher->planner->ops[brancher->segment.steps[step].op];
}

static bool add_edge(struct plan *plan, uint32_t from, uint32_t to) {
    return ARRAY_PUSH(&plan->added_edges, ((struct edge){from, to}));
}

/* The steps that may run beside another. With GEMMs alone, only two of those count. */
static struct step_set find_overlaps(const struct brancher *brancher, struct block block) {
    struct step_set counted = {0};
    struct step_set overlaps = {0};
    for (uint32_t index = block.first; index < block.end; index++) {
        if (!brancher->planner->moves_kernels && op_at(brancher, index)->kind != OP_GEMM) {
            continue;
        }
        uint64_t any = 0;
        for (uint32_t i = 0; i < STEP_SET_WORDS; i++) {
            uint64_t beside = counted.word[i] & ~brancher->segment.steps[index].follows.word[i];
            overlaps.word[i] |= beside;
            any |= beside;
        }
        steps_add(&counted, index);
        if (any != 0) {
            steps_add(&overlaps, index);
        }
    }
    return overlaps;
}

static bool is_worth_lanes(const struct brancher *brancher, struct block block,
                           const struct step_set *overlaps) {
    bool has_overlap = false;
    bool is_forced = !brancher->planner->is_thrifty;
    for (uint32_t index = block.first; index < block.end; index++) {
        has_overlap |= steps_have(overlaps, index);
        is_forced |= steps_have(overlaps, index) && op_at(brancher, index)->is_forced;
    }
    return has_overlap && (is_forced || lanes_pay(&brancher->segment, block));
}

/* An edge that the program made is kept as it is, programmatic or not, if it is still needed. */
static bool wire_step(struct brancher *brancher, struct block block, uint32_t index) {
    const struct step *steps = brancher->segment.steps;
    struct plan *plan = brancher->planner->plan;
    struct planned_op *planned = &plan->ops[steps[index].op];
    brancher->rewirings[steps[index].op].cut_from_previous =
        index != block.first && !step_waits_for_previous(&steps[index], index);
    FOR_EACH_WAIT (earlier, &steps[index]) {
        planned->after |= (uint16_t)(lane_bit(steps[earlier].lane) & ~lane_bit(planned->lane));
        planned->depth = MAX(planned->depth, plan->ops[steps[earlier].op].depth);
        if (earlier + 1 != index && !add_edge(plan, steps[earlier].op, steps[index].op)) {
            return false;
        }
    }
    planned->depth++;
    return true;
}

static bool wire_block(struct brancher *brancher, struct block block,
                       const struct step_set *overlaps) {
    struct plan *plan = brancher->planner->plan;
    const struct step *steps = brancher->segment.steps;
    uint32_t wave = brancher->rewirings[steps[block.first].op].roots = brancher->ends.count + 1;
    brancher->rewirings[steps[block.end - 1].op].sinks = brancher->ends.count + 2;
    struct ends roots = {0};
    struct step_set awaited = {0};
    struct step_set after_gemms = {0}; /* and the GEMMs themselves */
    for (uint32_t index = block.first; index < block.end; index++) {
        const struct step *step = &steps[index];
        plan->ops[step->op] = (struct planned_op){
            .lane = (uint8_t)step->lane,
            .is_moved = true,
            .ends_block = index + 1 == block.end,
            .overlaps = steps_have(overlaps, index),
        };
        bool is_after_gemm = false;
        FOR_EACH_WAIT (earlier, step) {
            steps_add(&awaited, earlier);
            is_after_gemm |= steps_have(&after_gemms, earlier);
        }
        if (is_after_gemm || op_at(brancher, index)->kind == OP_GEMM) {
            steps_add(&after_gemms, index);
        }
        plan->ops[step->op].wave = is_after_gemm ? 0 : wave;
        plan->features |= op_at(brancher, index)->kind == OP_KERNEL ? FEATURE_KERNELS : 0;
        if (!wire_step(brancher, block, index)) {
            return false;
        }
        if (brancher->has_moves) {
            struct renamed_step *renamed = &brancher->renamer->steps[brancher->first_step + index];
            renamed->segment = brancher->first_step;
            renamed->block = brancher->first_step + block.first;
            renamed->follows = step->follows;
        }
        if (step->waits.count == 0) {
            roots.op[roots.count++] = step->op;
        }
    }
    struct ends sinks = {0};
    FOR_EACH_STEP_NOT_IN (index, &awaited, block.first, block.end) {
        sinks.op[sinks.count++] = steps[index].op;
    }
    plan->joins += sinks.count;
    plan->features |= FEATURE_BRANCHES;
    return ARRAY_PUSH(&brancher->ends, roots) && ARRAY_PUSH(&brancher->ends, sinks);
}

/* With kernels a segment is long, so each of its blocks must pay for itself. One that does not is
 * left as the program made it. */
static bool end_segment(struct brancher *brancher) {
    struct segment *segment = &brancher->segment;
    bool wired = true;
    for (struct block block; wired && segment->count > 0; segment->count = block.first) {
        block = brancher->planner->moves_kernels ? segment_block_before(segment, segment->count)
                                                 : (struct block){0, segment->count};
        if (block.end - block.first > 1) {
            lanes_assign(segment, block);
            struct step_set overlaps = find_overlaps(brancher, block);
            wired = !is_worth_lanes(brancher, block, &overlaps) ||
                    wire_block(brancher, block, &overlaps);
        }
    }
    return wired;
}

static void add_to_segment(struct brancher *brancher, uint32_t op, uint32_t step) {
    if (brancher->has_moves) {
        const struct renamed_step *renamed = &brancher->renamer->steps[step];
        segment_add(&brancher->segment, op, &brancher->renamer->waits, renamed->first_wait,
                    renamed->wait_count);
    } else {
        const struct site *site = &brancher->planner->sites[op];
        segment_add(&brancher->segment, op, &brancher->planner->input->waits, site->first_wait,
                    site->wait_count);
    }
}

static bool branch_stretch(struct brancher *brancher, uint32_t first) {
    struct renamer *renamer = brancher->renamer;
    bool planned = renamer == NULL || renamer_begin(renamer, first);
    brancher->has_moves = planned && renamer != NULL && renamer->moved != 0;
    uint32_t step = brancher->first_step = 0;
    uint32_t earlier_ends = brancher->ends.count;
    FOR_EACH_IN_STRETCH(op, brancher->planner->sites, first) {
        if (!op_may_branch(brancher->planner, op)) {
            planned = planned && end_segment(brancher);
            brancher->first_step = step + 1;
        } else if (planned) {
            add_to_segment(brancher, op, step);
        }
        step++;
    }
    planned = planned && end_segment(brancher);
    bool has_branches = brancher->ends.count != earlier_ends;
    return planned && (!brancher->has_moves || !has_branches || renamer_end(renamer));
}

/* An edge into a block becomes a fork to all its roots, and one out of it a join of its sinks. */
static bool rewire_edge(struct brancher *brancher, uint32_t index) {
    struct plan *plan = brancher->planner->plan;
    struct edge edge = brancher->planner->topology->edges[index];
    if (brancher->rewirings[edge.to].cut_from_previous) {
        return ARRAY_PUSH(&plan->removed_edges, index);
    }
    uint32_t sinks = brancher->rewirings[edge.from].sinks;
    uint32_t roots = brancher->rewirings[edge.to].roots;
    if (sinks == 0 && roots == 0) {
        return true;
    }
    struct ends sources =
        sinks != 0 ? brancher->ends.items[sinks - 1] : (struct ends){1, {edge.from}};
    struct ends targets =
        roots != 0 ? brancher->ends.items[roots - 1] : (struct ends){1, {edge.to}};
    for (uint32_t i = 0; i < sources.count; i++) {
        for (uint32_t j = 0; j < targets.count; j++) {
            struct planned_op *target = &plan->ops[targets.op[j]];
            if (sinks != 0 && roots != 0) {
                target->after |=
                    (uint16_t)(lane_bit(plan->ops[sources.op[i]].lane) & ~lane_bit(target->lane));
            }
            bool exists = sources.op[i] == edge.from && targets.op[j] == edge.to;
            if (!exists && !add_edge(plan, sources.op[i], targets.op[j])) {
                return false;
            }
        }
    }
    return true;
}

bool plan_branches(struct planner *planner) {
    struct brancher *brancher = malloc(sizeof *brancher);
    if (brancher == NULL) {
        return false;
    }
    /* To clear the steps would take longer than to plan a small graph. */
    memset(brancher, 0, offsetof(struct brancher, segment.steps));
    brancher->planner = planner;
    brancher->segment.planner = planner;
    brancher->rewirings = calloc((size_t)planner->topology->count + 1, sizeof(struct rewiring));
    bool renames =
        (planner->form->features & FEATURE_RENAMES) != 0 && planner->input->most_moved_bytes != 0;
    brancher->renamer = renames ? renamer_new(planner) : NULL;
    bool planned = brancher->rewirings != NULL && (!renames || brancher->renamer != NULL);
    for (uint32_t op = 0; planned && op < planner->topology->count; op++) {
        planned = !planner->sites[op].starts_stretch || branch_stretch(brancher, op);
    }
    for (uint32_t edge = 0; planned && edge < planner->topology->edge_count; edge++) {
        planned = rewire_edge(brancher, edge);
    }
    ARRAY_FREE(&brancher->ends);
    renamer_free(brancher->renamer);
    free(brancher->rewirings);
    free(brancher);
    return planned;
}
