#include "cli/command.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cli/terminal.h"

static struct command *commands;

void command_register(struct command *command) {
    struct command **place = &commands;
    while (*place && (*place)->rank < command->rank) {
        place = &(*place)->next;
    }
    command->next = *place;
    *place = command;
}

const struct command *command_first(void) {
    return commands;
}

const struct command *command_find(const char *name) {
    const struct command *command = commands;
    while (command && strcmp(command->name, name) != 0) {
        command = command->next;
    }
    return command;
}

bool complain(const char *format, ...) {
    progress_clear();
    va_list values;
    va_start(values, format);
    fputs("sidestream: ", stderr);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
    va_end(values);
    return false;
}

int refuse_command(const char *name) {
    complain("unknown command '%s'; see sidestream --help", name);
    return EXIT_TROUBLE;
}
