#include "tests/unit/graphs.h"

/* Perhaps from another stream, which forked earlier and may join here. */
static void add_random_barrier(uint64_t *seed) {
    static const enum op_kind kinds[] = {OP_WAITS,  OP_TRANSFER, OP_COLLECTIVE,
                                         OP_KERNEL, OP_KERNEL,   OP_KERNEL};
    uint32_t previous = last_op();
    uint32_t other = random_below(seed, graph.count + 1) - 1;
    uint32_t after = random_below(seed, 4) != 0 ? previous : NO_INDEX;
    uint32_t op = add_op(after, kinds[random_below(seed, sizeof kinds / sizeof *kinds)]);
    if (other != NO_INDEX && other != previous && random_below(seed, 2) == 0) {
        add_edge(other, op);
    }
}

static void add_random_op(uint64_t *seed, uint32_t buffers, uint32_t barrier_odds) {
    if (random_below(seed, barrier_odds) == 0) {
        add_random_barrier(seed);
        return;
    }
    uint32_t a = random_below(seed, buffers);
    uint32_t b = random_below(seed, buffers);
    uint32_t result = random_below(seed, buffers);
    struct op *op = &graph.ops[add_gemm(gemm_footprint(a, b, result), random_below(seed, 16))];
    op->lanes = random_below(seed, 2) == 0 ? op->lanes : first_lanes(LANE_COUNT);
    op->lanes = random_below(seed, barrier_odds) != 0 ? op->lanes : 0;
    op->starts_early = random_below(seed, 4) == 0;
    if (random_below(seed, 4) == 0) {
        op->kind = OP_TRANSFER;
        return;
    }
    if (buffers % 2 == 0 && random_below(seed, 2) == 0) {
        op->kind = OP_KERNEL;
        op->has_small_result = random_below(seed, 8) == 0;
        op->loose = (uint16_t)(random_below(seed, 2) * random_below(seed, 8));
        return;
    }
    op->accumulates = random_below(seed, 2) == 0;
    if (random_below(seed, 8) == 0) {
        resize(last_op(), GEMM_RESULT_SPAN, 64);
    }
    /* Often one that is also an operand, as an allocator would hand it out. */
    if (random_below(seed, 4) == 0) {
        uint64_t scratch = buffer_address(random_below(seed, buffers));
        op->scratch = (struct extent){scratch, scratch + BUFFER_BYTES};
    }
}

/* Whether the next op is in the same region. */
static bool goes_straight_on(uint32_t op) {
    bool straight = op + 1 < graph.count && graph.ops[op + 1].footprint != NULL;
    for (uint32_t i = 0; straight && i < graph.edge_count; i++) {
        straight = (graph.edges[i].from == op) == (graph.edges[i].to == op + 1);
    }
    return straight && plain_order[op + 1][op];
}

static bool is_read_later(uint32_t op) {
    uint64_t result = graph.footprints[op].span[GEMM_RESULT_SPAN].begin;
    while (goes_straight_on(op++)) {
        const struct span *span = graph.footprints[op].span;
        for (uint32_t i = OPERAND_A; i <= OPERAND_B; i++) {
            if (span[i].begin == result && (graph.ops[op].loose >> i & 1) == 0) {
                return true;
            }
        }
        if (span[GEMM_RESULT_SPAN].begin == result) {
            return graph.ops[op].accumulates;
        }
        if (graph.ops[op].scratch.begin == result) {
            return false;
        }
    }
    return false;
}

static bool is_signal(uint32_t index) {
    const struct op *op = &graph.ops[index];
    if (op->footprint == NULL) {
        return op->kind == OP_WAITS || op->kind == OP_TRANSFER;
    }
    bool may_be_flag = op->kind == OP_TRANSFER || op->has_small_result ||
                       op->footprint->span[GEMM_RESULT_SPAN].width <= 64;
    return may_be_flag &&
           (graph.is_loop || (op->loose >> GEMM_RESULT_SPAN & 1) != 0 || !is_read_later(index));
}

