/* Hangs a prefetch beside each gap. It starts when the gap does, and nothing waits for it. */
#include "shim/schedule/planner.h"
#include "shim/schedule/weights.h"

enum {
    SHORTEST_GAP_THAT_PAYS = 2, /* in nodes; only `auto` cares */
    LONGEST_GAP = 256,          /* any earlier, and the gap's own work would evict the weights */
};

struct gap {
    uint32_t head; /* its first node */
    uint32_t length;
};

struct prefetcher {
    struct planner *planner;
    enum operand *weights; /* for each note */
    struct topology twin;  /* after the branches; its nodes have the same indices */
};

static bool ends_gap(const struct prefetcher *prefetcher, uint32_t node) {
    uint32_t note = prefetcher->planner->note_of_node[node];
    return !prefetcher->planner->topology.nodes[node].is_work ||
           (note != NO_INDEX && prefetcher->weights[note] != OPERAND_NONE);
}

static struct gap gap_before(const struct prefetcher *prefetcher, uint32_t node) {
    struct gap gap = {node, 0};
    for (; gap.length < LONGEST_GAP; gap.length++) {
        const struct topology_node *head = &prefetcher->planner->topology.nodes[gap.head];
        for (uint32_t i = 0; i < head->predecessor_count; i++) {
            if (ends_gap(prefetcher, head->predecessors[i])) {
                return gap;
            }
        }
        if (head->predecessor_count == 0) {
            break;
        }
        gap.head = head->predecessors[0];
    }
    return gap;
}

static uint64_t round_down(uint64_t value) {
    return value - value % PREFETCH_ALIGNMENT;
}

/* All of a GEMM's weight, rounded inward. Empty if it is not to be prefetched. */
static struct prefetch_range wanted_range(const struct prefetcher *prefetcher, uint32_t index,
                                          struct gap gap) {
    const struct note *note = &prefetcher->planner->input->notes[index];
    enum operand weight = prefetcher->weights[index];
    if (weight == OPERAND_NONE || note->prefetch[weight] == POLICY_PREFETCH_OFF) {
        return (struct prefetch_range){0};
    }
    const struct span *span = &note->footprint.span[weight];
    bool mostly_holes = span_bytes(span) < (span->end - span->begin) / 2;
    if (note->prefetch[weight] == POLICY_PREFETCH_AUTO &&
        (gap.length < SHORTEST_GAP_THAT_PAYS || mostly_holes)) {
        return (struct prefetch_range){0};
    }
    uint64_t begin = round_down(span->begin + PREFETCH_ALIGNMENT - 1);
    uint64_t end = round_down(span->end);
    return (struct prefetch_range){.address = begin, .bytes = end > begin ? end - begin : 0};
}

static void add_range(struct prefetch_ranges *ranges, struct prefetch_range range) {
    for (uint64_t i = 0; i < ranges->count; i++) {
        if (ranges->range[i].address == range.address) {
            return;
        }
    }
    if (range.bytes != 0 && ranges->count < PREFETCH_MAX_RANGES) {
        ranges->range[ranges->count++] = range;
    }
}

/* The GEMMs that start together share the limit in proportion. Later ones get what is left. */
static void choose_ranges(const struct prefetcher *prefetcher, uint32_t first, struct gap gap,
                          struct prefetch_ranges *ranges) {
    const struct plan_input *input = prefetcher->planner->input;
    const struct site *sites = prefetcher->planner->sites;
    uint64_t limit = gap.length * input->bytes_per_gap_node;
    limit = limit < input->prefetch_limit ? limit : input->prefetch_limit;

    uint32_t wave = sites[first].wave;
    for (uint32_t note = first; note != NO_INDEX; note = sites[note].next) {
        if (note == first || (wave != 0 && sites[note].wave == wave)) {
            add_range(ranges, wanted_range(prefetcher, note, gap));
        }
    }
    uint64_t total = 0;
    for (uint64_t i = 0; i < ranges->count; i++) {
        total += ranges->range[i].bytes;
    }
    if (total > limit) {
        uint64_t wanted = ranges->count;
        ranges->count = 0;
        for (uint64_t i = 0; i < wanted; i++) {
            struct prefetch_range range = ranges->range[i];
            range.bytes = round_down((uint64_t)((__uint128_t)range.bytes * limit / total));
            add_range(ranges, range);
        }
        return;
    }
    for (uint32_t note = first; note != NO_INDEX; note = sites[note].next) {
        struct prefetch_range range = wanted_range(prefetcher, note, gap);
        range.bytes = range.bytes < limit - total ? range.bytes : round_down(limit - total);
        uint64_t count_before = ranges->count;
        add_range(ranges, range);
        total += ranges->count > count_before ? range.bytes : 0;
    }
}

static bool prefetch_for_run(const struct prefetcher *prefetcher, uint32_t note) {
    const struct planner *planner = prefetcher->planner;
    while (note != NO_INDEX && prefetcher->weights[note] == OPERAND_NONE) {
        note = planner->sites[note].next;
    }
    if (note == NO_INDEX) {
        return true;
    }
    struct gap gap = gap_before(prefetcher, planner->sites[note].head);
    const struct topology_node *head = &prefetcher->twin.nodes[gap.head];
    struct planned_prefetch prefetch = {
        .first_dependency = planner->plan->prefetch_dependencies.count,
        .dependency_count = head->predecessor_count,
    };
    choose_ranges(prefetcher, note, gap, &prefetch.ranges);
    if (prefetch.ranges.count == 0) {
        return true;
    }
    for (uint32_t i = 0; i < head->predecessor_count; i++) {
        node_id dependency = prefetcher->twin.nodes[head->predecessors[i]].id;
        if (!ARRAY_PUSH(&planner->plan->prefetch_dependencies, dependency)) {
            return false;
        }
    }
    return ARRAY_PUSH(&planner->plan->prefetches, prefetch);
}

static bool build_twin_topology(const struct planner *planner, struct topology *twin) {
    const struct plan_input *input = planner->input;
    const struct plan *plan = planner->plan;
    struct graph_edge *edges =
        calloc((size_t)input->edge_count + plan->added_edges.count + 1, sizeof *edges);
    if (edges == NULL) {
        return false;
    }
    uint32_t count = 0;
    for (uint32_t edge = 0, removed = 0; edge < input->edge_count; edge++) {
        if (removed < plan->removed_edges.count && plan->removed_edges.items[removed] == edge) {
            removed++;
        } else {
            edges[count++] = input->edges[edge];
        }
    }
    for (uint32_t i = 0; i < plan->added_edges.count; i++) {
        edges[count++] = plan->added_edges.items[i];
    }
    bool built = topology_build(twin, input->nodes, input->node_count, edges, count);
    free(edges);
    return built;
}

bool plan_prefetches(struct planner *planner) {
    const struct plan_input *input = planner->input;
    if (input->prefetch_limit == 0) {
        return true;
    }
    struct prefetcher prefetcher = {
        .planner = planner,
        .weights = calloc((size_t)input->note_count + 1, sizeof *prefetcher.weights),
    };
    bool planned = prefetcher.weights != NULL &&
                   weights_choose(input->notes, input->note_count, prefetcher.weights) &&
                   build_twin_topology(planner, &prefetcher.twin);
    for (uint32_t note = 0; planned && note < input->note_count; note++) {
        planned = !planner->sites[note].starts_run || prefetch_for_run(&prefetcher, note);
    }
    topology_free(&prefetcher.twin);
    free(prefetcher.weights);
    return planned;
}
