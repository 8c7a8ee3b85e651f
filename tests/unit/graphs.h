/* A graph to plan, and the order that the plan leaves, for the planner's tests. */
#pragma once

#include "shim/plan/flags.h"
#include "shim/plan/plan.h"
#include "tests/random.h"
#include "tests/unit/buffers.h"
#include "tests/unit/unit.h"

#include <sys/param.h>

enum {
    MOST_OPS = 400,
    INPUT = 5000,
    WEIGHTS = 6000,
    MIB = 1 << 20,
};

/* Ops are numbered in capture order, so every edge runs from a lower index to a higher one. */
static struct {
    uint32_t count, edge_count;
    struct op ops[MOST_OPS];
    struct footprint footprints[MOST_OPS];
    struct weight weights[MOST_OPS];
    struct edge edges[2 * MOST_OPS];
    struct cost_model costs;
    struct variant variant;
    bool is_loop, takes_every_chance;
    uint64_t most_moved_bytes;
} graph;

/* The latest plan. order[b][a] says that a comes before b. */
static struct plan plan;
static uint32_t chain_before, chain_after;
typedef bool relation[MOST_OPS][MOST_OPS];
static relation plain_order, twin_order;

static inline void take_features(uint32_t features) {
    uint32_t open = 0;
    struct policy policy = {.graph_branches = POLICY_BRANCHES_AUTO,
                            .prefetch_short_gap = 100,
                            .prefetch_long_gap = 100,
                            .prefetch_attention_gap = 100,
                            .prefetch_collective_gap = 100};
    graph.variant = variant_with(variant_of_policy(&policy, &open), features);
}

static inline void start_graph(void) {
    graph.count = graph.edge_count = 0;
    graph.is_loop = graph.takes_every_chance = false;
    graph.most_moved_bytes = 0;
    take_features(ALL_FEATURES);
    graph.costs = (struct cost_model){
        .fetch = {.per_gap = MIB, .capacity = MIB, .bytes_per_microsecond = MIB, .shortest_gap = 2},
        .longest_gap = 256,
        .most_gap_traffic = MIB / 4,
        .gap_kernel_ns = 1000,
        .attention_ns = 4000,
        .collective_ns = 12000,
        .gemm_ns = 6000,
        .kernel_ns = 1700,
        .ns_per_byte = 1 / 3000.0,
        .crossing_ns = 500,
        .lost_early_start_ns = 1000,
        .window_bytes = BUFFER_BYTES,
    };
}

static inline uint32_t last_op(void) {
    return graph.count - 1; /* NO_INDEX at first */
}

static inline void add_edge(uint32_t from, uint32_t to) {
    graph.edges[graph.edge_count++] = (struct edge){from, to};
}

static inline uint32_t add_op(uint32_t after, enum op_kind kind) {
    graph.ops[graph.count++] = (struct op){kind, .kernels = 1};
    if (after != NO_INDEX) {
        add_edge(after, last_op());
    }
    return last_op();
}

static inline uint32_t add_kernel(void) {
    return add_op(last_op(), OP_KERNEL);
}

static inline uint32_t add_gemm(struct footprint footprint, uint32_t lane) {
    uint32_t op = add_kernel();
    graph.footprints[op] = footprint;
    graph.ops[op] = (struct op){
        .kind = OP_GEMM,
        .kernels = 1,
        .footprint = &graph.footprints[op],
        .lanes = lane_bit(lane),
        .wish = {{UINT64_MAX, 1, POLICY_SWITCH_ON, false},
                 {UINT64_MAX, 1, POLICY_SWITCH_ON, false}},
    };
    return op;
}

static inline uint32_t add_projection(uint32_t number, uint32_t lane) {
    return add_gemm(gemm_footprint(WEIGHTS + number, INPUT, number), lane);
}

/* It reads two buffers and writes a third, as a GEMM does. */
static inline uint32_t add_known_kernel(uint32_t a, uint32_t b, uint32_t result) {
    uint32_t op = add_kernel();
    graph.footprints[op] = gemm_footprint(a, b, result);
    graph.ops[op].footprint = &graph.footprints[op];
    graph.ops[op].lanes = first_lanes(LANE_COUNT);
    return op;
}

static inline void resize(uint32_t op, uint32_t index, int64_t bytes) {
    struct span *span = &graph.footprints[op].span[index];
    assert_true(span_make(span, span->begin, bytes, ONCE, ONCE));
}

static inline void close_order(relation order) {
    for (uint32_t to = 0; to < graph.count; to++) {
        for (uint32_t via = to; via-- > 0;) {
            for (uint32_t from = 0; order[to][via] && from < via; from++) {
                order[to][from] |= order[via][from];
            }
        }
    }
}

static inline void find_orders(void) {
    memset(plain_order, 0, graph.count * sizeof *plain_order);
    memset(twin_order, 0, graph.count * sizeof *twin_order);
    for (uint32_t i = 0; i < graph.edge_count; i++) {
        plain_order[graph.edges[i].to][graph.edges[i].from] = true;
        twin_order[graph.edges[i].to][graph.edges[i].from] = true;
    }
    for (uint32_t i = 0; i < plan.removed_edges.count; i++) {
        struct edge edge = graph.edges[plan.removed_edges.items[i]];
        twin_order[edge.to][edge.from] = false;
    }
    for (uint32_t i = 0; i < plan.added_edges.count; i++) {
        struct edge edge = plan.added_edges.items[i];
        assert_true(edge.from < edge.to);
        assert_false(twin_order[edge.to][edge.from]); /* CUDA refuses a second edge */
        twin_order[edge.to][edge.from] = true;
    }
    close_order(plain_order);
    close_order(twin_order);
}

static inline struct topology make_topology(void) {
    struct topology topology = {graph.count, graph.edge_count, .edges = malloc(sizeof graph.edges)};
    memcpy(topology.edges, graph.edges, sizeof graph.edges);
    assert_true(topology_build(&topology));
    return topology;
}

static inline void make_plan(void) {
    struct topology topology = make_topology();
    struct plan_input input = {graph.ops,
                               &topology,
                               &graph.costs,
                               .is_loop = graph.is_loop,
                               .takes_every_chance = graph.takes_every_chance,
                               .most_moved_bytes = graph.most_moved_bytes};
    plan_free(&plan);
    assert_true(plan_survey(&input) && plan_make(&input, &graph.variant, &plan));
    plan_survey_free(&input);
    chain_before = plan_longest_chain(&topology, NULL);
    chain_after = plan_longest_chain(&topology, &plan);
    topology_free(&topology);
    find_orders();
}

static inline uint32_t gemms_beside_others(void) {
    uint32_t count = 0;
    for (uint32_t op = 0; op < graph.count; op++) {
        count += plan.ops[op].overlaps;
    }
    return count;
}
