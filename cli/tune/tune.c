/* sidestream tune: searches for the policy under which a program is fastest, and reports on it. */
#include <math.h>
#include <stdlib.h>

#include "cli/command.h"
#include "cli/diff/wording.h"
#include "cli/report/fields.h"
#include "cli/running/clock.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "cli/tune/result.h"

#define USUAL_OUTPUT "sidestream.ini"

enum {
    USUAL_BUDGET_SECONDS = 300
};

struct conclusion {
    int status;
    const char *word;
    char reason[256];
    const char *ended_by;
    bool has_verdict;    /* the bench's is the cause */
    char path[PATH_MAX]; /* empty unless a policy was written */
};

static const char *output_of(const struct arguments *arguments) {
    return option_given(arguments, "--output") ? option_value(arguments, "--output") : USUAL_OUTPUT;
}

/* False if the search's results stand. */
static bool explain_failure(struct conclusion *conclusion, const struct search *search,
                            enum outcome outcome) {
    char *reason = conclusion->reason;
    const size_t size = sizeof conclusion->reason;
    bool has_gained = json_array_size(search->accepted) > 0;
    if (outcome == OUTCOME_NO_TIME && search->tried == 0) {
        snprintf(reason, size,
                 "the budget of %g s ran out before any policy was tried. Raise "
                 "--budget; a server needs --ready and --load",
                 search->bench->budget);
    } else if (outcome == OUTCOME_TROUBLE && !has_gained && !signals_interrupted()) {
        snprintf(reason, size, "the runs could not be made or compared");
    } else if (outcome == OUTCOME_GOOD || outcome == OUTCOME_NO_TIME ||
               outcome == OUTCOME_TROUBLE) {
        return false;
    } else {
        snprintf(reason, size, "under the %s, %s%s",
                 has_gained ? "best policy found" : "starting policy",
                 outcome == OUTCOME_FAILED ? "a run failed: " : "",
                 outcome_cause(outcome, search->bench));
    }
    conclusion->word = "could not tune";
    conclusion->ended_by = "failure";
    conclusion->has_verdict = outcome == OUTCOME_DIFFERENT || outcome == OUTCOME_UNPROVEN;
    conclusion->status = outcome == OUTCOME_DIFFERENT ? EXIT_DIFFERENT : EXIT_TROUBLE;
    return true;
}

static void conclude(struct conclusion *conclusion, const struct arguments *arguments,
                     const struct search *search, enum outcome outcome) {
    *conclusion = (struct conclusion){
        .word = "no gain",
        .reason = "no change was faster than the starting policy by more than the noise",
        .ended_by = outcome == OUTCOME_GOOD      ? "completion"
                    : outcome == OUTCOME_NO_TIME ? "budget"
                    : signals_interrupted()      ? "interrupt"
                                                 : "failure",
    };
    if (explain_failure(conclusion, search, outcome) ||
        (json_array_size(search->accepted) == 0 && !search->winner)) {
        return;
    }
    conclusion->word = "tuned";
    snprintf(conclusion->reason, sizeof conclusion->reason,
             "%.3fx as fast as the starting policy%s; 95%% interval %.3fx to %.3fx",
             exp(search->gain), subject_time_mark(search->bench->subject),
             exp(search->gain - search->margin), exp(search->gain + search->margin));
    if (!result_write(search, output_of(arguments), option_given(arguments, "--force"),
                      conclusion->path)) {
        conclusion->path[0] = '\0';
        conclusion->status = EXIT_TROUBLE;
    }
}

static bool print_json(const struct conclusion *conclusion, const struct search *search) {
    const struct bench *bench = search->bench;
    json_t *report = json_pack(
        "{ss so ss so sb so sO sO si sI so so}", "outcome", conclusion->word, "reason",
        json_text(conclusion->reason), "ended_by", conclusion->ended_by, "policy",
        json_text(conclusion->path[0] ? conclusion->path : NULL), "verified",
        bench->verifies && conclusion->path[0], "speed",
        conclusion->path[0] ? gain_json(search->gain, search->margin) : json_null(), "accepted",
        search->accepted, "rejected", search->rejected, "tried", (int)search->tried, "runs",
        (json_int_t)bench->subject->runs, "machines", result_machines(bench), "diff",
        conclusion->has_verdict ? verdict_json(&bench->verdict) : json_null());
    json_object_set_new(report, "winner",
                        search->winner ? json_deep_copy(search->winner) : json_null());
    json_object_update_new(report, subject_measure_json(bench->subject));
    return json_print(report);
}

