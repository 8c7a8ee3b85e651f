/* Values that move to private memory. */
#include "tests/unit/graphs.h"

enum {
    TEMPORARY = 200,
    RESULTS = 300,
    CELL = BUFFER_BYTES / 4, /* random spans are made of these */
    CELLS = 40,
    RESULT = 2, /* among a kernel's spans */
};

static void start_after_a_barrier(void) {
    start_graph();
    take_features(FEATURE_BRANCHES | FEATURE_KERNELS | FEATURE_RENAMES);
    graph.takes_every_chance = true;
    graph.most_moved_bytes = UINT64_MAX;
    add_kernel();
}

static uint32_t add_exact_kernel(uint32_t a, uint32_t b, uint32_t result) {
    uint32_t op = add_known_kernel(a, b, result);
    graph.ops[op].whole = 1 << RESULT;
    graph.ops[op].movable = UINT16_MAX;
    return op;
}

/* Ops 1 and 2 are the first expert's. */
static void start_experts(uint32_t count) {
    start_after_a_barrier();
    for (uint32_t expert = 0; expert < count; expert++) {
        add_exact_kernel(WEIGHTS + expert, INPUT, TEMPORARY);
        add_exact_kernel(WEIGHTS + expert, TEMPORARY, RESULTS + expert);
    }
}

static uint8_t bank_at(uint32_t op, uint32_t span) {
    uint32_t renamed = plan.ops[op].renamed;
    uint32_t earlier = (uint32_t)__builtin_popcount(renamed & ((1U << span) - 1));
    return (renamed >> span & 1) != 0 ? plan.moves.banks.items[plan.ops[op].first_bank + earlier]
                                      : OWN_BANK;
}

static uint32_t values_moved(void) {
    make_plan();
    return plan.moves.values;
}

TEST(experts_that_share_a_buffer_run_side_by_side) {
    start_experts(8);
    assert_int_equal(values_moved(), 7);
    assert_int_equal(plan.moves.bytes, 7 * BUFFER_BYTES);
    assert_int_equal(chain_after, 1 + 2);
    assert_int_equal(bank_at(last_op(), 1), OWN_BANK);
    take_features(FEATURE_BRANCHES | FEATURE_KERNELS);
    assert_int_equal(values_moved(), 0);
    assert_int_equal(chain_after, 1 + 16);
}

TEST(a_value_stays_if_moving_it_shortens_nothing) {
    start_after_a_barrier();
    for (uint32_t layer = 0; layer < 8; layer++) {
        add_exact_kernel(WEIGHTS, RESULTS + layer, TEMPORARY);
        add_exact_kernel(WEIGHTS, TEMPORARY, RESULTS + layer + 1);
    }
    assert_int_equal(values_moved(), 0);

    start_experts(2);
    for (uint32_t link = 0; link < 4; link++) {
        add_exact_kernel(WEIGHTS, link, link + 1);
    }
    assert_int_equal(values_moved(), 0);
}

TEST(private_memory_is_used_again_where_that_adds_no_wait) {
    start_after_a_barrier();
    for (uint32_t layer = 0; layer < 10; layer++) {
        add_exact_kernel(WEIGHTS, layer, TEMPORARY);
        add_exact_kernel(WEIGHTS, TEMPORARY, RESULTS + 2 * layer);
        add_exact_kernel(WEIGHTS, layer, TEMPORARY);
        add_exact_kernel(WEIGHTS, TEMPORARY, RESULTS + 2 * layer + 1);
        add_exact_kernel(RESULTS + 2 * layer, RESULTS + 2 * layer + 1, layer + 1);
    }
    assert_int_equal(values_moved(), 10);
    assert_int_equal(chain_after, 1 + 10 * 3);
    assert_int_equal(plan.moves.windows.count, 1);
}

TEST(a_limit_leaves_fewer_moves) {
    start_experts(8);
    graph.most_moved_bytes = 3 * BUFFER_BYTES + 1;
    assert_int_equal(values_moved(), 3);
    assert_true(chain_after < chain_before);
}

TEST(only_a_whole_write_ends_a_value) {
    start_experts(2);
    assert_int_equal(values_moved(), 1);
    graph.ops[3].whole = 0;
    assert_int_equal(values_moved(), 0);

    start_experts(2);
    resize(3, RESULT, BUFFER_BYTES - 1);
    resize(4, 1, BUFFER_BYTES - 1);
    assert_int_equal(values_moved(), 0);
}

