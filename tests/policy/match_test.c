/* Matching GEMMs against rules. */
#include <stdio.h>

#include "tests/policy/support.h"

static const struct policy_gemm gemm = {
    .m = 4096, .n = 8, .k = 1024, .dtype = POLICY_DTYPE_BF16, .mode = POLICY_MODE_GRAPH};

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
    static const char *const hits[] = {
        "",         "m = 4096",          "n = 8",        "k = 1024",           "n = 8..", "n = ..8",
        "n = 1..8", "dtype = f16, bf16", "mode = graph", "mode = eager, graph"};
    static const char *const misses[] = {"m = 8",        "n = 1024",    "k = 4096",
                                         "n = 9..",      "n = ..7",     "dtype = f16, f32",
                                         "mode = eager", "n = 8\nk = 8"};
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

static void expect_verdict(const char *text, enum policy_action action,
                           enum policy_prefetch prefetch) {
    struct policy policy = load_valid(text);
    struct policy_verdict verdict = policy_match(&policy, &gemm);
    assert_int_equal(verdict.action, action);
    assert_int_equal(verdict.prefetch, prefetch);
    policy_free(&policy);
}

static void the_first_match_gives_the_whole_verdict(void **state) {
    (void)state;
    expect_verdict("[rule]\nn = 9\naction = inline\n", POLICY_ACTION_AUTO, POLICY_PREFETCH_AUTO);
    expect_verdict("[rule]\nn = 9\naction = inline\n[rule]\nprefetch = off\n", POLICY_ACTION_AUTO,
                   POLICY_PREFETCH_OFF);
    expect_verdict("[rule]\naction = inline\n[rule]\nprefetch = on\n", POLICY_ACTION_INLINE,
                   POLICY_PREFETCH_AUTO);
    expect_verdict("[rule empty]\n[rule]\naction = reroute\n", POLICY_ACTION_AUTO,
                   POLICY_PREFETCH_AUTO);
}

static void forcing_is_known_for_each_mode(void **state) {
    (void)state;
    struct policy policy =
        load_valid("[rule]\nmode = graph\naction = reroute\n[rule]\nprefetch = on");
    assert_true(policy_forces_reroute(&policy, POLICY_MODE_GRAPH));
    assert_false(policy_forces_reroute(&policy, POLICY_MODE_EAGER));
    policy_free(&policy);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_key_tests_its_own_field),
        cmocka_unit_test(an_unnamed_dtype_matches_only_a_rule_with_no_dtype),
        cmocka_unit_test(the_first_match_gives_the_whole_verdict),
        cmocka_unit_test(forcing_is_known_for_each_mode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
