/* The events around each timed run of a search. Its guard's owner's lock guards them. */
#pragma once

#include "shim/context/context.h"
#include "shim/plan/search.h"

struct interval {
    CUevent start, stop;
    bool started, stopped;
};

struct run_clock {
    struct search_step *step;
    struct interval on_device, on_host;
    float scale;
};

/* It starts as zeros. */
struct clocks {
    uint32_t count, collected;
    bool last_is_wanted;
    float first_work;
    struct run_clock run[2 * (MOST_SEARCH_STEPS * TRIAL_PAIRS + MOST_TRIAL_PAIRS)];
};

/* For each run. `step` is NULL unless its time is wanted. */
void clocks_expect(struct clocks *clocks, struct search_step *step);
void clocks_start(struct clocks *clocks, struct context *context, CUstream stream, bool times_host);
void clocks_stop(struct clocks *clocks, struct context *context, CUstream stream, float work);

/* Gives the search the times of the runs that have finished. */
void clocks_collect(struct clocks *clocks, const struct context *context, struct search *search);
void clocks_free(struct clocks *clocks, const struct context *context);
