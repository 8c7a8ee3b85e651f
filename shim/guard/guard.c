#include "shim/guard/guard.h"
#include "shim/base/process.h"
#include "shim/context/safe_point.h"
#include "shim/real/driver.h"

/* Counted in launches of the kind, and not in time or in results, which differ between ranks. */
enum {
    STALLED_AFTER = 512, /* without a run of the trial: another graph of the kind may begin one */
    FIRST_REST = 16,     /* between trials, in lengths of a trial */
    MOST_REST_DOUBLINGS = 4,
};

struct clock {
    CUevent start, stop;
    bool started, stopped;
};

struct running_trial {
    struct trial trial;
    uint32_t available;
    uint32_t begun;       /* runs so far */
    bool clock_is_wanted; /* for the last of those */
    uint64_t first_launch;
    CUevent last_stop;
    struct clock clock[TRIAL_MOST_RUNS], host_clock[TRIAL_MOST_RUNS];
};

static void end_trial(struct guard *guard) {
    struct running_trial *running = guard->running;
    for (uint32_t run = 0; running != NULL && run < running->begun; run++) {
        context_destroy_event(guard->context, running->clock[run].start);
        context_destroy_event(guard->context, running->clock[run].stop);
        context_destroy_event(guard->context, running->host_clock[run].start);
        context_destroy_event(guard->context, running->host_clock[run].stop);
    }
    free(running);
    guard->running = NULL;
}

static uint32_t best_known(const struct guard *guard, uint32_t baseline, uint32_t available) {
    float gains[MOST_VARIANTS];
    for (uint32_t variant = 0; variant < MOST_VARIANTS; variant++) {
        gains[variant] = guard->kind->gains[variant];
    }
    return best_variant(gains, baseline, available);
}

uint32_t guard_begin(struct guard *guard, struct kind_name name, uint32_t forced) {
    forced = process.role == DIGEST_SHIMMED ? ALL_FEATURES : forced;
    if (forced != guard->forced) {
        guard_close(guard);
    }
    guard->forced = forced;
    if (forced != ALL_FEATURES && guard->kind == NULL) {
        guard->name = name;
        kind_join(guard,
                  hash_mix(hash_mix(name.likeness, (uint64_t)guard->context->device), forced));
    }
    return guard->kind != NULL && guard->kind->tried != 0
               ? best_known(guard, variant_with(features_within(forced, ALL_FEATURES)), UINT32_MAX)
               : variant_with(ALL_FEATURES);
}

uint32_t guard_adopt(struct guard *guard, uint32_t features) {
    uint32_t forced = features_within(guard->forced, features);
    if (forced == features) {
        guard_close(guard);
    } else if (variant_with(forced) != guard->baseline) {
        end_trial(guard);
    }
    guard->baseline = variant_with(forced);
    uint32_t possible = variants_between(forced, features);
    if (guard->kind == NULL) {
        return variant_bit(guard->baseline);
    }
    guard->is_scout = guard->is_scout || !atomic_exchange(&guard->kind->has_scout, true);
    return guard->is_scout ? guard_survivors(guard, possible) : variant_bit(guard->baseline);
}

uint32_t guard_survivors(const struct guard *guard, uint32_t available) {
    uint32_t tried = guard->kind != NULL ? guard->kind->tried & ~variant_bit(guard->baseline) : 0;
    return (available & tried) == 0
               ? available
               : available & (~tried | variant_bit(best_known(guard, guard->baseline, available)));
}

/* Zero if it is not known. */
static float microseconds_on(const struct clock *clock) {
    float milliseconds = 0;
    bool known = clock->stopped &&
                 INSIST(driver.cuEventElapsedTime(&milliseconds, clock->start, clock->stop));
    return known ? 1000 * milliseconds : 0;
}

static uint32_t in_record(uint32_t variant) {
    return record_variant_of(variant_features(variant), variants[variant].lanes);
}

static void report_results(const struct guard *guard, const struct trial *trial, uint32_t rivals) {
    struct trial_result fastest = {0};
    struct record_variant tried[RECORD_VARIANTS] = {0};
    FOR_EACH_VARIANT (variant, rivals) {
        struct trial_result result = trial_result_of(trial, variant);
        struct record_variant *slot = &tried[in_record(variant)];
        guard->kind->gains[variant] = result.gain;
        guard->kind->tried |= result.microseconds > 0 ? variant_bit(variant) : 0;
        if (slot->microseconds == 0 || result.gain > slot->gain) {
            *slot = (struct record_variant){result.baseline_microseconds, result.microseconds,
                                            result.gain};
        }
        if (result.microseconds > 0 &&
            (fastest.microseconds == 0 || result.microseconds < fastest.microseconds)) {
            fastest = result;
        }
        log_message(LOG_INFO, "guard: %s %.1f us, %s %.1f us: %s", variants[trial->baseline].name,
                    result.baseline_microseconds, variants[variant].name, result.microseconds,
                    result.gain != 0 ? "a gain" : "no clear gain");
    }
    uint32_t best = best_known(guard, trial->baseline, rivals);
    log_message(LOG_INFO, "guard: such %s now take %s", guard->name.is_loop ? "loops" : "graphs",
                variants[best].name);
    plan_summary_note_trial(guard->name, in_record(trial->baseline), in_record(best), tried);
    counts_add(COUNT_GUARD_TRIALS, 1);
    counts_add(COUNT_GUARD_WINS, best != trial->baseline);
    counts_add(COUNT_GUARD_PLAIN_NS, (int64_t)(1000 * fastest.baseline_microseconds));
    counts_add(COUNT_GUARD_CHANGED_NS, (int64_t)(1000 * fastest.microseconds));
}