TEST(an_update_in_place_goes_with_its_value) {
    start_after_a_barrier();
    for (uint32_t expert = 0; expert < 2; expert++) {
        add_exact_kernel(WEIGHTS, INPUT, TEMPORARY);
        add_exact_kernel(WEIGHTS, TEMPORARY, TEMPORARY);
        add_exact_kernel(WEIGHTS, TEMPORARY, RESULTS + expert);
    }
    assert_int_equal(values_moved(), 1);
    assert_int_equal(plan.ops[2].renamed, 1 << 1 | 1 << RESULT);
}

TEST(a_reader_that_is_inexact_or_spans_more_pins_a_value) {
    start_experts(2);
    graph.ops[2].movable = (uint16_t) ~(1U << 1);
    assert_int_equal(values_moved(), 0);

    start_experts(2);
    resize(2, 1, BUFFER_BYTES + 1);
    assert_int_equal(values_moved(), 0);
}

TEST(a_barrier_finds_every_value_in_its_place) {
    start_experts(1);
    add_kernel();
    add_exact_kernel(WEIGHTS, INPUT, TEMPORARY);
    assert_int_equal(values_moved(), 0);
}

TEST(a_flag_stays) {
    start_experts(2);
    graph.ops[1].has_small_result = true;
    graph.ops[2].loose = 1 << 1; /* so that nothing is known to read it */
    assert_int_equal(values_moved(), 0);
}

TEST(nothing_moves_that_another_branch_could_touch) {
    for (uint32_t way = 0; way < 3; way++) {
        start_experts(2);
        uint32_t last = last_op();
        uint32_t beside = add_exact_kernel(WEIGHTS, way == 1 ? TEMPORARY : INPUT, 0);
        graph.edges[graph.edge_count - 1].from = 0;
        graph.ops[beside].footprint = way == 2 ? NULL : graph.ops[beside].footprint;
        add_edge(last, add_kernel());
        assert_int_equal(values_moved(), way == 0);
    }
}

static struct span random_span(uint64_t *seed) {
    struct span span;
    int64_t cells = 1 << random_below(seed, 3);
    uint32_t place = random_below(seed, 5) * 4 + (random_below(seed, 8) == 0);
    struct repeat columns = {(cells + 1) * CELL, random_below(seed, 12) == 0 ? 2 : 1};
    assert_true(span_make(&span, (uint64_t)(place + 1) * CELL, cells * CELL, columns, ONCE));
    return span;
}

/* With barriers, inexact spans and the program's own forks. */
static void start_random_graph(uint64_t *seed, uint32_t count, bool has_forks) {
    start_after_a_barrier();
    graph.takes_every_chance = random_below(seed, 2) == 0;
    uint32_t lanes = first_lanes(1U << random_below(seed, 5));
    graph.most_moved_bytes >>= random_below(seed, 4) == 0 ? 50 : 0;
    while (graph.count < count) {
        uint32_t op = add_exact_kernel(WEIGHTS, INPUT, 0);
        graph.ops[op].lanes = lanes;
        struct span *spans = graph.footprints[op].span;
        spans[RESULT] = random_span(seed);
        if (op > 2 && random_below(seed, 3) != 0) {
            spans[1] = random_below(seed, 8) == 0
                           ? random_span(seed)
                           : graph.footprints[op - 1 - random_below(seed, 2)].span[RESULT];
        }
        graph.ops[op].whole &= random_below(seed, 10) == 0 ? 0 : UINT16_MAX;
        graph.ops[op].movable &= (uint16_t) ~(1U << random_below(seed, 40) % 16);
        graph.ops[op].footprint =
            random_below(seed, 2 * count) == 0 ? NULL : graph.ops[op].footprint;
        if (has_forks && op > 1 && random_below(seed, 10) == 0) {
            uint32_t earlier = random_below(seed, op - 1);
            graph.edge_count -= random_below(seed, 2);
            add_edge(earlier, op);
        }
    }
}

typedef uint64_t cells[LAST_BANK + 1][CELLS];

static uint64_t mixed(uint64_t digest, uint64_t value) {
    return (digest ^ value) * UINT64_C(0x9E3779B97F4A7C15) + 1;
}

