/* The one table of policy keys, which drives the parser, the defaults, the listing and the
 * reference page. */
#ifndef SIDESTREAM_POLICY_OPTIONS_H
#define SIDESTREAM_POLICY_OPTIONS_H

#include "policy/policy.h"
#include "policy/text.h"

#define POLICY_VARIABLE_PREFIX "SIDESTREAM_"

enum policy_section {
    POLICY_SECTION_TOP, /* the lines above the first section */
    POLICY_SECTION_POOL,
    POLICY_SECTION_PREFETCH,
    POLICY_SECTION_GRAPH,
    POLICY_SECTION_RULE,
    POLICY_SECTION_COUNT,
};

/* How a value is written, and the type of its field. */
enum policy_kind {
    POLICY_KIND_VERSION,       /* uint32_t */
    POLICY_KIND_COUNT,         /* uint32_t, from 1 to the option's maximum */
    POLICY_KIND_COUNT_OR_AUTO, /* the same, or POLICY_NUMBER_AUTO */
    POLICY_KIND_SHARE_OR_AUTO, /* the same from 0 */
    POLICY_KIND_SIZE,          /* uint64_t */
    POLICY_KIND_SIZE_OR_AUTO,  /* uint64_t */
    POLICY_KIND_RANGE,         /* struct policy_range */
    POLICY_KIND_SIZE_RANGE,    /* struct policy_range */
    POLICY_KIND_WORD,          /* an enum, the value of one word */
    POLICY_KIND_WORD_SET,      /* uint64_t, a bit for the value of each word */
    POLICY_KIND_NUMBER_SET,    /* uint64_t, a bit for each number from 0 to the option's maximum */
    POLICY_KIND_NAME,          /* const char *, owned, or NULL */
    POLICY_KIND_PATTERNS,      /* const char *, owned, or NULL */
};

/* A list of words ends with a NULL text. Other spellings follow the usual one directly. */
struct policy_word {
    const char *text;
    uint32_t value;
};

struct policy_option {
    enum policy_section section;
    enum policy_kind kind;
    const char *key;
    size_t offset; /* into struct policy_rule for a rule's key, else into struct policy */
    const struct policy_word *words;
    uint32_t maximum;
    bool is_test;           /* a rule's test, which passes if it is left out */
    bool is_always_written; /* in a rule, even with its default */
    const char *default_value;
    const char *help;
};

enum {
    POLICY_FIRST_SETTING = 1, /* the keys that are no rule's start here in the table */
    POLICY_OPTION_COUNT = POLICY_FIRST_SETTING + POLICY_SETTING_COUNT + 16,
};

extern const struct policy_option policy_options[];
extern const char *const policy_section_names[POLICY_SECTION_COUNT];

static inline bool policy_option_is_setting(const struct policy_option *option) {
    return option->section > POLICY_SECTION_TOP && option->section < POLICY_SECTION_RULE;
}

/* The environment variable that overrides a setting. Empty for any other key. */
struct phrase policy_option_variable(const struct policy_option *option);

#endif