/* A GEMM on the first lane still uses the program's scratch. */
static struct footprint footprint_in_twin(uint32_t index) {
    const struct op *op = &graph.ops[index];
    struct footprint footprint = *op->footprint;
    if (plan.ops[index].lane == OWN_LANE && op_has_scratch(op)) {
        footprint_add_run(&footprint, ACCESS_WRITE, op->scratch.begin, BUFFER_BYTES);
    }
    return footprint;
}

static void assert_may_overtake(uint32_t later, uint32_t earlier) {
    assert_true(graph.ops[earlier].lanes != 0 && graph.ops[later].lanes != 0);
    assert_int_not_equal(plan.ops[earlier].lane, plan.ops[later].lane);
    struct footprint first = footprint_in_twin(earlier);
    struct footprint second = footprint_in_twin(later);
    assert_false(footprints_conflict(&first, &second));
    assert_false(is_signal(later));
}

static void assert_lanes_are_allowed(void) {
    for (uint32_t op = 0; op < graph.count; op++) {
        uint32_t allowed = graph.ops[op].lanes & first_lanes(form_of(&graph.variant)->lanes);
        allowed = allowed != 0 ? allowed : lane_bit(OWN_LANE);
        assert_true(!plan.ops[op].is_moved || (allowed & lane_bit(plan.ops[op].lane)) != 0);
    }
}

TEST(a_twin_loses_only_the_order_of_independent_movable_ops) {
    uint64_t seed = 1;
    uint32_t freed = 0;
    uint32_t freed_transfers = 0;
    uint32_t freed_kernels = 0;
    for (uint32_t round = 0; round < 2000; round++) {
        bool overflows = round % 200 == 0;
        start_graph();
        graph.takes_every_chance = random_below(&seed, 2) == 0;
        graph.variant.value[OPTION_BRANCHES] =
            round % 3 != 0 ? POLICY_BRANCHES_WIDE : (uint16_t)random_below(&seed, FORM_COUNT);
        while (graph.count < (overflows ? SCHEDULE_CAPACITY + 60U : 30U)) {
            add_random_op(&seed, 4 + (round + 20) % 40, overflows ? 100000 : 3 + round % 20);
        }
        make_plan();
        assert_lanes_are_allowed();
        for (uint32_t b = 0; b < graph.count; b++) {
            for (uint32_t a = 0; a < b; a++) {
                assert_true(plain_order[b][a] || !twin_order[b][a]);
                if (plain_order[b][a] && !twin_order[b][a]) {
                    assert_may_overtake(b, a);
                    freed++;
                    freed_transfers += graph.ops[b].kind == OP_TRANSFER;
                    freed_kernels += graph.ops[b].kind == OP_KERNEL;
                }
            }
        }
    }
    assert_true(freed > 30000 && freed_transfers > 1000 && freed_kernels > 1000);
}

static bool ends_before(uint32_t launch, uint32_t op) {
    bool ends = false;
    for (uint32_t i = 0; i < plan.prefetch_edges.count; i++) {
        struct prefetch_edge edge = plan.prefetch_edges.items[i];
        ends |=
            edge.launch >= launch && edge.op_waits && (edge.op == op || twin_order[op][edge.op]);
    }
    return ends;
}

/* Only signals wait for the chain, and so for no op that they did not follow. It is no root. */
static void assert_is_only_a_hint(void) {
    bool has_start = plan.fetches.launches.count == 0;
    FOR_EACH_IN (edge, &plan.prefetch_edges) {
        assert_true(edge->launch < plan.fetches.launches.count);
        assert_true(!edge->op_waits || is_signal(edge->op));
        has_start |= edge->launch == 0 && !edge->op_waits;
        FOR_EACH_IN (start, &plan.prefetch_edges) {
            assert_true(!edge->op_waits || start->op_waits || start->launch > edge->launch ||
                        plain_order[edge->op][start->op]);
        }
    }
    assert_true(has_start);
}

