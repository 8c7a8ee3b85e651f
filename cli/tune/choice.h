/* What the search may change in a policy, and the policy that a set of choices makes. */
#ifndef SIDESTREAM_CLI_TUNE_CHOICE_H
#define SIDESTREAM_CLI_TUNE_CHOICE_H

#include "policy/settings.h"

enum {
    KNOB_COUNT = 21,
    MOST_VALUES = 5,
};

/* A short budget gets as far as the coarse values alone. */
enum grain {
    GRAIN_COARSE,
    GRAIN_FINE,
    GRAIN_COUNT,
};

struct knob {
    const char *section; /* "rule" is the rule for all GEMMs that no other matches */
    const char *key;
    const char *values[GRAIN_COUNT][MOST_VALUES + 1]; /* each list is ended by NULL */
};

/* Those that are likely to matter most come first. */
extern const struct knob knobs[KNOB_COUNT];

struct choice {
    const char *values[KNOB_COUNT]; /* NULL leaves the starting policy's */
};

/* Whether the value may move eager GEMMs, which only a comparison of results can show to be safe.
 */
bool knob_moves_eager_gemms(const struct knob *knob, const char *value);

/* The policy in force. The environment's overrides move into it, or they would hold against every
 * choice. Complains on failure. On success it needs policy_free. */
bool choice_load_start(struct policy *start, const char *path);

/* The caller frees it. NULL, after a complaint, on failure. */
char *choice_text(const struct choice *choice, const struct policy *start, enum policy_style style);

#endif
