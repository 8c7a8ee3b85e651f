/* The settings in force: defaults, then the file, then the environment. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "policy/options.h"
#include "policy/settings.h"
#include "tests/policy/support.h"

static char path[64];
static char message[POLICY_MESSAGE_SIZE];

static int write_the_file(void **state) {
    (void)state;
    static const char text[] = "[pool]\nlanes = 8\nworkspace_budget = 1GiB\n[rule]\n";
    int file = memfd_create("policy", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    return write(file, text, strlen(text)) < 0;
}

static int clear(void **state) {
    (void)state;
    return clearenv();
}

static void the_defaults_reach_their_fields(void **state) {
    (void)state;
    struct policy policy;
    policy_init(&policy);
    assert_true(policy.branch_max_bytes == POLICY_BYTES_AUTO && policy.managed_bytes == 1U << 30);
    assert_true(policy.prefetch_blocks == POLICY_NUMBER_AUTO && policy.prefetch_threads == 32);
    assert_true(policy.prefetch_min_gap == 1 && policy.prefetch_kernel_ns == 2000);
    assert_true(policy.prefetch_part == POLICY_PART_AUTO &&
                policy.prefetch_kernels == POLICY_SWITCH_AUTO);
    for (size_t i = 0; i < POLICY_OPTION_COUNT; i++) {
        assert_int_equal(policy_option_is_setting(&policy_options[i]),
                         i >= POLICY_FIRST_SETTING &&
                             i < POLICY_FIRST_SETTING + POLICY_SETTING_COUNT);
    }
}

static void each_setting_has_a_variable_that_changes_it_alone(void **state) {
    struct policy defaults;
    policy_init(&defaults);
    struct policy_setting changed;
    for (size_t i = 0; policy_setting(&defaults, i, &changed); i++) {
        const struct policy_option *option = &policy_options[POLICY_FIRST_SETTING + i];
        const char *value = option->words ? option->words[1].text : "3";
        clear(state);
        setenv(changed.variable, value, 1);
        struct policy policy;
        assert_true(policy_resolve(&policy, "/dev/null", message));
        struct policy_setting setting;
        for (size_t j = 0; policy_setting(&policy, j, &setting); j++) {
            const char *expected = i == j ? value : setting.default_value;
            assert_memory_equal(setting.value, expected, strlen(expected));
            assert_int_equal(setting.source,
                             i == j ? POLICY_SOURCE_VARIABLE : POLICY_SOURCE_DEFAULT);
        }
        policy_free(&policy);
    }
}

static void a_variable_beats_the_file_and_each_origin_is_known(void **state) {
    (void)state;
    setenv("SIDESTREAM_POLICY", path, 1);
    setenv("SIDESTREAM_POOL_LANES", " '4' ", 1);
    setenv("SIDESTREAM_POOL_WORKSPACE_BUDGET", "", 1);
    setenv("SIDESTREAM_POOLS", "not a setting", 1);
    struct policy policy;
    assert_true(policy_resolve(&policy, NULL, message));
    assert_true(policy.lanes == 4 && policy.workspace_budget == 1U << 30 && policy.rule_count == 1);

    char second[sizeof path + 2];
    snprintf(second, sizeof second, "%s:3", path);
    const char *origins[] = {"SIDESTREAM_POOL_LANES", second, "default"};
    for (size_t i = 0; i < COUNT_OF(origins); i++) {
        struct policy_setting setting;
        assert_true(policy_setting(&policy, i, &setting));
        assert_string_equal(setting.origin, origins[i]);
    }
    policy_free(&policy);
}

static void a_bad_variable_is_a_bad_policy(void **state) {
    static const char *const cases[][3] = {
        {"SIDESTREAM_POOL_LANES", "17",
         "SIDESTREAM_POOL_LANES=17: expected a whole number from 1 to 16"},
        {"SIDESTREAM_PREFETCH_PART", "row\n",
         "SIDESTREAM_PREFETCH_PART=row?: 'row?' is not one of rows, slices, auto; did you mean "
         "'rows'?"},
        {"SIDESTREAM_POOL_LANE", "4",
         "SIDESTREAM_POOL_LANE=4: there is no such setting; did you mean 'SIDESTREAM_POOL_LANES'?"},
        {"SIDESTREAM_POOL_BLOCKS", "4",
         "SIDESTREAM_POOL_BLOCKS=4: there is no such setting; did you mean "
         "'SIDESTREAM_PREFETCH_BLOCKS'?"},
        {"SIDESTREAM_POOL_COLOR", "4", "SIDESTREAM_POOL_COLOR=4: there is no such setting"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        clear(state);
        setenv(cases[i][0], cases[i][1], 1);
        struct policy policy;
        assert_false(policy_resolve(&policy, path, message));
        assert_string_equal(message, cases[i][2]);
        assert_true(policy.lanes == POLICY_MAX_LANES && policy.rule_count == 0);
    }
}

static void a_setting_that_is_set_is_written_and_the_rest_are_comments(void **state) {
    (void)state;
    struct policy policy;
    policy_init(&policy);
    assert_true(policy_set(&policy, "prefetch", "max_bytes", "8 MB", message));
    assert_false(policy_set(&policy, "prefetch", "max_bytes", "8 MC", message));
    assert_false(policy_set(&policy, "prefetch", "lanes", "8", message));
    assert_string_equal(message, "[prefetch] lanes = 8: there is no such setting");
    char *text = written(&policy, POLICY_STYLE_COMMENTED);
    assert_non_null(strstr(text, "L2.\nmax_bytes = 8MiB\n"));
    assert_non_null(strstr(text, "\n; lanes = 16\n"));
    free(text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_defaults_reach_their_fields),
        cmocka_unit_test(each_setting_has_a_variable_that_changes_it_alone),
        cmocka_unit_test_setup(a_variable_beats_the_file_and_each_origin_is_known, clear),
        cmocka_unit_test(a_bad_variable_is_a_bad_policy),
        cmocka_unit_test(a_setting_that_is_set_is_written_and_the_rest_are_comments),
    };
    return cmocka_run_group_tests(tests, write_the_file, NULL);
}