/* Each GEMM has a weight of its own, so a range names its reader. Returns how many signals. */
static uint32_t assert_ends_before_signals(uint32_t launch) {
    const struct fetch *fetch = &plan.fetches.launches.items[launch];
    uint32_t signals = 0;
    for (uint32_t i = 0; i < fetch->range_count; i++) {
        uint64_t address = plan.fetches.ranges.items[fetch->first_range + i].range.address;
        uint32_t reader = (uint32_t)((address - buffer_address(WEIGHTS)) / BUFFER_BYTES);
        assert_true(reader < graph.count);
        for (uint32_t op = reader; op < graph.count; op++) {
            if ((op == reader || plain_order[op][reader]) && is_signal(op)) {
                assert_true(ends_before(launch, op));
                signals++;
            }
        }
    }
    return signals;
}

static void add_op_with_own_weight(uint64_t *seed, uint32_t barrier_odds) {
    add_random_op(seed, 8, barrier_odds);
    struct op *op = &graph.ops[last_op()];
    if (op->kind == OP_GEMM) {
        span_make(&graph.footprints[last_op()].span[OPERAND_A], buffer_address(WEIGHTS + last_op()),
                  BUFFER_BYTES, ONCE, ONCE);
        op->wish[OPERAND_B].prefetch = POLICY_SWITCH_OFF;
    }
}

TEST(a_prefetch_ends_before_each_signal_that_follows_its_reader) {
    uint64_t seed = 3;
    uint32_t signals = 0;
    for (uint32_t round = 0; round < 3000; round++) {
        start_graph();
        take_features(round % 2 != 0 ? ALL_FEATURES : FEATURE_PREFETCHES);
        while (graph.count < 40) {
            add_op_with_own_weight(&seed, 2 + round % 5);
        }
        make_plan();
        assert_is_only_a_hint();
        for (uint32_t launch = 0; launch < plan.fetches.launches.count; launch++) {
            signals += assert_ends_before_signals(launch);
        }
    }
    assert_true(signals > 10000);
}

static uint32_t count_joins(void) {
    uint32_t joins = 0;
    FOR_EACH_IN (edge, &plan.prefetch_edges) {
        joins += edge->op_waits;
    }
    return joins;
}

TEST(the_chain_joins_only_before_the_first_signal_that_follows_a_reader) {
    start_graph();
    for (uint32_t i = 0; i < 4; i++) {
        add_kernel();
        add_projection(i, 0);
    }
    make_plan();
    assert_true(plan.fetches.launches.count > 0 && count_joins() == 0);
    uint32_t last = last_op();
    for (uint32_t i = 0; i < 5; i++) {
        add_op(add_op(last, OP_WAITS), OP_WAITS);
    }
    make_plan();
    assert_int_equal(count_joins(), 5);
}

TEST(three_projections_become_branches_with_one_prefetch) {
    start_graph();
    uint32_t earlier = add_projection(9, 0);
    add_kernel();
    uint32_t norm = add_kernel();
    uint32_t q = add_projection(0, 0);
    uint32_t k = add_projection(1, 1);
    uint32_t v = add_projection(2, 2);
    uint32_t attention = add_kernel();
    make_plan();

    assert_false(twin_order[k][q] || twin_order[v][q] || twin_order[v][k]);
    assert_true(twin_order[k][norm] && twin_order[v][norm] && twin_order[attention][q]);
    assert_int_equal(plan.features, FEATURE_BRANCHES | FEATURE_PREFETCHES);
    assert_int_equal(gemms_beside_others(), 3);
    assert_int_equal(plan.joins, 3);
    assert_int_equal(plan.fetches.launches.count, 1);
    assert_int_equal(plan.prefetch_edges.count, 1);
    assert_int_equal(plan.prefetch_edges.items[0].op, earlier);
    assert_int_equal(plan.fetches.ranges.count, 3);
    for (uint32_t i = 0; i < 3; i++) {
        assert_int_equal(plan.fetches.ranges.items[i].range.address, buffer_address(WEIGHTS + i));
        assert_int_equal(plan.fetches.ranges.items[i].range.bytes, BUFFER_BYTES);
    }
}

