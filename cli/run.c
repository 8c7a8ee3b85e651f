/* sidestream run: becomes the program, with the shim preloaded. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/preload.h"

static int run(const struct arguments *arguments) {
    struct preload preload;
    if (!preload_prepare(&preload, option_value(arguments, "--policy"), NULL)) {
        return EXIT_TROUBLE;
    }
    if (!preload_apply(&preload)) {
        complain("cannot set the environment: %s", strerror(errno));
        return EXIT_TROUBLE;
    }
    execvp(arguments->operands[0], arguments->operands);
    int error = errno;
    complain("cannot run %s: %s", arguments->operands[0], strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
}

static struct command run_command = {
    .name = "run",
    .rank = 20,
    .summary = "run a program with the shim",
    .synopsis = "[--policy FILE] -- PROGRAM [ARGUMENTS...]",
    .details = "Puts the shim first in LD_PRELOAD, and replaces itself with the program.\n",
    .exit_status = "the program's own; 2 for bad usage or a bad policy; 126 if the\n"
                   "program cannot be executed; 127 if it is not found.\n",
    .options = (const struct command_option[]){POLICY_OPTION, {0}},
    .operands = OPERANDS_PROGRAM,
    .operand = "program",
    .main = run,
};
REGISTER_COMMAND(run_command)
