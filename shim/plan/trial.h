/* A trial times a challenger against an incumbent. Each sample is two neighbouring runs, one of
 * each, so that times may drift. Pure. */
#pragma once

#include "shim/plan/variants.h"

enum {
    TRIAL_PAIRS = 8,
    MOST_TRIAL_PAIRS = 2 * TRIAL_PAIRS,
};

/* What the challenger must show. */
enum standard {
    STANDARD_NO_LOSS, /* since it changes less than the incumbent */
    STANDARD_GAIN,
    STANDARD_CLEAR_GAIN, /* which one with no effect shows in under one trial of 400 */
    STANDARD_STILL_GAINS,
};

/* In microseconds. Zero is not known. */
struct run_time {
    float on_device, on_host;
};

struct trial {
    struct variant incumbent, challenger;
    enum standard standard;
    uint32_t pairs;
    uint32_t order; /* a bit for each pair in which the challenger runs first */
    uint32_t timed; /* runs, which are timed in order */
    struct run_time times[2 * MOST_TRIAL_PAIRS];
};

/* The order follows from the seed alone. */
struct trial trial_plan(struct variant incumbent, struct variant challenger, enum standard standard,
                        uint64_t seed);

static inline bool trial_runs_challenger(const struct trial *trial, uint32_t run) {
    return (trial->order >> run / 2 & 1) != run % 2;
}

struct trial_result {
    float incumbent_microseconds, microseconds; /* medians; zero if nothing was timed */
    float gain;                                 /* the median share of the time that it saves */
    bool is_over;                               /* which for a clear loser is early */
    bool is_void;                               /* too few runs were timed */
    bool is_won, is_clear_loss;
};

struct trial_result trial_result_of(const struct trial *trial);
