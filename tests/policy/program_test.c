/* Which rules are for which program. */
#include <stdio.h>
#include <string.h>

#include "policy/program.h"
#include "tests/policy/support.h"

/* A bar separates the words. */
static struct policy_program program_of(const char *words) {
    char line[256];
    size_t length = (size_t)snprintf(line, sizeof line, "%s|", words);
    for (size_t i = 0; i < length; i++) {
        line[i] = (char)(line[i] == '|' ? '\0' : line[i]);
    }
    struct policy_program program;
    policy_program_parse(&program, line, length);
    return program;
}

static void python_is_known_by_its_script_or_module(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"/opt/bin/llama-server|model.py", "llama-server", ""},
        {"python|serve.py|-m|x", "python", "serve.py"},
        {"/v/bin/python3.11|/v/bin/vllm|serve", "python3.11", "vllm"},
        {"python|-u|-X|faulthandler|-Wignore|app/serve.py", "python", "serve.py"},
        {"python|--check-hash-based-pycs|never|--|-odd.py", "python", "-odd.py"},
        {"python|-m|sglang.launch_server|a.py", "python", "sglang.launch_server"},
        {"python|-umpackage", "python", "package"},
        {"python|app/", "python", "app"},
        {"python|-c|import a|b.py", "python", ""},
        {"python|-|b.py", "python", ""},
        {"python|-m", "python", ""},
        {"", "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct policy_program program = program_of(cases[i][0]);
        assert_string_equal(program.command, cases[i][1]);
        assert_string_equal(program.script, cases[i][2]);
        assert_false(program.is_worker);
    }
}

static uint32_t first_line_kept(const char *patterns, const char *words) {
    char text[128];
    snprintf(text, sizeof text, "[rule]\nprogram = %s\nlane = a\n[rule]\n", patterns);
    struct policy policy = load_valid(text);
    assert_true(policy_tests_program(&policy));
    struct policy_program program = program_of(words);
    policy_narrow_to(&policy, &program);
    uint32_t line = policy_match(&policy, &(struct policy_gemm){0}).rule_line;
    policy_free(&policy);
    return line;
}

static void a_rule_for_another_program_is_dropped(void **state) {
    (void)state;
    static const char *const hits[] = {"serve.py",      "serve", "SERVE",   "python3",
                                       "a, python*, b", "*",     "s*v*.py", "*e*e"};
    static const char *const misses[] = {"python", "erve", "serve.p", "a, b", "s*x", "*e*e*e"};
    for (size_t i = 0; i < COUNT_OF(hits); i++) {
        assert_int_equal(first_line_kept(hits[i], "python3|Serve.py"), 1);
    }
    for (size_t i = 0; i < COUNT_OF(misses); i++) {
        assert_int_equal(first_line_kept(misses[i], "python3|Serve.py"), 4);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(python_is_known_by_its_script_or_module),
        cmocka_unit_test(a_rule_for_another_program_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