static void print_rejections(const json_t *rejections) {
    bool any_differs = false;
    FOR_EACH(rejection, rejections) {
        printf("  rejected [%s] %s = %s: %s\n", text_at(rejection, "section"),
               text_at(rejection, "key"), text_at(rejection, "value"), text_at(rejection, "cause"));
        any_differs |= text_is(field(rejection, "diff"), "verdict", "different");
    }
    if (any_differs) {
        print_coloured(stdout, COLOUR_BAD, "warning");
        puts(": no policy should change a result. Unless the program sometimes fails to repeat, or "
             "the rule moves eager GEMMs past calls that the shim cannot see, "
             "this is a fault of the shim's: please report it, with the output of --json.");
    }
}

static void print_text(const struct conclusion *conclusion, const struct search *search) {
    const struct bench *bench = search->bench;
    print_coloured(stdout,
                   conclusion->status != EXIT_SUCCESS ? COLOUR_BAD
                   : conclusion->path[0]              ? COLOUR_GOOD
                                                      : COLOUR_WARNING,
                   conclusion->word);
    printf(": %s\n", conclusion->reason);
    if (conclusion->has_verdict) {
        verdict_print(&bench->verdict);
        if (conclusion->status == EXIT_TROUBLE) {
            puts("For a program that cannot be made to repeat, there is --unverified.");
        }
    }
    if (conclusion->path[0]) {
        result_print_steps(stdout, search, "  ");
    }
    if (search->tried > 0) {
        printf("  tried %u changes in %zu runs and %.0f s%s; ended by %s\n", search->tried,
               bench->subject->runs, clock_now() - bench->began, subject_time_mark(bench->subject),
               conclusion->ended_by);
    }
    print_rejections(search->rejected);
    if (conclusion->path[0]) {
        printf("Wrote %s%s. Use it with: sidestream run --policy %s -- PROGRAM\n", conclusion->path,
               bench->verifies ? "" : ", which is unverified", conclusion->path);
    } else if (conclusion->status == EXIT_SUCCESS) {
        printf("No file was written.%s%s\n",
               strcmp(conclusion->ended_by, "budget") == 0 ? " A larger --budget tries more." : "",
               bench->subject->figure
                   ? ""
                   : " --maximize or --minimize leaves out the noise of start-up.");
    }
}

static int search_and_report(const struct arguments *arguments, struct bench *bench) {
    struct search search = {bench, .accepted = json_array(), .rejected = json_array()};
    enum outcome outcome = bench_open(bench);
    outcome = outcome == OUTCOME_GOOD ? search_run(&search) : outcome;
    progress_clear();
    struct conclusion conclusion;
    conclude(&conclusion, arguments, &search, outcome);
    if (!option_given(arguments, "--json")) {
        print_text(&conclusion, &search);
    } else if (!print_json(&conclusion, &search)) {
        conclusion.status = EXIT_TROUBLE;
    }
    json_decref(search.accepted);
    json_decref(search.rejected);
    bench_close(bench);
    return conclusion.status;
}

static int tune(const struct arguments *arguments) {
    struct subject subject;
    struct policy start;
    struct bench bench = {&subject, &start, .verifies = !option_given(arguments, "--unverified"),
                          .budget = USUAL_BUDGET_SECONDS};
    int status = EXIT_TROUBLE;
    if (subject_open(&subject, arguments) && option_seconds(arguments, "--budget", &bench.budget) &&
        result_can_be_written(output_of(arguments), option_given(arguments, "--force")) &&
        choice_load_start(&start, option_value(arguments, "--policy"))) {
        status = search_and_report(arguments, &bench);
        policy_free(&start);
    }
    subject_close(&subject);
    return status;
}

static const struct command_option options[] = {
    {.name = "--budget", .value = "TIME", .help = "how long to search, such as 90s or 1h (5m)"},
    {.name = "--output", .value = "FILE", .help = "where to write the policy (" USUAL_OUTPUT ")"},
    {.name = "--force", .help = "replace that file if it exists"},
    {.name = "--policy",
     .value = "FILE",
     .help = "start from this policy, instead of the one in force"},
    {.name = "--unverified", .help = "do not compare results, for a program that never repeats"},
    SUBJECT_OPTIONS,
    {0},
};

static struct command tune_command = {
    .name = "tune",
    .rank = 50,
    .summary = "search for the policy under which a program is fastest",
    .synopsis = "[OPTIONS] -- PROGRAM [ARGUMENTS...]",
    .details =
        "Runs the program many times, changing lanes, thresholds and prefetch settings. It\n"
        "keeps a change only if the gain is above the noise and the results pass `sidestream\n"
        "diff`, and writes the best policy. An interrupt keeps the best so far.\n",
    .exit_status = "0 if it wrote a policy or found no gain; 1 if the shim changes the\n"
                   "program's results; 2 for any other trouble.\n",
    .options = options,
    .operands = OPERANDS_PROGRAM,
    .operand = "program",
    .main = tune,
};
REGISTER_COMMAND(tune_command)
