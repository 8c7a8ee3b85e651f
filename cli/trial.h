/* Runs the program once, plain or shimmed, and keeps its output and exit status. */
#ifndef SIDESTREAM_CLI_TRIAL_H
#define SIDESTREAM_CLI_TRIAL_H

#include "cli/input.h"
#include "cli/preload.h"

/* What every run has in common. */
struct trial_setup {
    char **program;
    struct scratch scratch;
    struct preload preload;
    struct input input;
};

struct trial {
    const char *label;
    bool shimmed;
    int output;      /* a scratch file, which the caller opens and closes */
    int wait_status; /* as waitpid gives it */
};

/* False if the program could not be started or followed to its end. It complains of the cause,
 * unless that was a signal to this process. */
bool trial_run(struct trial *trial, struct trial_setup *setup);

#endif