TEST(a_prefetch_after_branches_waits_for_them_all) {
    start_graph();
    add_projection(0, 0);
    add_projection(1, 1);
    add_kernel();
    add_projection(2, 0);
    make_plan();
    assert_int_equal(plan.fetches.launches.count, 1);
    assert_int_equal(plan.prefetch_edges.count, 2);
}

static uint64_t bytes_prefetched(uint32_t range) {
    make_plan();
    bool exists =
        plan.fetches.launches.count != 0 && range < plan.fetches.launches.items[0].range_count;
    return exists ? plan.fetches.ranges.items[range].range.bytes : 0;
}

TEST(branches_share_the_limit_and_a_chain_takes_it_in_order) {
    start_graph();
    add_kernel();
    add_projection(0, 0);
    uint32_t second = add_projection(1, 1);
    graph.costs.fetch.per_gap = 5000;
    assert_int_equal(bytes_prefetched(0), 2496);
    assert_int_equal(bytes_prefetched(1), 2496);
    graph.ops[second].lanes = lane_bit(0);
    assert_int_equal(bytes_prefetched(0), BUFFER_BYTES);
    assert_int_equal(bytes_prefetched(1), 896);
    graph.costs.fetch.bytes_per_microsecond = 1000;
    assert_int_equal(bytes_prefetched(0), 992);
    assert_int_equal(bytes_prefetched(1), 0);
}

TEST(a_range_is_rounded_inward) {
    start_graph();
    add_kernel();
    struct span *weight = &graph.footprints[add_projection(0, 0)].span[OPERAND_A];
    span_make(weight, buffer_address(WEIGHTS) + 2, 4092, ONCE, ONCE);
    assert_int_equal(bytes_prefetched(0), BUFFER_BYTES - 2 * PREFETCH_ALIGNMENT);
}

TEST(auto_skips_a_gap_below_the_shortest_and_a_root_is_no_part_of_one) {
    for (uint32_t length = 1; length <= 3; length++) {
        start_graph();
        while (graph.count < length) {
            add_kernel();
        }
        graph.ops[add_projection(0, 0)].wish[OPERAND_A].prefetch = POLICY_SWITCH_AUTO;
        assert_int_equal(bytes_prefetched(0), length < 3 ? 0 : BUFFER_BYTES);
        graph.costs.fetch.shortest_gap = 1;
        assert_int_equal(bytes_prefetched(0), length < 2 ? 0 : BUFFER_BYTES);
    }
}

TEST(a_gap_starts_in_the_tail_of_a_split_gemm) {
    start_graph();
    graph.costs.fetch.bytes_per_microsecond = 1024;
    take_features(FEATURE_PREFETCHES);
    uint32_t split = add_projection(0, 0);
    add_projection(1, 0);
    assert_int_equal(bytes_prefetched(0), 0);
    graph.ops[split].has_tail = true;
    assert_int_equal(bytes_prefetched(0), 1024);
    assert_int_equal(plan.gap_classes, 1 << GAP_SHORT);
}

TEST(a_gap_starts_after_an_op_that_may_wait_for_anything) {
    start_graph();
    uint32_t wait = add_op(add_kernel(), OP_WAITS);
    add_kernel();
    add_projection(0, 0);
    make_plan();
    assert_int_equal(plan.prefetch_edges.count, 1);
    assert_int_equal(plan.prefetch_edges.items[0].op, wait);
}

TEST(what_the_graph_writes_is_no_weight) {
    start_graph();
    add_projection(0, 0);
    add_kernel();
    add_gemm(gemm_footprint(0, WEIGHTS + 1, 1), 0);
    make_plan();
    assert_int_equal(plan.fetches.launches.count, 1);
    assert_int_equal(plan.fetches.ranges.items[0].range.address, buffer_address(WEIGHTS + 1));
}

static void add_reading_kernel(uint32_t number, uint64_t bytes) {
    uint32_t op = add_kernel();
    graph.weights[op] =
        (struct weight){buffer_address(WEIGHTS) + (number << 20), bytes, bytes, .is_guess = true};
    graph.ops[op].weights = &graph.weights[op];
    graph.ops[op].weight_count = 1;
}

