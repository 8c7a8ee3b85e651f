/* Finding the layer in the steps of a graph. */
#include "shim/observe/plan_summary.h"
#include "tests/random.h"
#include "tests/unit/unit.h"

#include <stdbool.h>

enum {
    MOST_STEPS = 8192
};

static struct record_step steps[MOST_STEPS];

static struct record_step gemm(uint32_t shape, uint32_t lane) {
    return (struct record_step){.kind = STEP_GEMM, .shape = (uint16_t)shape, .lane = (uint8_t)lane};
}

static struct record_step work(uint64_t calls) {
    return (struct record_step){.kind = STEP_WORK, .amount = calls, .lane = RECORD_HOME};
}

TEST(a_planted_layer_is_found_between_a_head_and_a_tail) {
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 2000; round++) {
        uint32_t length = 2 + random_below(&seed, RECORD_LAYER_STEPS - 1);
        uint32_t layers = 4 + random_below(&seed, 60);
        uint32_t head = random_below(&seed, 3);
        uint32_t count = head + length * layers + random_below(&seed, 3);
        for (uint32_t i = 0; i < count; i++) {
            uint32_t place = (i - head) % length;
            bool is_in_layer = i >= head && i < head + length * layers;
            steps[i] = !is_in_layer ? gemm(700, RECORD_HOME)
                       : place == 0 ? work(9)
                                    : gemm(place, random_below(&seed, RECORD_LANES));
        }
        struct layer layer = layer_find(steps, count);
        assert_int_equal(layer.length, length);
        assert_int_equal(layer.repeats, layers);
        assert_int_equal(steps[layer.first].kind, STEP_WORK);
    }
}

TEST(two_layers_are_found_though_their_outer_ends_differ) {
    for (uint32_t i = 0; i < 24; i++) {
        steps[i] = i % 2 == 0 ? work(i % 12) : gemm(i % 12, RECORD_HOME);
    }
    steps[0] = steps[23] = work(99);
    struct layer layer = layer_find(steps, 24);
    assert_true(layer.first == 2 && layer.length == 12 && layer.repeats == 2);
}

TEST(experts_side_by_side_are_not_layers) {
    for (uint32_t i = 0; i < 300; i++) {
        steps[i] = i < 100 ? work(i) : gemm(1, i % RECORD_LANES);
    }
    struct layer layer = layer_find(steps + 99, 201);
    assert_true(layer.first == 0 && layer.length == RECORD_LAYER_STEPS && layer.repeats == 1);
    assert_int_equal(layer_find(steps, 300).first, 99);
}

TEST(any_steps_give_a_layer_that_lies_within_them) {
    uint64_t seed = 2;
    for (uint32_t round = 0; round < 20000; round++) {
        uint32_t count = random_below(&seed, round % 2 == 0 ? 8 : 120);
        uint32_t variety = 1 + random_below(&seed, 3);
        for (uint32_t i = 0; i < count; i++) {
            steps[i] = (struct record_step){.kind = (uint8_t)random_below(&seed, variety),
                                            .lane = RECORD_HOME};
        }
        struct layer layer = layer_find(steps, count);
        assert_true(layer.first + layer.length <= count && layer.length <= RECORD_LAYER_STEPS);
        assert_true(layer.length > 0 || count == 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_planted_layer_is_found_between_a_head_and_a_tail),
        cmocka_unit_test(two_layers_are_found_though_their_outer_ends_differ),
        cmocka_unit_test(experts_side_by_side_are_not_layers),
        cmocka_unit_test(any_steps_give_a_layer_that_lies_within_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
