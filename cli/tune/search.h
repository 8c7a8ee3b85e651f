/* Turns one knob at a time. Each of its values is run once, next to the best policy so far. The
 * most promising then has to beat that policy in pairs of fresh runs, since the best of several
 * single runs is partly luck, and has to pass the comparison with plain runs. */
#ifndef SIDESTREAM_CLI_TUNE_SEARCH_H
#define SIDESTREAM_CLI_TUNE_SEARCH_H

#include "cli/tune/bench.h"

enum {
    MOST_JITTERS = 64
};

struct search {
    struct bench *bench;
    struct choice best;
    double gain,
        margin; /* of the best over the start, as subject_gain gives it; the margin is 95% */
    json_t *accepted, *rejected; /* arrays, as docs/diff-and-tune.md describes */
    const json_t *winner; /* the guard's settings, if the best began with them; the bench's own */
    uint32_t tried;

    struct choice shunned[MOST_VALUES * GRAIN_COUNT]; /* values that went wrong, by their knob */
    double last_of_best;                              /* a measure, or 0 */
    double jitters[MOST_JITTERS]; /* the latest distances from one such measure to the next */
    uint32_t jitter_count;
};

/* OUTCOME_GOOD if it has nothing left to try. Any outcome but that, OUTCOME_NO_TIME and
 * OUTCOME_TROUBLE is what became of a run of the best policy, which is then not to be trusted. */
enum outcome search_run(struct search *search);

/* Why a policy was turned down. */
const char *outcome_cause(enum outcome outcome, const struct bench *bench);

#endif