TEST(each_class_of_gap_has_its_own_length_and_amount) {
    static const struct {
        enum op_kind first, second;
        enum gap_class class;
        uint64_t microseconds;
    } gaps[] = {
        {OP_WAITS, OP_KERNEL, GAP_SHORT, 1},
        {OP_KERNEL, OP_KERNEL, GAP_LONG, 2},
        {OP_KERNEL, OP_ATTENTION, GAP_ATTENTION, 5},
        {OP_ATTENTION, OP_ATTENTION, GAP_ATTENTION, 5},
        {OP_COLLECTIVE, OP_KERNEL, GAP_COLLECTIVE, 13},
    };
    for (size_t i = 0; i < LENGTH(gaps); i++) {
        start_graph();
        graph.costs.fetch.bytes_per_microsecond = 1024;
        graph.costs.fetch.shortest_gap = 1;
        add_reading_kernel(0, 1 << 16);
        add_op(add_op(last_op(), gaps[i].first), gaps[i].second);
        add_reading_kernel(1, 1 << 16);
        assert_int_equal(bytes_prefetched(0), 1024 * gaps[i].microseconds);
        assert_int_equal(plan.gap_classes, 1 << gaps[i].class);
        graph.variant.value[OPTION_AMOUNT + gaps[i].class] = 25;
        assert_int_equal(bytes_prefetched(0), 256 * gaps[i].microseconds);
    }
}

TEST(one_prefetch_covers_weights_with_short_gaps_between_but_not_beyond_experts) {
    start_graph();
    add_kernel();
    add_kernel();
    for (uint32_t number = 0; number < 3; number++) {
        add_kernel();
        add_reading_kernel(number, 1 << 16);
    }
    assert_int_equal(bytes_prefetched(2), 1 << 16);
    graph.ops[last_op() - 1].kind = OP_READS_UNKNOWN;
    assert_int_equal(bytes_prefetched(1), 1 << 16);
    assert_int_equal(bytes_prefetched(2), 0);
}

TEST(attention_over_a_long_context_is_no_gap) {
    for (int64_t cache_bytes = 1 << 12; cache_bytes <= MIB; cache_bytes <<= 8) {
        start_graph();
        add_kernel();
        uint32_t attention = add_gemm(gemm_footprint(10000, INPUT, 0), 0);
        graph.ops[attention].is_batched = true;
        resize(attention, OPERAND_A, cache_bytes);
        add_kernel();
        add_projection(1, 0);
        make_plan();
        assert_int_equal(plan.ops[cache_bytes == MIB ? 2 : 0].prefetch_bytes, BUFFER_BYTES);
    }
}

TEST(a_chain_is_left_as_it_is) {
    start_graph();
    add_projection(0, 0);
    add_gemm(gemm_footprint(WEIGHTS, 0, 1), 1);
    graph.ops[add_projection(2, 2)].kind = OP_TRANSFER;
    make_plan();
    assert_int_equal(plan.removed_edges.count + plan.added_edges.count + gemms_beside_others(), 0);
}

static void renumber_at_random(uint64_t *seed) {
    uint32_t numbers[MOST_OPS] = {0};
    for (uint32_t i = 0; i < graph.count; i++) {
        uint32_t other = random_below(seed, i + 1);
        numbers[i] = numbers[other];
        numbers[other] = i;
    }
    for (struct edge *edge = graph.edges; edge < graph.edges + graph.edge_count; edge++) {
        *edge = (struct edge){numbers[edge->from], numbers[edge->to]};
    }
}

