/* What the subcommands share: how they describe and register themselves, exit codes and error
 * messages. */
#ifndef SIDESTREAM_CLI_COMMAND_H
#define SIDESTREAM_CLI_COMMAND_H

#include <stdbool.h>

#include "cli/arguments.h"

enum {
    EXIT_DIFFERENT = 1,
    EXIT_TROUBLE = 2, /* bad usage, a bad policy, or a comparison that could not tell */
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
};

enum operands {
    OPERANDS_ONE,
    OPERANDS_SEVERAL,
    OPERANDS_PROGRAM, /* a command line: options end at its first word */
};

struct command {
    const char *name;
    int rank; /* --help lists the commands by this, lowest first */
    const char *summary;
    const char *synopsis;    /* completion takes the kinds of operand from here */
    const char *details;     /* help before the options */
    const char *exit_status; /* help after them, following "Exit status: " */

    const struct command_option *options; /* NULL, or ended by one without a name */
    enum operands operands;
    const char *operand; /* what that is, for the message when there is none; NULL if optional */

    int (*main)(const struct arguments *arguments);
    struct command *next;
};

void command_register(struct command *command);
const struct command *command_first(void);
const struct command *command_find(const char *name); /* or NULL */

/* Complains that there is none of that name, and returns the exit status. */
int refuse_command(const char *name);

/* At file scope, after the command's definition. */
#define REGISTER_COMMAND(command)                                                                  \
    __attribute__((constructor)) static void register_##command(void) {                            \
        command_register(&(command));                                                              \
    }

/* Prints "sidestream: ..." on standard error, and returns false. */
__attribute__((format(printf, 1, 2))) bool complain(const char *format, ...);

#endif
