/* Searches for the fastest variant. Each step is a trial of one change against the best so far, and
 * the last holds the winner to the baseline in fresh pairs. Pure.
 *
 * Each step has a fixed place among the runs, whatever the results, and only the last two wait for
 * times that come late. So ranks that wait for each other try the same option at the same time. */
#pragma once

#include "shim/plan/trial.h"

enum {
    SEARCH_OPENING_RUNS = 7, /* whose times are unsteady */
    /* One to warm up, the pairs, and two in which their times can come. */
    SEARCH_STEP_RUNS = 1 + 2 * TRIAL_PAIRS + 2,
    MOST_SEARCH_STEPS = 32,
};

struct search_space {
    struct variant baseline; /* with what rules ask for */
    struct variant start;
    struct variant usual; /* the prefetches that a variant gets if it had none */
    uint32_t options;     /* that may change */
    uint32_t forms;       /* that OPTION_BRANCHES may take */
    uint32_t gap_classes; /* that occur */
    uint32_t shared;      /* options that keep every step, since other ranks may have more to try */
    bool only_checks;     /* whether the start, which has won before, still gains */
};

struct search_step {
    uint32_t option;
    bool has_trial; /* and else there was nothing new to try */
    bool is_kept;
    struct trial trial;
    struct trial_result result;
};

struct search {
    struct search_space space;
    struct variant best;
    uint64_t seed;
    uint32_t runs;
    uint32_t step_count, begun; /* the last step is the winner's */
    uint32_t step_began;        /* the run */
    uint32_t tried;             /* a bit for each value of the latest step's option, by its place */
    struct search_step steps[MOST_SEARCH_STEPS];
};

struct search_run {
    struct variant variant;
    struct search_step *step; /* NULL unless its time is wanted */
};

void search_begin(struct search *search, const struct search_space *space, uint64_t seed);
struct search_run search_next(struct search *search);
/* For each run whose time was wanted, in order. */
void search_note_time(struct search *search, struct search_step *step, struct run_time time);

/* Whether a later run of the current step, or the search's end, may take it. */
bool search_wants(const struct search *search, const struct variant *variant);
bool search_is_on_its_last_step(const struct search *search);
bool search_is_over(const struct search *search);
/* Of one that is over. If not, `best` is its result. */
bool search_is_void(const struct search *search);