TEST(ops_are_put_in_order_and_keep_theirs_if_the_edges_allow) {
    uint64_t seed = 2;
    for (uint32_t round = 0; round < 400; round++) {
        bool is_shuffled = round % 2 != 0;
        start_graph();
        while (graph.count < 40) {
            add_random_op(&seed, 4, 2);
        }
        if (is_shuffled) {
            renumber_at_random(&seed);
        }
        struct topology topology = make_topology();
        for (uint32_t rank = 0; rank < graph.count; rank++) {
            assert_int_equal(topology.vertices[topology.order[rank]].rank, rank);
            assert_true(is_shuffled || topology.order[rank] == rank);
        }
        for (uint32_t i = 0; i < graph.edge_count; i++) {
            assert_true(topology.vertices[graph.edges[i].from].rank <
                        topology.vertices[graph.edges[i].to].rank);
        }
        topology_free(&topology);
    }
}

/* A gap, and then GEMMs that could all run side by side. */
static void add_layer(uint32_t gemms) {
    add_kernel();
    add_kernel();
    for (uint32_t i = 0; i < gemms; i++) {
        graph.ops[add_projection(graph.count, 0)].lanes = first_lanes(LANE_COUNT);
    }
}

TEST(each_variant_changes_just_what_its_features_say) {
    start_graph();
    add_layer(3);
    add_known_kernel(2, 2, 100);
    add_kernel();
    graph.most_moved_bytes = UINT64_MAX;
    for (uint32_t i = 0; i < 4; i++) {
        struct op *op = &graph.ops[add_projection(200, 0)];
        op->lanes = first_lanes(LANE_COUNT);
        op->whole = op->movable = 1 << GEMM_RESULT_SPAN;
    }
    for (uint32_t variant = 0; variant < 2 * FORM_COUNT; variant++) {
        graph.variant.value[OPTION_BRANCHES] = (uint16_t)(variant / 2);
        graph.variant.value[OPTION_PREFETCHES] = variant % 2;
        make_plan();
        assert_int_equal(plan.features, variant_features(&graph.variant));
        assert_int_equal(plan.removed_edges.count != 0, (plan.features & FEATURE_BRANCHES) != 0);
        assert_int_equal(plan.fetches.ranges.count != 0, (plan.features & FEATURE_PREFETCHES) != 0);
    }
}

TEST(gemms_spread_evenly_over_their_lanes) {
    start_graph();
    add_layer(2 * LANE_COUNT);
    for (uint32_t lanes = 2; lanes <= LANE_COUNT; lanes++) {
        for (uint32_t op = 2; op < graph.count; op++) {
            graph.ops[op].lanes = first_lanes(lanes);
        }
        make_plan();
        assert_int_equal(plan.joins, lanes);
        for (uint32_t op = 2; op < graph.count; op++) {
            assert_int_equal(plan.ops[op].lane, (op - 2) % lanes);
        }
    }
}

TEST(a_variant_takes_its_share_of_a_gap_and_never_more_than_the_limit) {
    start_graph();
    add_layer(1);
    graph.costs.fetch.bytes_per_microsecond = 1600;
    graph.costs.fetch.per_gap = 3200;
    for (uint16_t percent = 0; percent <= 300; percent += 25) {
        graph.variant.value[OPTION_AMOUNT + GAP_LONG] = percent;
        assert_int_equal(bytes_prefetched(0), MIN(16 * percent, 3200));
    }
}

TEST(a_loop_cannot_know_that_a_small_result_is_read) {
    start_graph();
    add_projection(0, 0);
    uint32_t small = add_projection(1, 1);
    resize(small, GEMM_RESULT_SPAN, 64);
    add_gemm(gemm_footprint(WEIGHTS + 2, 1, 2), 1);
    make_plan();
    assert_false(twin_order[small][0]);
    graph.is_loop = true;
    make_plan();
    assert_true(twin_order[small][0]);
}

