#include "cli/help.h"

#include <stdlib.h>
#include <string.h>

enum {
    HELP_COLUMNS = 88
};

const struct command_option general_options[] = {
    {.name = "--help", .help = "show this text, or after a command, that command's"},
    {.name = "--lib-path", .help = "show what to put in LD_PRELOAD"},
    {.name = "--version", .help = "show the version"},
    {0},
};

void print_overview(FILE *out) {
    fputs("usage: sidestream COMMAND [ARGUMENTS]\n\n"
          "Moves a program's cuBLAS GEMMs onto side streams and prefetches their weights,\n"
          "without changing a bit of the results.\n\n",
          out);
    for (const struct command *command = command_first(); command; command = command->next) {
        fprintf(out, "  %-12s%s\n", command->name, command->summary);
    }
    fputc('\n', out);
    for (const struct command_option *option = general_options; option->name; option++) {
        fprintf(out, "  %-12s%s\n", option->name, option->help);
    }
}

/* The cursor is at `indent` already. */
static void print_wrapped(const char *text, int indent) {
    int column = indent;
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column > indent && column + 1 + length > HELP_COLUMNS) {
            column = printf("\n%*s", indent, "") - 1;
        }
        column += printf("%s%.*s", column > indent ? " " : "", length, text);
        text += length + (text[length] == ' ');
    }
    putchar('\n');
}

static int heading_length(const struct command_option *option) {
    return (int)(strlen(option->name) + (option->value ? 1 + strlen(option->value) : 0));
}

void print_help(const struct command *command) {
    printf("usage: sidestream %s %s\n\n%s", command->name, command->synopsis, command->details);
    int widest = 0;
    for (size_t i = 0; i < option_count(command); i++) {
        int length = heading_length(&command->options[i]);
        widest = length > widest ? length : widest;
    }
    for (size_t i = 0; i < option_count(command); i++) {
        const struct command_option *option = &command->options[i];
        printf("%s  %s%s%s%*s  ", i == 0 ? "\n" : "", option->name, option->value ? " " : "",
               option->value ? option->value : "", widest - heading_length(option), "");
        print_wrapped(option->help, widest + 4);
    }
    printf("\nExit status: %s", command->exit_status);
}

static int help(const struct arguments *arguments) {
    const char *name = arguments->operands[0];
    if (!name) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    const struct command *command = command_find(name);
    if (!command) {
        return refuse_command(name);
    }
    print_help(command);
    return EXIT_SUCCESS;
}

static struct command help_command = {
    .name = "help",
    .rank = 90,
    .summary = "show a command's usage and options",
    .synopsis = "[COMMAND]",
    .details = "Prints what `sidestream COMMAND --help` does. Alone, it lists the commands.\n",
    .exit_status = "0, or 2 if there is no such command.\n",
    .main = help,
};
REGISTER_COMMAND(help_command)
