/* Finds the readers of weights and the gap before each, and hangs a prefetch beside each gap. */
#include "shim/plan/planner.h"

struct op_state {
    bool is_taken;        /* by a reader or by its gap */
    uint32_t last_reader; /* the latest that it follows or is part of, plus one */
    uint32_t starts;      /* the launch that starts with it, plus one */
};

struct prefetcher {
    struct planner *planner;
    struct op_state *states;
    struct readers readers;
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

static bool add_reader(struct prefetcher *prefetcher, uint32_t first) {
    const struct cost_model *costs = prefetcher->planner->input->costs;
    struct reader reader = {.op = first, .gap_head = first};
    for (uint32_t index; (index = earlier_in_gap(prefetcher, reader.gap_head, &reader)) != NO_INDEX;
         reader.gap_head = index) {
        const struct op *op = &prefetcher->planner->ops[index];
        uint64_t traffic = reader.gap_traffic + prefetcher->planner->sites[index].traffic;
        if (reader.gap_kernels >= costs->longest_gap || traffic > costs->most_gap_traffic) {
            reader.is_cut_off = true;
            break;
        }
        reader.gap_traffic = traffic;
        reader.gap_kernels += op->kind == OP_COLLECTIVE ? costs->collective_kernels : op->kernels;
        prefetcher->states[index].is_taken = true;
    }
    /* A prefetch from another of the program's branches could outlast this reader's memory. */
    reader.is_cut_off |= prefetcher->states[first].last_reader != prefetcher->readers.line.count;
    prefetcher->states[first].last_reader = prefetcher->readers.line.count + 1;
    return readers_add(&prefetcher->readers, reader);
}

static bool add_weights(struct prefetcher *prefetcher, uint32_t index) {
    const struct op *op = &prefetcher->planner->ops[index];
    bool added = true;
    for (uint32_t i = 0; i < op->weight_count; i++) {
        added &= readers_add_weight(&prefetcher->readers, op->weights[i]);
    }
    if (prefetcher->planner->sites[index].weight != OPERAND_NONE) {
        struct weight weight = weight_of(prefetcher->planner, index);
        weight.wanted = weight.is_managed ? 0 : weight.wanted;
        added &= readers_add_weight(&prefetcher->readers, weight);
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

/* A prefetch has the dependencies that the first op of its gap has in the twin. */
static bool depend_as(const struct prefetcher *prefetcher, struct edge edge) {
    uint32_t starts = prefetcher->states[edge.to].starts;
    return starts == 0 || ARRAY_PUSH(&prefetcher->planner->plan->prefetch_edges,
                                     ((struct prefetch_edge){edge.from, starts - 1, false}));
}

static bool hang_beside_gaps(const struct prefetcher *prefetcher) {
    const struct topology *topology = prefetcher->planner->topology;
    const struct plan *plan = prefetcher->planner->plan;
    bool hung = true;
    for (uint32_t i = 0; hung && i < plan->fetches.launches.count; i++) {
        uint32_t start = plan->fetches.launches.items[i].start;
        prefetcher->states[start].starts = i + 1;
        /* It would be a second root. */
        if (prefetcher->planner->is_thrifty && topology->vertices[start].predecessor_count == 0) {
            hung = depend_as(prefetcher, (struct edge){start, start});
        }
    }
    for (uint32_t edge = 0, removed = 0; hung && edge < topology->edge_count; edge++) {
        bool is_removed =
            removed < plan->removed_edges.count && plan->removed_edges.items[removed] == edge;
        removed += is_removed;
        hung = is_removed || depend_as(prefetcher, topology->edges[edge]);
    }
    for (uint32_t i = 0; hung && i < plan->added_edges.count; i++) {
        hung = depend_as(prefetcher, plan->added_edges.items[i]);
    }
    return hung;
}

bool plan_prefetches(struct planner *planner) {
    struct prefetcher prefetcher = {
        planner, .states = calloc((size_t)planner->topology->count + 1, sizeof *prefetcher.states)};
    struct fetch_limits limits = planner->input->costs->fetch;
    limits.per_gap =
        MIN(limits.per_gap * planner->variant->prefetch_percent / 100, limits.capacity);
    bool planned = prefetcher.states != NULL && find_readers(&prefetcher);
    if (planner->input->is_loop) {
        spare_cached_weights(&prefetcher.readers, limits.capacity);
    }
    planned = planned && fetches_plan(&prefetcher.readers, &limits, &planner->plan->fetches) &&
              (planner->input->is_loop ||
               (plan_prefetch_joins(planner) && hang_beside_gaps(&prefetcher)));
    readers_free(&prefetcher.readers);
    free(prefetcher.states);
    return planned;
}
