/* Finds the readers of weights and the gap before each, and decides what each gap prefetches. */
#include "shim/plan/planner.h"

struct op_state {
    bool is_taken;        /* by a reader or by its gap */
    uint32_t last_reader; /* the latest that it follows or is part of, plus one */
};

struct prefetcher {
    struct planner *planner;
    struct op_state *states;
    struct readers *readers;
};

/* The predecessor that the gap goes on into, or NO_INDEX. */
static uint32_t earlier_in_gap(const struct prefetcher *prefetcher, uint32_t op,
                               struct reader *reader) {
    const struct vertex *vertices = prefetcher->planner->topology->vertices;
    uint32_t latest = NO_INDEX;
    bool ends = false;
    for (uint32_t i = 0; i < vertices[op].predecessor_count; i++) {
        uint32_t earlier = vertices[op].predecessors[i];
        enum op_kind kind = prefetcher->planner->ops[earlier].kind;
        reader->is_cut_off |= kind == OP_WAITS || kind == OP_READS_UNKNOWN;
        ends |= prefetcher->states[earlier].is_taken;
        if (latest == NO_INDEX || vertices[earlier].rank > vertices[latest].rank) {
            latest = earlier;
        }
    }
    return ends || reader->is_cut_off ? NO_INDEX : latest;
}

/* Attention's further kernels are small ones, and batches are attention, as a rule. */
static void lengthen_gap(const struct cost_model *costs, struct reader *reader, const struct op *op,
                         bool *has_attention) {
    bool attends = op->kind == OP_ATTENTION && !*has_attention;
    *has_attention |= attends;
    reader->gap_kernels += op->kernels;
    reader->gap_ns += op->kind == OP_COLLECTIVE ? costs->collective_ns
                      : attends                 ? costs->attention_ns
                                                : op->kernels * costs->gap_kernel_ns;
    enum gap_class own = op->kind == OP_COLLECTIVE   ? GAP_COLLECTIVE
                         : attends || op->is_batched ? GAP_ATTENTION
                         : reader->gap_kernels > 1   ? GAP_LONG
                                                     : GAP_SHORT;
    reader->gap_class = MAX(reader->gap_class, own);
}

/* A gap starts in the tail of the GEMM before it. At a root it starts one kernel late, since a
 * prefetch is never a second root. */
static void find_start(const struct planner *planner, struct reader *reader) {
    const struct vertex *head = &planner->topology->vertices[reader->gap_head];
    uint64_t kernel_ns = planner->input->costs->gap_kernel_ns;
    bool has_tail = head->predecessor_count != 0;
    for (uint32_t i = 0; i < head->predecessor_count; i++) {
        has_tail &= planner->ops[head->predecessors[i]].has_tail;
    }
    /* On a branch, a reader may not follow that GEMM at all. */
    if (has_tail && (reader->gap_head != reader->op || !planner->plan->ops[reader->op].is_moved)) {
        reader->gap_kernels++;
        reader->gap_ns += kernel_ns;
    } else if (head->predecessor_count == 0 && !planner->input->is_loop) {
        reader->gap_ns -= reader->gap_kernels > 1 ? MIN(kernel_ns, reader->gap_ns) : 0;
        reader->gap_kernels -= reader->gap_kernels != 0;
    }
}

static bool add_reader(struct prefetcher *prefetcher, uint32_t first) {
    const struct cost_model *costs = prefetcher->planner->input->costs;
    struct reader reader = {.op = first, .gap_head = first};
    bool has_attention = false;
    for (uint32_t index; (index = earlier_in_gap(prefetcher, reader.gap_head, &reader)) != NO_INDEX;
         reader.gap_head = index) {
        const struct op *op = &prefetcher->planner->ops[index];
        uint64_t traffic = reader.gap_traffic + prefetcher->planner->sites[index].traffic;
        if (reader.gap_kernels >= costs->longest_gap || traffic > costs->most_gap_traffic) {
            reader.is_cut_off = true;
            break;
        }
        reader.gap_traffic = traffic;
        lengthen_gap(costs, &reader, op, &has_attention);
        prefetcher->states[index].is_taken = true;
    }
    find_start(prefetcher->planner, &reader);
    /* A prefetch from another of the program's branches could outlast this reader's memory. */
    reader.is_cut_off |= prefetcher->states[first].last_reader != prefetcher->readers->line.count;
    prefetcher->states[first].last_reader = prefetcher->readers->line.count + 1;
    return readers_add(prefetcher->readers, reader);
}

