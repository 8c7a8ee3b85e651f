/* sidestream diff: runs the program plain and shimmed, and gives the verdict. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/compare.h"
#include "cli/signals.h"
#include "cli/stats.h"

/* The shimmed run is in the middle, so that output which drifts with time shows as not repeating.
 */
enum {
    PLAIN,
    SHIMMED,
    PLAIN_AGAIN,
    TRIAL_COUNT,
};

static int could_not_tell(const char *reason) {
    if (!signals_interrupted()) {
        printf("could not tell: %s\n", reason);
    }
    return EXIT_TROUBLE;
}

static int give_verdict(const struct comparison *comparison, const struct stats *stats) {
    int status = EXIT_SUCCESS;
    if (comparison_differs(comparison)) {
        puts("different: the shimmed run does not match the plain runs");
        status = EXIT_DIFFERENT;
    } else if (stats->processes == 0) {
        puts("same: but the program never used CUDA, as far as the shim could see");
    } else if (!stats_show_a_change(stats)) {
        status = could_not_tell("the program used CUDA, but the shim changed nothing");
    } else {
        puts("same: the shimmed run matches the plain runs");
    }
    comparison_print(comparison);
    if (stats->processes > 0) {
        stats_print(stats);
    }
    if (status == EXIT_TROUBLE) {
        puts("A policy with `action = reroute` and `prefetch = on` makes the shim act wherever it "
             "is safe.");
    }
    return status;
}

static int judge(const struct trial trials[TRIAL_COUNT], const struct scratch *scratch) {
    struct comparison repeat;
    struct comparison shimmed;
    if (!compare_trials(&repeat, &trials[PLAIN], &trials[PLAIN_AGAIN]) ||
        !compare_trials(&shimmed, &trials[PLAIN], &trials[SHIMMED])) {
        return could_not_tell("the outputs were lost");
    }
    if (comparison_differs(&repeat)) {
        int status = could_not_tell("the program does not repeat, even without the shim");
        comparison_print(&repeat);
        puts("Fix its seeds, and send times and progress to standard error.");
        return status;
    }
    struct stats stats;
    /* A difference stands even if the shim that caused it left no readable statistics. */
    int status = stats_collect(&stats, scratch->folder) || comparison_differs(&shimmed)
                     ? give_verdict(&shimmed, &stats)
                     : could_not_tell("it is not known what the shim did");
    stats_free(&stats);
    return status;
}

static int run_and_judge(struct trial_setup *setup) {
    struct trial trials[TRIAL_COUNT] = {
        [PLAIN] = {.label = "plain", .output = -1},
        [SHIMMED] = {.label = "shimmed", .shimmed = true, .output = -1},
        [PLAIN_AGAIN] = {.label = "plain again", .output = -1},
    };
    bool ran = true;
    for (int i = 0; i < TRIAL_COUNT && ran; i++) {
        if (isatty(STDERR_FILENO)) {
            fprintf(stderr, "sidestream: run %d of %d: %s\n", i + 1, TRIAL_COUNT, trials[i].label);
        }
        trials[i].output = scratch_open_file(&setup->scratch);
        ran = trials[i].output >= 0 && trial_run(&trials[i], setup);
    }
    int status =
        ran ? judge(trials, &setup->scratch) : could_not_tell("the program could not be run");
    for (int i = 0; i < TRIAL_COUNT && trials[i].output >= 0; i++) {
        close(trials[i].output);
    }
    return status;
}

static int diff(const struct arguments *arguments) {
    struct trial_setup setup = {.program = arguments->operands};
    signals_defer();
    if (!scratch_create(&setup.scratch)) {
        return EXIT_TROUBLE;
    }
    int status = EXIT_TROUBLE;
    if (preload_prepare(&setup.preload, option_value(arguments, "--policy"),
                        setup.scratch.folder) &&
        input_open(&setup.input, &setup.scratch)) {
        status = run_and_judge(&setup);
        input_close(&setup.input);
    }
    scratch_remove(&setup.scratch);
    signals_deliver();
    return status;
}

static struct command diff_command = {
    .rank = 40,
    .name = "diff",
    .synopsis = "[--policy FILE] -- PROGRAM [ARGUMENTS...]",
    .operand = "program",
    .summary = "compare a program's results with and without the shim",
    .details =
        "Runs the program three times on the same standard input: plain, shimmed, and plain\n"
        "again. Compares standard output and exit status, and prints what the shim did.\n",
    .exit_status = "0 same; 1 different; 2 could not tell, because the program does not\n"
                   "repeat, could not be started, or used CUDA while the shim changed nothing.\n",
    .options = (const struct command_option[]){POLICY_OPTION, {0}},
    .operands = OPERANDS_PROGRAM,
    .main = diff,
};
REGISTER_COMMAND(diff_command)
