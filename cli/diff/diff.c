/* sidestream diff: runs the program plain and shimmed, and gives the verdict. */
#include "cli/command.h"
#include "cli/diff/inquiry.h"
#include "cli/diff/timing.h"
#include "cli/diff/wording.h"
#include "cli/json.h"
#include "cli/signals.h"
#include "cli/terminal.h"

enum {
    USUAL_PAIRS = 3,
    MOST_PAIRS = 1000,
};

/* `timing` may be NULL. */
static bool report(const struct arguments *arguments, const struct subject *subject,
                   const struct verdict *verdict, const struct timing *timing) {
    progress_clear();
    if (option_given(arguments, "--json")) {
        json_t *report = verdict_json(verdict);
        json_object_set_new(report, "time", timing ? timing_json(timing, subject) : json_null());
        return json_print(report);
    }
    verdict_print(verdict);
    if (timing) {
        timing_print(timing, subject);
    }
    return true;
}

static int examine(const struct arguments *arguments, struct subject *subject, long pairs) {
    struct reference reference;
    struct verdict verdict = inquire(&reference, subject, (struct run_plan){.shows_errors = true});
    bool is_asked_for = option_given(arguments, "--pairs") || subject->figure;
    bool is_worth_timing = (verdict.finding == FOUND_SAME && run_succeeded(&reference.bare)) ||
                           (verdict.finding == FOUND_SAME_WITHOUT_CUDA && is_asked_for);
    struct timing timing;
    bool timed = is_worth_timing && timing_take(&timing, subject, &reference, pairs, &verdict);
    /* An interrupt during the timing leaves a verdict worth having. */
    bool reported = (signals_interrupted() && verdict.finding == FOUND_TROUBLE) ||
                    report(arguments, subject, &verdict, timed ? &timing : NULL);
    int status = reported ? verdict_status(&verdict) : EXIT_TROUBLE;
    verdict_free(&verdict);
    reference_free(&reference);
    return status;
}

static bool read_pairs(const struct arguments *arguments, long *pairs) {
    *pairs = USUAL_PAIRS;
    return option_integer(arguments, "--pairs", 0, MOST_PAIRS, pairs) &&
           (*pairs != 1 ||
            refuse_usage(arguments, "--pairs 1: it takes two pairs to tell the uncertainty"));
}

static int diff(const struct arguments *arguments) {
    struct subject subject;
    long pairs = 0;
    int status = subject_open(&subject, arguments) && read_pairs(arguments, &pairs)
                     ? examine(arguments, &subject, pairs)
                     : EXIT_TROUBLE;
    subject_close(&subject);
    return status;
}

static const struct command_option options[] = {
    POLICY_OPTION,
    {.name = "--pairs", .value = "N", .help = "time N pairs of runs (3); 0 leaves out the timing"},
    SUBJECT_OPTIONS,
    {0},
};

static struct command diff_command = {
    .name = "diff",
    .rank = 40,
    .summary = "compare a program's results and speed with and without the shim",
    .synopsis = "[OPTIONS] -- PROGRAM [ARGUMENTS...]",
    .details =
        "Runs the program plain, shimmed, and plain again. Compares standard output, the exit\n"
        "status and a hash of every GEMM's output, and prints what the shim did. If all are\n"
        "the same, it then times the program with and without the shim.\n",
    .exit_status = "0 same; 1 different; 2 could not tell, as when the program does not\n"
                   "repeat, could not be started, or used CUDA while the shim changed nothing.\n",
    .options = options,
    .operands = OPERANDS_PROGRAM,
    .operand = "program",
    .main = diff,
};
REGISTER_COMMAND(diff_command)