static bool add_weights(struct prefetcher *prefetcher, uint32_t index) {
    const struct op *op = &prefetcher->planner->ops[index];
    bool added = true;
    for (uint32_t i = 0; i < op->weight_count; i++) {
        added &= readers_add_weight(prefetcher->readers, op->weights[i]);
    }
    if (prefetcher->planner->sites[index].weight != OPERAND_NONE) {
        struct weight weight = weight_of(prefetcher->planner, index);
        weight.wanted = weight.is_managed ? 0 : weight.wanted;
        added &= readers_add_weight(prefetcher->readers, weight);
    } else if (op->weight_count == 0) {
        return true;
    }
    prefetcher->states[index].is_taken = true;
    return added;
}

/* GEMMs that start together are one reader. */
static bool add_wave(struct prefetcher *prefetcher, uint32_t first) {
    const struct site *sites = prefetcher->planner->sites;
    const struct planned_op *planned = prefetcher->planner->plan->ops;
    uint32_t wave = planned[first].wave;
    bool added = add_reader(prefetcher, first) && add_weights(prefetcher, first);
    for (uint32_t op = first; added && wave != 0 && !planned[op].ends_block;) {
        op = sites[op].next;
        added = planned[op].wave != wave || add_weights(prefetcher, op);
    }
    return added;
}

static bool find_readers(struct prefetcher *prefetcher) {
    const struct planner *planner = prefetcher->planner;
    for (uint32_t rank = 0; rank < planner->topology->count; rank++) {
        uint32_t op = planner->topology->order[rank];
        const struct vertex *vertex = &planner->topology->vertices[op];
        struct op_state *state = &prefetcher->states[op];
        for (uint32_t i = 0; i < vertex->predecessor_count; i++) {
            state->last_reader =
                MAX(state->last_reader, prefetcher->states[vertex->predecessors[i]].last_reader);
        }
        bool reads =
            planner->sites[op].weight != OPERAND_NONE || planner->ops[op].weight_count != 0;
        if (reads && !state->is_taken && !add_wave(prefetcher, op)) {
            return false;
        }
    }
    return true;
}

/* A loop's weights, if they all fit, are still there from the last iteration. */
static void spare_cached_weights(const struct readers *readers, uint64_t capacity) {
    struct weight *weights = readers->weights.items;
    uint64_t traffic = 0;
    for (uint32_t i = 0; i < readers->weights.count; i++) {
        traffic += weights[i].bytes;
    }
    for (uint32_t i = 0; traffic <= capacity && i < readers->weights.count; i++) {
        weights[i].wanted = weights[i].is_forced ? weights[i].wanted : 0;
    }
}

bool plan_prefetches(struct planner *planner) {
    struct plan *plan = planner->plan;
    const struct fetch_limits *limits = &planner->input->costs->fetch;
    struct prefetcher prefetcher = {
        planner, calloc((size_t)planner->topology->count + 1, sizeof *prefetcher.states),
        &plan->readers};
    bool found = prefetcher.states != NULL && find_readers(&prefetcher);
    free(prefetcher.states);
    if (planner->input->is_loop) {
        spare_cached_weights(&plan->readers, limits->capacity);
    }
    return found && fetches_plan(&plan->readers, limits, planner->variant, &plan->fetches);
}
