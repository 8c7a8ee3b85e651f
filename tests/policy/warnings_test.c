/* Warnings of rules that can have no effect. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "policy/text.h"
#include "policy/warnings.h"
#include "tests/policy/support.h"
#include "tests/random.h"

static void keep_last(void *phrase, uint32_t line, const char *text) {
    *(struct phrase *)phrase = (struct phrase){""};
    phrase_append(phrase, "%u: %s", line, text);
}

static struct phrase last_warning(const char *text) {
    struct policy policy = load_valid(text);
    struct phrase warning = {""};
    policy_find_warnings(&policy, keep_last, &warning);
    policy_free(&policy);
    return warning;
}

static void each_warning_names_its_rule_and_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"[rule all]\n[rule b]\nn = 1\n",
         "2: [rule b] can never match: [rule all], on line 1, takes all its GEMMs first"},
        {"[rule]\nmode = eager\n[rule]\nmode = graph\n[rule c]\n",
         "5: [rule c] can never match: rules from line 1 to line 3 take"},
        {"[rule]\nn = 1..64\n[rule]\nn = 65..\n[rule]\n", "5: [rule] can never match"},
        {"[rule]\nprogram = py*, a\n[rule]\nprogram = A, python*\n", "3: [rule] can never match"},
        {"[rule]\nn = 0\n", "1: [rule] can never match: a GEMM with a size of 0"},
        {"[rule]\nentry = gemv\nn = 2..\n", "1: [rule] can never match: a gemv has n = 1"},
        {"[rule]\nentry = gemv\ntransposes = nt\n",
         "1: [rule] can never match: a gemv is nn or tn"},
        {"[rule]\nentry = gemm, gemm_ex\nbatch = 8\n", "1: [rule] can never match: that entry"},
        {"[rule]\nm = 1024\nk = 1024\ndtype = f16\nweight_bytes = ..2047K\n",
         "1: [rule] can never match: no GEMM with such"},
        {"[rule]\nm = 1024\nn = ..8\nk = 1024\ndtype = f16\nweight_bytes = 2049K..\n",
         "1: [rule] can never match: no GEMM with such"},
        {"[rule]\naction = inline\nlane = a\n", "1: [rule] has action = inline, so its lane"},
        {"[rule]\naction = inline\npriority = high\n", "1: [rule] has action = inline, so its pri"},
        {"[rule]\nprefetch = off\nprefetch_bytes = 1M\n", "1: [rule] has prefetch = off, so its"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct phrase warning = last_warning(cases[i][0]);
        warning.text[strlen(cases[i][1])] = '\0';
        assert_string_equal(warning.text, cases[i][1]);
    }
}

static void a_rule_with_anything_left_gets_none(void **state) {
    (void)state;
    static const char *const texts[] = {
        "[rule]\nn = 1..64\n[rule]\nn = 66..\n[rule]\n",
        "[rule]\ndtype = f16, bf16, f32, f64, fp8, int8\n[rule]\n",
        "[rule]\nprogram = a\n[rule]\n",
        "[rule]\nprogram = python*\n[rule]\nprogram = py*\n",
        "[rule]\nprogram = a\n[rule]\nprogram = a, b\n",
        "[rule]\nentry = gemv, lt\nn = 2\nbatch = 2\n",
        "[rule]\nm = 1024\nn = 8\nk = 1024\ndtype = f16\nweight_bytes = 2M\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_string_equal(last_warning(texts[i]).text, "");
    }
}

enum {
    RULES = 8,
    LINES_OF_A_RULE = 5,
    SIZES = 4, /* no rule's range has an end at the last, which so stands for all larger sizes */
};

static void note_rule(void *rules, uint32_t line, const char *text) {
    (void)text;
    *(uint32_t *)rules |= 1U << line / LINES_OF_A_RULE;
}

static int write_range(char *text, const char *key, uint64_t *seed) {
    uint32_t low = 1 + random_below(seed, 2);
    uint32_t high = low + random_below(seed, SIZES - low + 1);
    return high == SIZES ? sprintf(text, "%s = %u..\n", key, low)
                         : sprintf(text, "%s = %u..%u\n", key, low, high);
}

static uint32_t rules_that_match_something(const struct policy *policy) {
    uint32_t rules = 0;
    for (uint32_t i = 0; i < SIZES * SIZES * 2 * 3; i++) {
        struct policy_gemm gemm = {.m = 1 + i % SIZES,
                                   .n = 1,
                                   .k = 1 + i / SIZES % SIZES,
                                   .batch = 1,
                                   .mode = (enum policy_mode)(i / SIZES / SIZES % 2),
                                   .device = (int32_t)(i / SIZES / SIZES / 2)};
        uint32_t line = policy_match(policy, &gemm).rule_line;
        rules |= line != 0 ? 1U << line / LINES_OF_A_RULE : 0;
    }
    return rules;
}

static void the_rules_warned_of_are_those_that_no_gemm_reaches(void **state) {
    (void)state;
    static const char *const modes[] = {"", "mode = eager", "mode = graph"};
    static const char *const devices[] = {"", "", "device = 0", "device = 0, 1"};
    uint64_t seed = 1;
    int dead = 0;
    for (int round = 0; round < 1000; round++) {
        char text[1024];
        char *end = text;
        for (int rule = 0; rule < RULES; rule++) {
            end += sprintf(end, "[rule]\n%s\n", modes[random_below(&seed, COUNT_OF(modes))]);
            end += sprintf(end, "%s\n", devices[random_below(&seed, COUNT_OF(devices))]);
            end += write_range(end, "m", &seed);
            end += write_range(end, "k", &seed);
        }
        struct policy policy = load_valid(text);
        uint32_t warned = 0;
        policy_find_warnings(&policy, note_rule, &warned);
        assert_int_equal(warned ^ rules_that_match_something(&policy), (1U << RULES) - 1);
        dead += __builtin_popcount(warned);
        policy_free(&policy);
    }
    assert_in_range(dead, 500, 7000);
}

static void the_most_rules_are_all_compared(void **state) {
    (void)state;
    static char text[POLICY_MAX_FILE_BYTES];
    char *end = text;
    for (int i = 1; i < POLICY_MAX_RULES; i++) {
        end += sprintf(end, "[rule]\nm = %d\n", i);
    }
    sprintf(end, "[rule]\nm = 7..4000\n");
    assert_non_null(strstr(last_warning(text).text, "rules from line 13 to line 7999 take all"));
}

/* Slabs along each of four sizes leave a last rule millions of pieces. */
static void a_search_without_end_is_cut_short_and_says_so(void **state) {
    (void)state;
    static char text[POLICY_MAX_FILE_BYTES];
    static const char *const keys[] = {"m", "n", "k", "batch"};
    char *end = text;
    for (int i = 0; i < 400; i++) {
        end += sprintf(end, "[rule]\n%s = %d\n", keys[i % 4], 2 + i / 4 * 2);
    }
    sprintf(end, "[rule]\n[rule last]\n");
    assert_non_null(strstr(last_warning(text).text, "[rule last] and those after it were not"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_warning_names_its_rule_and_cause),
        cmocka_unit_test(a_rule_with_anything_left_gets_none),
        cmocka_unit_test(the_rules_warned_of_are_those_that_no_gemm_reaches),
        cmocka_unit_test(the_most_rules_are_all_compared),
        cmocka_unit_test(a_search_without_end_is_cut_short_and_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
