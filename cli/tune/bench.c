#include "cli/tune/bench.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cli/paths.h"
#include "cli/running/clock.h"
#include "cli/terminal.h"

enum {
    RUNS_OF_A_DIFF = 3,
    /* A run has hung if it takes this many times the longest, and these seconds more. */
    TIMED_PATIENCE = 5,
    HASHED_PATIENCE = 20,
    SPARE_SECONDS = 10,
};

static double seconds_left(const struct bench *bench) {
    return bench->began + bench->budget - clock_now();
}

static bool has_time_for(const struct bench *bench, int runs) {
    return runs * bench->last_run <= seconds_left(bench);
}

static double limit_for(const struct bench *bench, int patience) {
    return patience * bench->longest_run + SPARE_SECONDS;
}

static bool write_policy(const struct bench *bench, const struct choice *choice) {
    char *text = choice_text(choice, bench->start, POLICY_STYLE_PLAIN);
    if (!text) {
        return false;
    }
    FILE *file = fopen(bench->policy_path, "we");
    bool written = file && fputs(text, file) >= 0;
    written = file && fclose(file) == 0 && written;
    free(text);
    return written || complain("cannot write %s: %s", bench->policy_path, strerror(errno));
}

static bool run_choice(struct bench *bench, const struct choice *choice, struct run *run,
                       struct run_plan plan) {
    *run = RUN_NONE;
    plan.label = "shimmed";
    plan.is_shimmed = true;
    plan.policy = bench->policy_path;
    progress_show(1 - seconds_left(bench) / bench->budget, "%.0f s left; %s",
                  fmax(seconds_left(bench), 0), bench->activity);
    double start = clock_now();
    if (!write_policy(bench, choice) || !run_subject(run, bench->subject, plan)) {
        return false;
    }
    bench->ending = run_ending(run);
    if (run_succeeded(run) && !plan.is_check) {
        bench->last_run = clock_now() - start;
        bench->longest_run = fmax(bench->longest_run, bench->last_run);
    }
    return true;
}

/* A policy under which the shim does nothing cannot change a result, and may be the best there is.
 */
static enum outcome take_verdict(struct bench *bench, struct verdict verdict) {
    enum finding finding = verdict.finding;
    if (finding == FOUND_SAME || finding == FOUND_SAME_WITHOUT_CUDA || finding == FOUND_NO_CHANGE) {
        verdict_free(&verdict);
        return OUTCOME_GOOD;
    }
    verdict_free(&bench->verdict);
    bench->verdict = verdict;
    return finding == FOUND_TROUBLE     ? OUTCOME_TROUBLE
           : finding == FOUND_DIFFERENT ? OUTCOME_DIFFERENT
                                        : OUTCOME_UNPROVEN;
}

static enum outcome judge(struct bench *bench, const struct run *run) {
    if (!run_succeeded(run)) {
        run_show_errors(run);
        return OUTCOME_FAILED;
    }
    return bench->reference.bare.output < 0
               ? OUTCOME_GOOD
               : take_verdict(bench, verdict_of_run(&bench->reference, bench->subject, run));
}

static enum outcome measure_within(struct bench *bench, const struct choice *choice, double seconds,
                                   double *measure) {
    struct run run;
    enum outcome outcome =
        run_choice(bench, choice, &run, (struct run_plan){.most_seconds = seconds})
            ? judge(bench, &run)
            : OUTCOME_TROUBLE;
    if (outcome == OUTCOME_GOOD && !run_measure(&run, bench->subject, measure)) {
        outcome = OUTCOME_NO_FIGURE;
    }
    bench->processes = bench->processes ? bench->processes : json_incref(run.processes);
    run_free(&run);
    return outcome;
}

enum outcome bench_measure(struct bench *bench, const struct choice *choice, double *measure) {
    return has_time_for(bench, 1 + bench->verifies)
               ? measure_within(bench, choice, limit_for(bench, TIMED_PATIENCE), measure)
               : OUTCOME_NO_TIME;
}

enum outcome bench_verify(struct bench *bench, const struct choice *choice) {
    if (!bench->verifies) {
        return OUTCOME_GOOD;
    }
    struct run run;
    struct run_plan plan = {
        .is_check = true, .is_hashed = true, .most_seconds = limit_for(bench, HASHED_PATIENCE)};
    enum outcome outcome =
        run_choice(bench, choice, &run, plan) ? judge(bench, &run) : OUTCOME_TROUBLE;
    run_free(&run);
    return outcome;
}

enum outcome bench_open(struct bench *bench) {
    bench->began = clock_now();
    bench->reference = REFERENCE_NONE;
    snprintf(bench->activity, sizeof bench->activity, "warming up");
    double unused = 0;
    enum outcome outcome =
        path_format(bench->policy_path, "%s/policy.ini", bench->subject->scratch.folder)
            ? measure_within(bench, &(struct choice){0}, bench->budget, &unused)
            : OUTCOME_TROUBLE;
    if (outcome == OUTCOME_FAILED && seconds_left(bench) <= 0) {
        return OUTCOME_NO_TIME;
    }
    if (outcome != OUTCOME_GOOD) {
        return outcome;
    }
    if (bench->processes && json_array_size(bench->processes) == 0) {
        complain("the program never used CUDA, as far as the shim could see");
    }
    if (!bench->verifies) {
        return OUTCOME_GOOD;
    }
    struct run_plan model = {.policy = bench->policy_path,
                             .most_seconds = limit_for(bench, HASHED_PATIENCE)};
    return has_time_for(bench, RUNS_OF_A_DIFF)
               ? take_verdict(bench, inquire(&bench->reference, bench->subject, model))
               : OUTCOME_NO_TIME;
}

void bench_close(struct bench *bench) {
    reference_free(&bench->reference);
    json_decref(bench->processes);
    verdict_free(&bench->verdict);
}
