/* Reading policies: what they mean, and how each mistake is reported. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "policy/rule.h"
#include "tests/policy/support.h"

#define MIB (UINT64_C(1) << 20)

static void expect_defaults(const struct policy *policy) {
    assert_int_equal(policy->version, 1);
    assert_int_equal(policy->lanes, 16);
    assert_int_equal(policy->workspace_budget, 512 * MIB);
    assert_int_equal(policy->prefetch_max_bytes, POLICY_BYTES_AUTO);
    assert_int_equal(policy->rule_count, 0);
}

static void expect_refusal(const char *bytes, size_t length, const char *start_of_message) {
    struct policy policy;
    char message[POLICY_MESSAGE_SIZE];
    bool loaded = load_bytes(&policy, bytes, length, message);
    if (loaded || strncmp(message, start_of_message, strlen(start_of_message)) != 0) {
        fail_msg("expected \"%s\", got \"%s\"", start_of_message, message);
    }
    expect_defaults(&policy);
}

static void a_file_with_no_keys_gives_the_defaults(void **state) {
    (void)state;
    static const char *const texts[] = {"", "\n\n", "\xef\xbb\xbf", "; a\n# b",
                                        "[pool]\n[prefetch]"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct policy policy = load_valid(texts[i]);
        expect_defaults(&policy);
        policy_free(&policy);
    }
}

static void files_as_people_save_them_mean_the_same(void **state) {
    (void)state;
    static const char *const texts[] = {
        ("version = 1\n[pool]\nlanes = 8\nworkspace_budget = 32MiB\n[rule decode]\nn = 1..64\n"
         "dtype = bf16, f16\nprefetch = on\n"),
        ("\xef\xbb\xbf[pool]\r\nlanes=8\r\nworkspace_budget=32MB\r\n[rule decode]\r\nn=1..64\r\n"
         "dtype=bf16,f16\r\nprefetch=true"),
        ("[POOL]\rLanes = 8\rWORKSPACE_BUDGET = 32 mib\r[Rule decode]\rN = 1..64\r"
         "DType = BF16 FP16\rPrefetch = YES\r"),
        ("  [ pool ]\n  lanes = 08\n\t\tworkspace_budget : 32M\n  [rule\tdecode ]\n"
         "    n = 1 .. 64\n      dtype = float16, bfloat16,\n    prefetch = 1\n"),
        ("[pool]\nlanes = \"8\"\n'workspace_budget' = '32 MiB'\n[rule \"decode\"]\n"
         "n = \xe2\x80\x9c"
         "1..64\xe2\x80\x9d\ndtype = \"bf16\", \"f16\"\nprefetch = 'on'\n"),
        ("# top\n[pool] ; a\nlanes = 8; b\nworkspace_budget = 32768K# c\n[rule decode]#d\n"
         "n = 1..64 ; it's [e]\ndtype = \"bf16, f16\" ; f\n; prefetch = off\nprefetch = on;\n"),
        ("[pool]\nlanes\xc2\xa0=\xc2\xa0"
         "8\n[rule decode]\nn = 1..64\ndtype = bf16,\xc2\xa0"
         "f16\n"
         "prefetch = on\n[pool]\nworkspace_budget = 32\xc2\xa0MiB\n"),
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct policy policy = load_valid(texts[i]);
        assert_int_equal(policy.lanes, 8);
        assert_int_equal(policy.workspace_budget, 32 * MIB);
        assert_int_equal(policy.rule_count, 1);
        const struct policy_rule *rule = &policy.rules[0];
        assert_string_equal(rule->match.rule_name, "decode");
        assert_int_equal(rule->n.low, 1);
        assert_int_equal(rule->n.high, 64);
        assert_int_equal(rule->dtypes, 1U << POLICY_DTYPE_BF16 | 1U << POLICY_DTYPE_F16);
        assert_int_equal(rule->match.prefetch, POLICY_SWITCH_ON);
        policy_free(&policy);
    }
}

static void sizes_are_counted_in_powers_of_two(void **state) {
    (void)state;
    static const struct {
        const char *text;
        uint64_t bytes;
    } sizes[] = {{"0", 0},
                 {"4097", 4097},
                 {"7 B", 7},
                 {"3kB", 3072},
                 {"1.5GiB", 1536 * MIB},
                 {"0.001K", 1},
                 {"2 TiB", 2 * MIB * MIB},
                 {"Auto", POLICY_BYTES_AUTO}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        char text[64];
        snprintf(text, sizeof text, "[prefetch]\nmax_bytes = %s", sizes[i].text);
        struct policy policy = load_valid(text);
        assert_int_equal(policy.prefetch_max_bytes, sizes[i].bytes);
        policy_free(&policy);
    }
}

static void long_names_and_comments_are_read_whole(void **state) {
    (void)state;
    char text[4096];
    snprintf(text, sizeof text, "[rule %0100d]\n[rule %0100d]\nn = 4 ; %02000d n = 5\n[rule c#;]\n",
             1, 2, 0);
    struct policy policy = load_valid(text);
    assert_int_equal(policy.rule_count, 3);
    assert_int_equal(strlen(policy.rules[1].match.rule_name), 100);
    assert_int_equal(policy.rules[1].n.low, 4);
    assert_string_equal(policy.rules[2].match.rule_name, "c#;");
    policy_free(&policy);
}

static void each_mistake_names_its_line_and_cause(void **state) {
    (void)state;
    static const struct {
        const char *text, *message;
    } mistakes[] = {
        {"version = 2\n[future]\n", ":1: version = 2: this file needs a newer sidestream"},
        {"version = one\n", ":1: version = one: expected a format version"},
        {"[pool]\nversion = 1\n", ":2: 'version' belongs above the first section"},
        {"lanes = 4\n", ":1: 'lanes' belongs in a [pool] section"},
        {"[pool]\r\n\r\nlane = 4\r\n",
         ":3: 'lane' belongs in a [rule] section; did you mean 'lanes'?"},
        {"\n[pools]\n", ":2: unknown section [pools]"},
        {"[pool a]\n", ":1: unknown section [pool a]"},
        {"[rules]\n", ":1: unknown section [rules]"},
        {"[]\n", ":1: unknown section []"},
        {"[pool\n", ":1: the section header has no closing ]"},
        {"[pool] lanes = 4\n", ":1: only a comment may follow"},
        {"[pool]\nlanes 4\nlanes = 99\n", ":2: expected `key = value`"},
        {"[pool]\nlanes = 99\nlanes 4\n", ":2: lanes = 99: expected a whole number from 1 to 16"},
        {"[pool]\nlanes = 0\n", ":2: lanes = 0: expected a whole number"},
        {"[pool]\nlanes = -1\n", ":2: lanes = -1: expected a whole number"},
        {"[pool]\nlanes = 4294967297\n", ":2: lanes = 4294967297: expected a whole number"},
        {"[pool]\nlanes = \"4\n", ":2: lanes = \"4: the quote is not closed"},
        {"[pool]\nlanes =\n", ":2: lanes = : the value is missing"},
        {"[pool]\nlanes = \x1b[2J\n", ":2: lanes = ?[2J: expected"},
        {"[pool]\nlanes = 4\n[pool]\nLANES = 4\n", ":4: 'lanes' is already set, on line 2"},
        {"[pool]\nworkspace_budget = auto\n", ":2: workspace_budget = auto: expected a size"},
        {"[prefetch]\nmax_bytes = 1,5G\n", ":2: max_bytes = 1,5G: expected a size"},
        {"[prefetch]\nmax_bytes = 1.024\n", ":2: max_bytes = 1.024: expected a size"},
        {"[prefetch]\nmax_bytes = 16777216T\n", ":2: max_bytes = 16777216T: the size is too large"},
        {"[rule]\nk = 18446744073709551616\n", ":2: k = 18446744073709551616: the number is too"},
        {"[rule]\nn = 64..1\n", ":2: n = 64..1: the range ends before it starts"},
        {"[rule]\nn = 1,024\n", ":2: n = 1,024: expected a number or a range"},
        {"[rule]\nn = ..\n", ":2: n = ..: expected a number or a range"},
        {"[rule]\nn = 1\nn = 2\n", ":3: 'n' is already set, on line 2"},
        {"[rule]\ndtype = f16, f17\n", ":2: dtype = f16, f17: 'f17' is not one of f16, bf16, f32,"},
        {"[rule]\ndtype = f16; bf16\n", ":2: dtype: put commas between the items"},
        {"[rule]\ndtype = f16,\n  bf16\n", ":3: expected `key = value`"},
        {"[rule]\nmode = ,\n", ":2: mode = ,: the list is empty"},
        {"[rule]\naction = on\n", ":2: action = on: 'on' is not one of auto, reroute, inline"},
        {"[rule]\nweight_bytes = 1..8MiB\n", ":2: weight_bytes = 1..8MiB: give both ends a unit"},
        {"[rule]\nweight_bytes = 2M..1M\n", ":2: weight_bytes = 2M..1M: the range ends before"},
        {"[rule]\ndevice = 32\n", ":2: device = 32: expected numbers from 0 to 31"},
        {"[rule]\ndevice = cuda:0\n", ":2: device = cuda:0: expected numbers from 0 to 31"},
        {"[rule]\ndevice = 0;1\n", ":2: device: put commas between the items"},
        {"[rule]\nlane = q k\n", ":2: lane = q k: expected a name of up to 31"},
        {"[rule]\npriority = low\n", ":2: priority = low: 'low' is not one of normal, high"},
        {"[rule]\nprogram = /bin/a\n", ":2: program = /bin/a: name the program without its folder"},
        {"[rule]\nprogram = python serve.py\n",
         ":2: program = python serve.py: put commas between"},
        {"[rule]\nprogram = python?\n", ":2: program = python?: put commas between"},
        {"[rule \xc2\x9b]\n", ":1: the rule's name has a control character"},
        {"[rule a]\n[rule A]\n", ":2: there is already a rule 'a', on line 1"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        expect_refusal(mistakes[i].text, strlen(mistakes[i].text), mistakes[i].message);
    }
}

static void a_wrong_word_is_answered_with_the_nearest(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"[pol]", "pool"},
        {"[Rules decode]", "rule"},
        {"[rule.decode]", "rule"},
        {"[decode]", NULL},
        {"[pool]\nworkspace-budget = 1", "workspace_budget"},
        {"[pool]\nbudget = 1", "workspace_budget"},
        {"[prefetch]\nmaxbytes = 1", "max_bytes"},
        {"[rule]\nACTOIN = auto", "action"},
        {"[rule]\ntype = f16", "dtype"},
        {"[rule]\nbatch_size = 1", "batch"},
        {"[rule]\ncolour = 1", NULL},
        {"[rule]\naction = rerote", "reroute"},
        {"[rule]\ndtype = f16, bflaot16", "bfloat16"},
        {"[rule]\nmode = graphs", "graph"},
        {"[rule]\nmode = training", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct policy policy;
        char message[POLICY_MESSAGE_SIZE];
        assert_false(load_bytes(&policy, cases[i][0], strlen(cases[i][0]), message));
        char expected[64] = "";
        if (cases[i][1]) {
            snprintf(expected, sizeof expected, "did you mean '%s'?", cases[i][1]);
        }
        const char *hint = strstr(message, "did you mean");
        assert_string_equal(hint ? hint : "", expected);
    }
}

static void files_that_are_not_text_are_refused(void **state) {
    (void)state;
    static const char with_nul[] = "[pool]\nlanes = 1\0"
                                   "6\n";
    expect_refusal(with_nul, sizeof with_nul - 1, ":2: a NUL byte");
    expect_refusal("\xff\xfe[\0p\0", 6, ":1: the file is UTF-16");
    expect_refusal("\0[\0p", 4, ":1: the file is UTF-16");
}

static void an_overlong_line_is_refused(void **state) {
    (void)state;
    char text[512];
    snprintf(text, sizeof text, "[pool]\nlanes = %0182d\n", 4);
    struct policy policy = load_valid(text);
    assert_int_equal(policy.lanes, 4);
    policy_free(&policy);
    snprintf(text, sizeof text, "[pool]\nlanes = %0183d\n", 4);
    expect_refusal(text, strlen(text), ":2: the line is longer than 190 bytes");
    snprintf(text, sizeof text, "[rule %0300d]\n", 4);
    expect_refusal(text, strlen(text), ":1: the section header is longer than 190 bytes");
}

static void the_limits_are_exact(void **state) {
    (void)state;
    static char text[POLICY_MAX_FILE_BYTES + 2];
    char *end = text;
    for (int i = 0; i < POLICY_MAX_RULES; i++) {
        end += sprintf(end, "[rule r%d]\n", i);
    }
    memset(end, ' ', (size_t)(text + POLICY_MAX_FILE_BYTES - end));
    struct policy policy = load_valid(text);
    assert_int_equal(policy.rule_count, POLICY_MAX_RULES);
    policy_free(&policy);

    text[POLICY_MAX_FILE_BYTES] = ' ';
    expect_refusal(text, strlen(text), ":4097: the file is larger than 1 MiB");
    sprintf(end, "[rule]\n");
    expect_refusal(text, strlen(text), ":4097: more than 4096 rules");
}

static void an_unreadable_file_is_refused_with_errno_untouched(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"/no/such.ini", "/no/such.ini:0: cannot read the policy: No such file or directory"},
        {"/", "/:0: cannot read the policy: it is a directory"},
        {"/dev/zero", "/dev/zero:0: cannot read the policy: it is not a regular file"},
    };
    struct policy policy;
    char message[POLICY_MESSAGE_SIZE];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        errno = EDOM;
        assert_false(policy_load(&policy, cases[i][0], message));
        assert_int_equal(errno, EDOM);
        assert_string_equal(message, cases[i][1]);
    }
    char long_path[2048];
    snprintf(long_path, sizeof long_path, "/%02000d", 0);
    assert_false(policy_load(&policy, long_path, message));
    assert_non_null(strstr(message, ":0: cannot read the policy: "));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_with_no_keys_gives_the_defaults),
        cmocka_unit_test(files_as_people_save_them_mean_the_same),
        cmocka_unit_test(sizes_are_counted_in_powers_of_two),
        cmocka_unit_test(long_names_and_comments_are_read_whole),
        cmocka_unit_test(each_mistake_names_its_line_and_cause),
        cmocka_unit_test(files_that_are_not_text_are_refused),
        cmocka_unit_test(an_overlong_line_is_refused),
        cmocka_unit_test(the_limits_are_exact),
        cmocka_unit_test(an_unreadable_file_is_refused_with_errno_untouched),
        cmocka_unit_test(a_wrong_word_is_answered_with_the_nearest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
