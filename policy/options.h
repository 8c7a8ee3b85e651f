/* The one table of policy keys, which drives the parser and the listing. */
#ifndef SIDESTREAM_POLICY_OPTIONS_H
#define SIDESTREAM_POLICY_OPTIONS_H

#include <stddef.h>
#include <stdint.h>

enum policy_section {
    POLICY_SECTION_TOP, /* the lines above the first section */
    POLICY_SECTION_POOL,
    POLICY_SECTION_PREFETCH,
    POLICY_SECTION_RULE,
    POLICY_SECTION_COUNT,
};

/* How a value is written, and the type of its field. */
enum policy_kind {
    POLICY_KIND_VERSION,      /* uint32_t */
    POLICY_KIND_COUNT,        /* uint32_t, from 1 to the option's maximum */
    POLICY_KIND_SIZE,         /* uint64_t */
    POLICY_KIND_SIZE_OR_AUTO, /* uint64_t */
    POLICY_KIND_RANGE,        /* struct policy_range */
    POLICY_KIND_WORD,         /* uint32_t, the value of one word */
    POLICY_KIND_WORD_SET,     /* uint32_t, a bit for the value of each word */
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
};

enum {
    POLICY_OPTION_COUNT = 11
};

extern const struct policy_option policy_options[];
extern const char *const policy_section_names[POLICY_SECTION_COUNT];

#endif