/* Returns a digest of what it read. A barrier reads all of the program's memory. */
static uint64_t execute(uint32_t op, cells memory, bool as_planned) {
    const struct footprint *footprint = graph.ops[op].footprint;
    uint64_t digest = op;
    for (uint32_t cell = 0; footprint == NULL && cell < CELLS; cell++) {
        digest = mixed(digest, memory[OWN_BANK][cell]);
    }
    for (uint32_t i = 0; footprint != NULL && i < footprint->count; i++) {
        for (uint64_t cell = 0; cell < CELLS; cell++) {
            struct span one = {cell * CELL, (cell + 1) * CELL, CELL, {ONCE, ONCE}};
            uint64_t *value = &memory[as_planned ? bank_at(op, i) : OWN_BANK][cell];
            if (spans_overlap(&one, &footprint->span[i])) {
                digest = mixed(digest, (graph.ops[op].whole >> i & 1) != 0 ? cell : *value);
                *value = i == RESULT ? digest : *value;
            }
        }
    }
    return digest;
}

static uint32_t pick_ready_op(uint64_t *seed, const bool *is_done) {
    for (uint32_t op = random_below(seed, graph.count);; op = (op + 1) % graph.count) {
        bool is_ready = !is_done[op];
        for (uint32_t earlier = 0; is_ready && earlier < op; earlier++) {
            is_ready = is_done[earlier] || !twin_order[op][earlier];
        }
        if (is_ready) {
            return op;
        }
    }
}

TEST(in_any_order_that_the_plan_allows_each_read_gets_its_write) {
    static cells plain, planned;
    uint64_t seed = 1;
    uint32_t moved = 0;
    for (uint32_t round = 0; round < 1000; round++) {
        start_random_graph(&seed, round % 100 == 0 ? 300 : 30, false);
        moved += values_moved();
        assert_true(plan.moves.values == 0 || (plan.features & FEATURE_BRANCHES) != 0);
        uint64_t digests[MOST_OPS] = {0};
        bool is_done[MOST_OPS] = {0};
        memset(plain, 0, sizeof plain);
        memset(planned, 0xFF, sizeof planned);
        memset(planned[OWN_BANK], 0, sizeof *planned);
        for (uint32_t op = 0; op < graph.count; op++) {
            digests[op] = execute(op, plain, false);
        }
        for (uint32_t done = 0; done < graph.count; done++) {
            uint32_t op = pick_ready_op(&seed, is_done);
            assert_int_equal(execute(op, planned, true), digests[op]);
            is_done[op] = true;
        }
        assert_memory_equal(plain[OWN_BANK], planned[OWN_BANK], sizeof *plain);
    }
    assert_true(moved > 1000);
}

static bool may_touch(uint32_t op, const struct span *span) {
    const struct footprint *footprint = graph.ops[op].footprint;
    bool touches = footprint == NULL;
    for (uint32_t i = 0; !touches && i < footprint->count; i++) {
        touches = spans_overlap(&footprint->span[i], span);
    }
    return touches;
}

TEST(no_op_beside_a_moved_span_in_the_programs_graph_touches_it) {
    uint64_t seed = 2;
    uint32_t checked = 0;
    for (uint32_t round = 0; round < 3000; round++) {
        start_random_graph(&seed, 30, true);
        make_plan();
        for (uint32_t op = 0; op < graph.count; op++) {
            FOR_EACH_BIT (i, plan.ops[op].renamed) {
                for (uint32_t other = 0; other < graph.count; other++) {
                    bool is_beside =
                        other != op && !plain_order[op][other] && !plain_order[other][op];
                    assert_false(is_beside && may_touch(other, &graph.footprints[op].span[i]));
                    checked += is_beside;
                }
            }
        }
    }
    assert_true(checked > 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(experts_that_share_a_buffer_run_side_by_side),
        cmocka_unit_test(a_value_stays_if_moving_it_shortens_nothing),
        cmocka_unit_test(private_memory_is_used_again_where_that_adds_no_wait),
        cmocka_unit_test(a_limit_leaves_fewer_moves),
        cmocka_unit_test(only_a_whole_write_ends_a_value),
        cmocka_unit_test(an_update_in_place_goes_with_its_value),
        cmocka_unit_test(a_reader_that_is_inexact_or_spans_more_pins_a_value),
        cmocka_unit_test(a_barrier_finds_every_value_in_its_place),
        cmocka_unit_test(a_flag_stays),
        cmocka_unit_test(nothing_moves_that_another_branch_could_touch),
        cmocka_unit_test(in_any_order_that_the_plan_allows_each_read_gets_its_write),
        cmocka_unit_test(no_op_beside_a_moved_span_in_the_programs_graph_touches_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