static void conclude_trial(struct guard *guard) {
    struct running_trial *running = guard->running;
    struct trial *trial = &running->trial;
    float host_microseconds[TRIAL_MOST_RUNS] = {0};
    for (uint32_t run = trial->warm_ups; run < trial->runs; run++) {
        trial->microseconds[run] = microseconds_on(&running->clock[run]);
        host_microseconds[run] = microseconds_on(&running->host_clock[run]);
    }
    trial_allow_for_host(trial, host_microseconds);
    report_results(guard, trial, running->available & ~variant_bit(trial->baseline));
}

/* Launches are in order, so once the last has finished, all have. */
static void conclude_if_finished(struct guard *guard) {
    RELAX_CAPTURE_MODE();
    CUevent last = guard->running->last_stop;
    if (last == NULL || driver.cuEventQuery(last) != CUDA_ERROR_NOT_READY) {
        conclude_trial(guard);
        end_trial(guard);
        kind_announce_result(guard->kind);
    }
}

static void begin_if_due(struct guard *guard, uint32_t available, uint64_t launch) {
    struct kind *kind = guard->kind;
    uint64_t due = kind->next_trial;
    uint32_t rivals = available & ~variant_bit(guard->baseline);
    if (launch < due || rivals == 0 ||
        !atomic_compare_exchange_strong(&kind->next_trial, &due, launch + STALLED_AFTER)) {
        return;
    }
    end_trial(guard);
    guard->running = calloc(1, sizeof *guard->running);
    if (guard->running != NULL) {
        guard->running->available = available;
        guard->running->first_launch = launch;
        trial_plan(&guard->running->trial, guard->baseline, rivals, kind->trials);
    }
}

static uint32_t next_run(struct guard *guard, uint64_t launch) {
    struct running_trial *running = guard->running;
    struct kind *kind = guard->kind;
    uint32_t run = running->begun++;
    running->clock_is_wanted = run >= running->trial.warm_ups;
    uint64_t rest = STALLED_AFTER;
    if (running->begun == running->trial.runs) {
        uint32_t earlier = kind->trials++;
        uint64_t length = launch - running->first_launch + 1;
        uint64_t longest = (uint64_t)running->trial.runs * 64;
        rest = FIRST_REST * MIN(length, longest) << MIN(earlier, MOST_REST_DOUBLINGS);
    }
    kind->next_trial = launch + rest;
    return running->trial.variant[run];
}

static bool has_runs_left(const struct guard *guard) {
    return guard->running != NULL && guard->running->begun < guard->running->trial.runs;
}

uint32_t guard_choose(struct guard *guard, uint32_t available) {
    if (guard->kind == NULL) {
        return guard->baseline;
    }
    uint64_t launch = guard->kind->launches++;
    if (guard->running != NULL) {
        guard->running->clock_is_wanted = false;
        if (!has_runs_left(guard)) {
            conclude_if_finished(guard);
        } else if (guard->running->available != available) {
            end_trial(guard);
        }
    }
    /* A graph is about to drop its losers. */
    if (!has_runs_left(guard) &&
        (guard->on_result == NULL || guard_survivors(guard, available) == available)) {
        begin_if_due(guard, available, launch);
    }
    return has_runs_left(guard) ? next_run(guard, launch)
                                : best_known(guard, guard->baseline, available);
}

/* With no stream, at the host's time. */
static bool record_new(const struct guard *guard, CUevent *event, CUstream stream) {
    RELAX_CAPTURE_MODE();
    CUstream idle = stream == NULL ? context_idle_stream(guard->context) : NULL;
    return driver_provide_clock(event) &&
           (stream != NULL ? record_outside_capture(*event, stream)
                           : idle != NULL && driver.cuEventRecord(*event, idle) == CUDA_SUCCESS);
}

void guard_start_clock(struct guard *guard, CUstream stream) {
    struct running_trial *running = guard->running;
    if (running != NULL && running->clock_is_wanted) {
        struct clock *clock = &running->clock[running->begun - 1];
        struct clock *host = &running->host_clock[running->begun - 1];
        clock->started = record_new(guard, &clock->start, stream);
        host->started = guard->name.is_loop && record_new(guard, &host->start, NULL);
    }
}

void guard_stop_clock(struct guard *guard, CUstream stream) {
    struct running_trial *running = guard->running;
    if (running != NULL && running->clock_is_wanted) {
        struct clock *clock = &running->clock[running->begun - 1];
        struct clock *host = &running->host_clock[running->begun - 1];
        host->stopped = host->started && record_new(guard, &host->stop, NULL);
        clock->stopped = clock->started && record_new(guard, &clock->stop, stream);
        running->last_stop = clock->stopped ? clock->stop : running->last_stop;
    }
}

void guard_close(struct guard *guard) {
    /* Then the next such graph need not wait for this one's trial. */
    if (has_runs_left(guard)) {
        guard->kind->next_trial = 0;
    }
    end_trial(guard);
    if (guard->is_scout) {
        guard->kind->has_scout = false;
    }
    if (guard->kind != NULL) {
        kind_leave(guard);
    }
    *guard = (struct guard){guard->context, .on_result = guard->on_result};
}
