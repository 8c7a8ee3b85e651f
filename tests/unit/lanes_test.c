/* Regions with kernels. */
#include "tests/unit/graphs.h"

static void start_after_a_barrier(void) {
    start_graph();
    take_features(FEATURE_BRANCHES | FEATURE_KERNELS);
    add_kernel();
}

/* Each reads the one before it. Returns the last. */
static uint32_t add_chain(uint32_t length) {
    for (uint32_t i = 0; i < length; i++) {
        add_known_kernel(INPUT, i == 0 ? INPUT : last_op(), graph.count);
    }
    return last_op();
}

static uint32_t add_free_gemm(uint32_t input) {
    uint32_t op = add_gemm(gemm_footprint(WEIGHTS + graph.count, input, graph.count), 0);
    graph.ops[op].lanes = first_lanes(LANE_COUNT);
    return op;
}

static uint32_t lanes_used(void) {
    uint32_t lanes = 0;
    for (uint32_t op = 0; op < graph.count; op++) {
        lanes |= lane_bit(plan.ops[op].lane);
    }
    return (uint32_t)__builtin_popcount(lanes);
}

static uint32_t longest_in(relation order) {
    uint32_t depth[MOST_OPS] = {0};
    uint32_t longest = 0;
    for (uint32_t b = 0; b < graph.count; b++) {
        for (uint32_t a = 0; a < b; a++) {
            depth[b] = order[b][a] ? MAX(depth[b], depth[a]) : depth[b];
        }
        depth[b]++;
        longest = MAX(longest, depth[b]);
    }
    return longest;
}

static void add_random_kernels(uint64_t *seed, uint32_t count, uint32_t buffers) {
    while (graph.count < count) {
        uint32_t a = random_below(seed, buffers);
        uint32_t b = random_below(seed, buffers);
        add_known_kernel(a, b, random_below(seed, buffers));
    }
}

TEST(taking_every_chance_leaves_only_true_dependencies) {
    static relation needed;
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 300; round++) {
        start_after_a_barrier();
        graph.takes_every_chance = true;
        /* No more kernels than buffers can run at once. */
        add_random_kernels(&seed, round % 30 == 0 ? 250 : 40, 4 + round % 9);
        make_plan();
        for (uint32_t b = 0; b < graph.count; b++) {
            for (uint32_t a = 0; a < graph.count; a++) {
                needed[b][a] = a < b && (a == 0 || footprints_conflict(&graph.footprints[a],
                                                                       &graph.footprints[b]));
            }
        }
        close_order(needed);
        assert_memory_equal(needed, twin_order, graph.count * sizeof *needed);
        assert_int_equal(chain_before, graph.count);
        assert_int_equal(chain_after, longest_in(needed));
    }
}

TEST(the_longest_chain_keeps_the_first_lane_and_its_own_edges) {
    start_after_a_barrier();
    uint32_t short_end = add_chain(3);
    uint32_t first = add_free_gemm(INPUT);
    uint32_t last = add_free_gemm(add_free_gemm(first));
    add_known_kernel(short_end, last, 100);
    make_plan();
    assert_false(twin_order[first][short_end]);
    for (uint32_t op = 1; op < graph.count; op++) {
        assert_int_equal(plan.ops[op].lane != OWN_LANE, op <= short_end);
    }
    assert_int_equal(plan.removed_edges.count, 1);
    assert_int_equal(graph.edges[plan.removed_edges.items[0]].to, first);
}

TEST(auto_keeps_a_programmatic_edge_that_is_worth_more_than_a_small_kernel) {
    start_after_a_barrier();
    add_chain(1);
    uint32_t gemm = add_free_gemm(INPUT);
    make_plan();
    assert_false(twin_order[gemm][1]);
    graph.ops[gemm].starts_early = true;
    make_plan();
    assert_int_equal(plan.features, 0);
    graph.takes_every_chance = true;
    make_plan();
    assert_false(twin_order[gemm][1]);
}

TEST(auto_does_not_fork_where_a_fork_costs_more_than_it_saves) {
    start_after_a_barrier();
    add_chain(2);
    add_chain(2);
    for (graph.costs.crossing_ns = 1600; graph.costs.crossing_ns <= 1800;
         graph.costs.crossing_ns += 200) {
        make_plan();
        assert_true(plan.features == 0 || graph.costs.crossing_ns < graph.costs.kernel_ns);
    }
    graph.costs.crossing_ns = 500;
    make_plan();
    assert_int_equal(chain_after, 3);
}

