/* The help texts, made from the commands and their tables of options. */
#ifndef SIDESTREAM_CLI_HELP_H
#define SIDESTREAM_CLI_HELP_H

#include <stdio.h>

#include "cli/command.h"

/* Those that stand in place of a command, ended by one without a name. */
extern const struct command_option general_options[];

void print_overview(FILE *out);
void print_help(const struct command *command);

#endif
