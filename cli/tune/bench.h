/* Runs the subject under policies that the search chooses, within its budget. */
#ifndef SIDESTREAM_CLI_TUNE_BENCH_H
#define SIDESTREAM_CLI_TUNE_BENCH_H

#include "cli/diff/inquiry.h"
#include "cli/tune/choice.h"

struct bench {
    struct subject *subject;
    const struct policy *start;
    bool verifies;
    double began, budget; /* in seconds, as are the next */
    double last_run, longest_run;
    char activity[96]; /* for the progress bar */

    char policy_path[PATH_MAX];
    struct reference reference;
    json_t *processes;          /* of the first run: they name the GPU and the libraries */
    struct verdict verdict;     /* the last that turned a policy down */
    struct ending_words ending; /* of the last run */
};

enum outcome {
    OUTCOME_GOOD,
    OUTCOME_DIFFERENT, /* see the bench's verdict */
    OUTCOME_UNPROVEN,  /* likewise */
    OUTCOME_FAILED,    /* see its ending */
    OUTCOME_NO_FIGURE,
    OUTCOME_NO_TIME,
    OUTCOME_TROUBLE, /* which has been complained of, or an interrupt */
};

/* Warms up with the starting policy, and if the bench verifies, holds that to plain runs. The first
 * three fields and the budget must be set. Whatever the outcome, the bench needs bench_close. */
enum outcome bench_open(struct bench *bench);
void bench_close(struct bench *bench);

/* One timed run. It leaves time for a verification. */
enum outcome bench_measure(struct bench *bench, const struct choice *choice, double *measure);

/* As `sidestream diff` would, against the plain runs that the bench already has. */
enum outcome bench_verify(struct bench *bench, const struct choice *choice);

#endif
