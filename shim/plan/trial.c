#include "shim/plan/trial.h"

static const struct {
    uint32_t pairs, least_wins;
    float least_gain;
} standards[] = {
    [STANDARD_NO_LOSS] = {TRIAL_PAIRS, 0, -0.002F},
    [STANDARD_GAIN] = {TRIAL_PAIRS, 6, 0.002F},
    [STANDARD_CLEAR_GAIN] = {MOST_TRIAL_PAIRS, 14, 0.01F},
    [STANDARD_STILL_GAINS] = {MOST_TRIAL_PAIRS, 0, 0.005F},
};

/* The challenger runs first in exactly half of each few pairs, so that drift favours nobody. */
static uint32_t shuffled_order(uint64_t seed) {
    uint32_t order = 0;
    for (uint32_t pair = 0; pair < MOST_TRIAL_PAIRS; pair += 2) {
        seed = hash_mix(seed, pair);
        order |= 1U << (pair + (seed >> 40 & 1));
    }
    return order;
}

struct trial trial_plan(struct variant incumbent, struct variant challenger, enum standard standard,
                        uint64_t seed) {
    return (struct trial){incumbent, challenger, standard, standards[standard].pairs,
                          .order = shuffled_order(seed)};
}

static int compare_floats(const void *a, const void *b) {
    float left = *(const float *)a;
    float right = *(const float *)b;
    return (left > right) - (left < right);
}

/* It sorts them. */
static float median(float *values, uint32_t count) {
    qsort(values, count, sizeof *values, compare_floats);
    return count != 0 ? (values[(count - 1) / 2] + values[count / 2]) / 2 : 0;
}

/* Work that is queued up hides the host's time, but only until it runs out. So no run counts as
 * shorter than the least that the host took to issue one of the same variant. */
static float microseconds_of(const struct trial *trial, uint32_t run) {
    float least = 0;
    for (uint32_t other = 0; other < trial->timed; other++) {
        float time = trial->times[other].on_host;
        bool is_alike = trial_runs_challenger(trial, other) == trial_runs_challenger(trial, run);
        least = is_alike && time > 0 && (least == 0 || time < least) ? time : least;
    }
    float own = trial->times[run].on_device;
    return own > 0 && own < least ? least : own;
}

/* Even its best pair is a large loss, or a loss among several. */
static bool is_clear_loser(const float *sorted_gains, uint32_t count) {
    return (count >= 2 && sorted_gains[count - 1] < -0.05F) ||
           (count >= 4 && sorted_gains[count - 1] < -0.005F);
}

struct trial_result trial_result_of(const struct trial *trial) {
    float before[MOST_TRIAL_PAIRS];
    float after[MOST_TRIAL_PAIRS];
    float gains[MOST_TRIAL_PAIRS];
    uint32_t count = 0;
    uint32_t wins = 0;
    for (uint32_t run = 0; run + 1 < trial->timed; run += 2) {
        uint32_t own = trial_runs_challenger(trial, run) ? run : run + 1;
        before[count] = microseconds_of(trial, own ^ 1);
        after[count] = microseconds_of(trial, own);
        if (before[count] > 0 && after[count] > 0) {
            gains[count] = 1 - after[count] / before[count];
            wins += gains[count++] > 0;
        }
    }
    struct trial_result result = {median(before, count), median(after, count),
                                  .gain = median(gains, count)};
    bool has_lost = result.is_clear_loss = is_clear_loser(gains, count);
    result.is_over = has_lost || trial->timed == 2 * trial->pairs;
    result.is_void = !has_lost && 4 * count < 3 * trial->pairs;
    result.is_won = result.is_over && !result.is_void &&
                    wins >= standards[trial->standard].least_wins &&
                    result.gain >= standards[trial->standard].least_gain;
    return result;
}