TEST(a_loop_prefetches_only_if_its_weights_do_not_stay_in_the_cache) {
    start_graph();
    graph.is_loop = true;
    for (uint32_t layer = 0; layer < 4; layer++) {
        add_layer(1);
        graph.ops[last_op()].wish[OPERAND_A].prefetch = POLICY_SWITCH_AUTO;
    }
    graph.costs.fetch.per_gap = BUFFER_BYTES;
    graph.costs.fetch.capacity = 4 * BUFFER_BYTES - 1;
    make_plan();
    for (uint32_t op = 0; op < graph.count; op++) {
        assert_int_equal(plan.ops[op].prefetch_bytes, op % 3 == 0 ? BUFFER_BYTES : 0);
    }
    assert_int_equal(plan.prefetch_edges.count, 0);

    graph.costs.fetch.capacity++;
    make_plan();
    assert_int_equal(plan.features, 0);
    graph.ops[last_op()].wish[OPERAND_A].prefetch = POLICY_SWITCH_ON;
    make_plan();
    assert_int_equal(plan.fetches.ranges.count, 1);
    assert_int_equal(plan.fetches.ranges.items[0].range.address,
                     buffer_address(WEIGHTS + last_op()));
}

TEST(a_loop_with_no_weights_has_an_empty_plan) {
    start_graph();
    graph.is_loop = true;
    add_layer(1);
    graph.ops[last_op()].is_batched = true;
    make_plan();
    assert_int_equal(plan.features, 0);
}

TEST(only_a_loop_migrates_managed_weights_and_a_bounded_way_ahead) {
    start_graph();
    graph.costs.managed_bytes = UINT64_C(2) * BUFFER_BYTES;
    for (uint32_t op = 0; op < 6; op++) {
        graph.ops[add_projection(op, 0)].wish[OPERAND_A].is_managed = true;
    }
    make_plan();
    assert_int_equal(plan.features, 0);
    graph.is_loop = true;
    make_plan();
    assert_int_equal(plan.features, FEATURE_PREFETCHES);
    assert_int_equal(plan.migrations.count, 6);
    for (uint32_t op = 0; op < 6; op++) {
        const struct migration *migration = &plan.migrations.items[op];
        assert_int_equal(migration->before, MAX(op, 1) - 1);
        assert_int_equal(migration->range.address, buffer_address(WEIGHTS + op));
        assert_int_equal(migration->range.bytes, BUFFER_BYTES);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_twin_loses_only_the_order_of_independent_movable_ops),
        cmocka_unit_test(a_prefetch_ends_before_each_signal_that_follows_its_reader),
        cmocka_unit_test(the_chain_joins_only_before_the_first_signal_that_follows_a_reader),
        cmocka_unit_test(three_projections_become_branches_with_one_prefetch),
        cmocka_unit_test(a_prefetch_after_branches_waits_for_them_all),
        cmocka_unit_test(branches_share_the_limit_and_a_chain_takes_it_in_order),
        cmocka_unit_test(a_range_is_rounded_inward),
        cmocka_unit_test(auto_skips_a_gap_below_the_shortest_and_a_root_is_no_part_of_one),
        cmocka_unit_test(a_gap_starts_in_the_tail_of_a_split_gemm),
        cmocka_unit_test(a_gap_starts_after_an_op_that_may_wait_for_anything),
        cmocka_unit_test(what_the_graph_writes_is_no_weight),
        cmocka_unit_test(each_class_of_gap_has_its_own_length_and_amount),
        cmocka_unit_test(
            one_prefetch_covers_weights_with_short_gaps_between_but_not_beyond_experts),
        cmocka_unit_test(attention_over_a_long_context_is_no_gap),
        cmocka_unit_test(a_chain_is_left_as_it_is),
        cmocka_unit_test(ops_are_put_in_order_and_keep_theirs_if_the_edges_allow),
        cmocka_unit_test(each_variant_changes_just_what_its_features_say),
        cmocka_unit_test(gemms_spread_evenly_over_their_lanes),
        cmocka_unit_test(a_variant_takes_its_share_of_a_gap_and_never_more_than_the_limit),
        cmocka_unit_test(a_loop_cannot_know_that_a_small_result_is_read),
        cmocka_unit_test(a_loop_prefetches_only_if_its_weights_do_not_stay_in_the_cache),
        cmocka_unit_test(a_loop_with_no_weights_has_an_empty_plan),
        cmocka_unit_test(only_a_loop_migrates_managed_weights_and_a_bounded_way_ahead),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
