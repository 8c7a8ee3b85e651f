/* Feeds the reader damaged and made-up files. `policy_fuzz_test SEED ROUNDS` runs it for longer. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "policy/options.h"
#include "policy/program.h"
#include "policy/settings.h"
#include "policy/warnings.h"
#include "tests/policy/support.h"
#include "tests/random.h"

enum {
    MOST_BYTES = 2048
};

static uint64_t seed = 1;
static long rounds = 20000;

struct text {
    char bytes[MOST_BYTES];
    size_t length;
};

static const char sample[] =
    "version = 1\n[pool]\nlanes = '8' ; c\nbranch_max_bytes = auto\n[prefetch]\nmax_bytes = 1.5M\n"
    "[rule \"a\"]\nprogram = serve*, a.py\nn = 1..64\ndtype = bf16, f16\ndevice = 0, 4..7\n"
    "action = reroute\nlane = Q\n[rule]\nweight_bytes = 1K..2 MiB\nprefetch_bytes = 1M\n[rule b]\n";

static const char *const scraps[] = {
    "[",
    "]",
    "=",
    ":",
    ";",
    "#",
    "\"",
    "'",
    ",",
    ".",
    "..",
    " ",
    "\t",
    "\r",
    "\n",
    "*",
    "0",
    "9",
    "%s%n",
    "\x1b",
    "\xff",
    "\xc2\xa0",
    "\xc2\x9b",
    "\xef\xbb\xbf",
    "\xe2\x80\x9c",
    "\xe2\x80\x9d",
    "\n[rule]\n",
    "\n[pool]\n",
    "TiB",
    "auto",
    "4294967296",
    "9223372036854775807",
    "18446744073709551615",
    "a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v,w,x,y,z,0,1,2,3,4,5,6,7"};

static size_t below(size_t bound) {
    return random_below(&seed, (uint32_t)bound);
}

static void insert(struct text *text, size_t at, const char *bytes, size_t length) {
    if (text->length + length <= MOST_BYTES) {
        memmove(text->bytes + at + length, text->bytes + at, text->length - at);
        memcpy(text->bytes + at, bytes, length);
        text->length += length;
    }
}

/* At the start of a line: a key from the table, with a value that it may well take. */
static void insert_setting(struct text *text, size_t at) {
    const struct policy_option *option = &policy_options[below(POLICY_OPTION_COUNT)];
    const char *value =
        option->words ? option->words[below(2)].text : scraps[below(COUNT_OF(scraps))];
    char line[256];
    int length = snprintf(line, sizeof line, "%s = %s\n", option->key, value);
    while (at > 0 && text->bytes[at - 1] != '\n') {
        at--;
    }
    insert(text, at, line, (size_t)length);
}

static void damage(struct text *text) {
    size_t at = below(text->length + 1);
    size_t run = below(text->length - at + 1) % 24;
    const char *scrap = scraps[below(COUNT_OF(scraps))];
    char copy[24];
    switch (below(6)) {
    case 0:
        insert(text, at, &(char){(char)below(256)}, 1);
        break;
    case 1:
        memmove(text->bytes + at, text->bytes + at + run, text->length - at - run);
        text->length -= run;
        break;
    case 2:
        memcpy(copy, text->bytes + at, run);
        insert(text, below(text->length + 1), copy, run);
        break;
    case 3:
        insert_setting(text, at);
        break;
    case 4:
        text->length = below(4) == 0 ? at : text->length;
        break;
    default:
        insert(text, at, scrap, strlen(scrap));
    }
}

static void expect_printable(void *context, uint32_t line, const char *text) {
    (void)context;
    assert_in_range(line, 1, MOST_BYTES);
    assert_null(strpbrk(text, "\x1b\r\n\b\x7f"));
    assert_null(strstr(text, "\xc2\x9b"));
}

/* What is written of it must load, and be written the same again. */
static void expect_sound(struct policy *policy) {
    assert_in_range(policy->lanes, 1, POLICY_MAX_LANES);
    policy_find_warnings(policy, expect_printable, NULL);
    char *first = written(policy, below(2) ? POLICY_STYLE_PLAIN : POLICY_STYLE_COMMENTED);
    char *plain = written(policy, POLICY_STYLE_PLAIN);
    struct policy again = load_valid(first);
    char *second = written(&again, POLICY_STYLE_PLAIN);
    assert_string_equal(plain, second);
    policy_free(&again);
    free(first);
    free(plain);
    free(second);
}

static bool try(const struct text *text) {
    /* A block of its own, so that a sanitizer sees any read beyond the text. */
    char *exact = malloc(text->length + (text->length == 0));
    assert_non_null(exact);
    memcpy(exact, text->bytes, text->length);

    struct policy policy;
    char message[POLICY_MESSAGE_SIZE];
    bool loaded = policy_load_text(&policy, "f", exact, text->length, message);
    if (loaded) {
        expect_sound(&policy);
        struct policy_program program;
        policy_program_parse(&program, exact, text->length);
        policy_narrow_to(&policy, &program);
        policy_free(&policy);
    } else {
        assert_int_equal(policy.rule_count, 0);
        expect_printable(NULL, (uint32_t)strtoul(message + strlen("f:"), NULL, 10), message);
    }
    free(exact);
    return loaded;
}

static void any_file_loads_soundly_or_names_a_line(void **state) {
    (void)state;
    struct text parent = {.length = 0};
    long loads = 0;
    for (long round = 0; round < rounds; round++) {
        if (round % 200 == 0) {
            parent.length = 0;
            insert(&parent, 0, sample, strlen(sample));
        }
        struct text child = parent;
        for (size_t i = 1 + below(3); i > 0; i--) {
            damage(&child);
        }
        /* Files that load breed, so that the damage gathers where the reader lets it by. */
        if (try(&child)) {
            parent = child.length > strlen(sample) / 2 ? child : parent;
            loads++;
        }
    }
    assert_in_range(loads, rounds / 10, rounds / 10 * 9);
}

int main(int argc, char **argv) {
    seed = argc > 1 ? strtoull(argv[1], NULL, 10) : seed;
    rounds = argc > 2 ? strtol(argv[2], NULL, 10) : rounds;
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_file_loads_soundly_or_names_a_line)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