TEST(auto_does_not_fork_kernels_that_share_the_bandwidth) {
    start_after_a_barrier();
    graph.costs.crossing_ns = 900;
    add_chain(1);
    add_chain(1);
    graph.ops[1].traffic = graph.ops[2].traffic = (uint64_t)60 * MIB;
    make_plan();
    assert_int_equal(plan.features, 0);
}

TEST(auto_packs_short_work_onto_one_branch) {
    start_after_a_barrier();
    add_chain(20);
    for (uint32_t i = 0; i < 5; i++) {
        add_chain(3);
    }
    make_plan();
    assert_int_equal(lanes_used(), 2);
    assert_int_equal(chain_after, 21);
    graph.takes_every_chance = true;
    make_plan();
    assert_int_equal(lanes_used(), 6);
}

TEST(a_narrow_variant_shares_experts_evenly_between_its_two_lanes) {
    start_after_a_barrier();
    for (uint32_t expert = 0; expert < 8; expert++) {
        add_free_gemm(add_chain(2));
    }
    make_plan();
    assert_int_equal(chain_after, 1 + 3);
    graph.variant.value[OPTION_BRANCHES] = POLICY_BRANCHES_NARROW;
    make_plan();
    assert_int_equal(chain_after, 1 + 4 * 3);
}

static uint32_t count_roots(void) {
    uint32_t roots = plan.fetches.launches.count != 0;
    FOR_EACH_IN (edge, &plan.prefetch_edges) {
        roots = edge->launch == 0 && !edge->op_waits ? 0 : roots;
    }
    for (uint32_t op = 0; op < graph.count; op++) {
        roots += memchr(twin_order[op], true, graph.count) == NULL;
    }
    return roots;
}

TEST(auto_adds_no_second_root) {
    start_graph();
    for (uint32_t i = 0; i < 3; i++) {
        add_free_gemm(add_chain(3));
    }
    make_plan();
    assert_int_equal(plan.features, ALL_FEATURES & ~FEATURE_RENAMES);
    assert_int_equal(count_roots(), 1);
    graph.takes_every_chance = true;
    make_plan();
    assert_true(count_roots() >= 3);
}

TEST(with_gemms_alone_a_kernel_is_a_barrier) {
    start_after_a_barrier();
    add_free_gemm(INPUT);
    add_chain(1);
    add_free_gemm(INPUT);
    take_features(FEATURE_BRANCHES);
    make_plan();
    assert_int_equal(plan.features, 0);
}

TEST(a_small_result_overtakes_only_if_it_is_known_to_be_read) {
    for (uint32_t loose = 0; loose < 3; loose++) {
        start_after_a_barrier();
        graph.takes_every_chance = true;
        uint32_t work = add_chain(2);
        uint32_t small = add_chain(1);
        graph.ops[small].has_small_result = true;
        make_plan();
        assert_true(twin_order[small][work]);
        uint32_t reader = add_known_kernel(small, INPUT, 100);
        graph.ops[reader].loose = loose == 1 ? 1U << OPERAND_A : 0;
        graph.ops[small].loose = loose == 2 ? 1U << GEMM_RESULT_SPAN : 0;
        make_plan();
        assert_int_equal(twin_order[small][work], loose != 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(taking_every_chance_leaves_only_true_dependencies),
        cmocka_unit_test(the_longest_chain_keeps_the_first_lane_and_its_own_edges),
        cmocka_unit_test(auto_keeps_a_programmatic_edge_that_is_worth_more_than_a_small_kernel),
        cmocka_unit_test(auto_does_not_fork_where_a_fork_costs_more_than_it_saves),
        cmocka_unit_test(auto_does_not_fork_kernels_that_share_the_bandwidth),
        cmocka_unit_test(auto_packs_short_work_onto_one_branch),
        cmocka_unit_test(a_narrow_variant_shares_experts_evenly_between_its_two_lanes),
        cmocka_unit_test(auto_adds_no_second_root),
        cmocka_unit_test(with_gemms_alone_a_kernel_is_a_barrier),
        cmocka_unit_test(a_small_result_overtakes_only_if_it_is_known_to_be_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
