/* Matching GEMMs against rules. */
#include <stdio.h>

#include "tests/policy/support.h"

static const struct policy_gemm gemm = {.m = 4096,
                                        .n = 8,
                                        .k = 1024,
                                        .batch = 3,
                                        .weight_bytes = 8 << 20,
                                        .entry = POLICY_ENTRY_LT,
                                        .transposes = POLICY_TRANSPOSES_TN,
                                        .device = 2,
                                        .dtype = POLICY_DTYPE_BF16,
                                        .mode = POLICY_MODE_GRAPH};

static bool matches(const char *condition, const struct policy_gemm *subject) {
    char text[128];
    snprintf(text, sizeof text, "[rule]\naction = reroute\n%s\n", condition);
    struct policy policy = load_valid(text);
    bool matched = policy_match(&policy, subject).action == POLICY_ACTION_REROUTE;
    policy_free(&policy);
    return matched;
}

static void each_key_tests_its_own_field(void **state) {
    (void)state;
    static const char *const hits[] = {"",
                                       "m = 4096",
                                       "n = 8",
                                       "k = 1024",
                                       "n = 8..",
                                       "n = ..8",
                                       "n = 1..8",
                                       "dtype = f16, bf16",
                                       "mode = graph",
                                       "mode = eager, graph",
                                       "batch = 3",
                                       "weight_bytes = 8MB",
                                       "weight_bytes = 7.5M..8M",
                                       "entry = cublasLtMatmul",
                                       "transposes = nn, TN",
                                       "device = 0, 2",
                                       "device = 1.."};
    static const char *const misses[] = {"m = 8",
                                         "n = 1024",
                                         "k = 4096",
                                         "n = 9..",
                                         "n = ..7",
                                         "dtype = f16, f32",
                                         "mode = eager",
                                         "n = 8\nk = 8",
                                         "batch = 4..",
                                         "weight_bytes = ..8191K",
                                         "entry = gemm, gemm_ex",
                                         "transposes = nt",
                                         "device = ..1, 3"};
    for (size_t i = 0; i < COUNT_OF(hits); i++) {
        assert_true(matches(hits[i], &gemm));
    }
    for (size_t i = 0; i < COUNT_OF(misses); i++) {
        assert_false(matches(misses[i], &gemm));
    }
}

static void an_unnamed_dtype_matches_only_a_rule_with_no_dtype(void **state) {
    (void)state;
    struct policy_gemm other = gemm;
    other.dtype = POLICY_DTYPE_OTHER;
    assert_true(matches("n = 8", &other));
    assert_false(matches("dtype = f16, bf16, f32, f64, fp8, int8", &other));
}

static void an_unknown_device_matches_only_a_rule_with_no_device(void **state) {
    (void)state;
    struct policy_gemm other = gemm;
    for (other.device = -1; other.device < 100; other.device += 33) {
        assert_true(matches("n = 8", &other));
        assert_false(matches("device = 0..", &other));
    }
}

static void a_verdict_names_its_rule_and_has_all_that_it_sets(void **state) {
    (void)state;
    struct policy policy =
        load_valid("\n[rule Q]\nn = 8\nlane = Q.1\npriority = high\nprefetch_bytes = 2K\n"
                   "[rule]\nn = 9\nlane = auto\n");
    assert_false(policy.tests_device);
    struct policy_gemm other = gemm;
    struct rule_match match = policy_match(&policy, &other);
    assert_string_equal(match.rule_name, "Q");
    assert_string_equal(match.lane, "q.1");
    assert_true(match.rule_line == 2 && match.priority == POLICY_PRIORITY_HIGH &&
                match.prefetch_bytes == 2048);
    for (other.n = 9; other.n <= 10; other.n++) {
        match = policy_match(&policy, &other);
        assert_int_equal(match.rule_line, other.n == 9 ? 7 : 0);
        assert_int_equal(match.rule_name == NULL, other.n == 10);
        assert_true(!match.lane && match.priority == POLICY_PRIORITY_NORMAL &&
                    match.prefetch_bytes == POLICY_BYTES_AUTO);
    }
    policy_free(&policy);
}

static void expect_verdict(const char *text, enum policy_action action,
                           enum policy_switch prefetch) {
    struct policy policy = load_valid(text);
    struct rule_match match = policy_match(&policy, &gemm);
    assert_int_equal(match.action, action);
    assert_int_equal(match.prefetch, prefetch);
    policy_free(&policy);
}

static void the_first_match_gives_the_whole_verdict(void **state) {
    (void)state;
    expect_verdict("[rule]\nn = 9\naction = inline\n", POLICY_ACTION_AUTO, POLICY_SWITCH_AUTO);
    expect_verdict("[rule]\nn = 9\naction = inline\n[rule]\nprefetch = off\n", POLICY_ACTION_AUTO,
                   POLICY_SWITCH_OFF);
    expect_verdict("[rule]\naction = inline\n[rule]\nprefetch = on\n", POLICY_ACTION_INLINE,
                   POLICY_SWITCH_AUTO);
    expect_verdict("[rule empty]\n[rule]\naction = reroute\n", POLICY_ACTION_AUTO,
                   POLICY_SWITCH_AUTO);
}

static void a_rule_with_a_device_is_known(void **state) {
    (void)state;
    struct policy policy = load_valid("[rule]\nmode = graph\n[rule]\ndevice = 0\n");
    assert_true(policy.tests_device);
    policy_free(&policy);
}

static void an_eager_gemm_moves_only_under_a_rule_that_asks(void **state) {
    (void)state;
    static const struct {
        const char *text;
        bool moves;
    } cases[] = {
        {"", false},
        {"[rule]\naction = auto\n", false},
        {"[rule]\nprefetch = on\n", false},
        {"[rule]\nmode = graph\naction = reroute\n", false},
        {"[rule]\nmode = eager\naction = inline\n", false},
        {"[rule]\naction = reroute\n", true},
        {"[rule]\nmode = eager\n", true},
        {"[rule]\nmode = graph, eager\naction = auto\n", true},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct policy policy = load_valid(cases[i].text);
        struct rule_match match =
            policy_match(&policy, &(struct policy_gemm){.mode = POLICY_MODE_EAGER});
        assert_int_equal(match.moves_eager_gemms, cases[i].moves);
        assert_int_equal(policy_moves_eager_gemms(&policy, match.action), cases[i].moves);
        policy_free(&policy);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_key_tests_its_own_field),
        cmocka_unit_test(an_unnamed_dtype_matches_only_a_rule_with_no_dtype),
        cmocka_unit_test(an_unknown_device_matches_only_a_rule_with_no_device),
        cmocka_unit_test(a_verdict_names_its_rule_and_has_all_that_it_sets),
        cmocka_unit_test(the_first_match_gives_the_whole_verdict),
        cmocka_unit_test(a_rule_with_a_device_is_known),
        cmocka_unit_test(an_eager_gemm_moves_only_under_a_rule_that_asks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
