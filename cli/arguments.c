#include "cli/arguments.h"

#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"

bool refuse_usage(const struct arguments *arguments, const char *format, ...) {
    char problem[512];
    va_list values;
    va_start(values, format);
    vsnprintf(problem, sizeof problem, format, values);
    va_end(values);
    return complain("%s\nusage: sidestream %s %s", problem, arguments->command->name,
                    arguments->command->synopsis);
}

size_t option_count(const struct command *command) {
    size_t count = 0;
    while (command->options && command->options[count].name) {
        count++;
    }
    return count;
}

/* Not getopt_long, whose abbreviations would break whenever an option is added. */
const struct command_option *option_find(const struct command *command, const char *name,
                                         size_t length) {
    for (const struct command_option *option = command->options; option && option->name; option++) {
        if (strlen(option->name) == length && strncmp(option->name, name, length) == 0) {
            return option;
        }
    }
    return NULL;
}

static char **row_of(const struct arguments *arguments, const struct command_option *option) {
    return arguments->rows + (size_t)(option - arguments->command->options) * arguments->row_length;
}

static void append(char **row, char *word) {
    while (*row) {
        row++;
    }
    *row = word;
}

/* Takes the option's words from `*rest`. */
static bool read_option(struct arguments *arguments, char ***rest) {
    char *word = *(*rest)++;
    size_t length = strcspn(word, "=");
    const struct command_option *option = option_find(arguments->command, word, length);
    if (!option) {
        return refuse_usage(arguments, "unknown option %.*s", (int)length, word);
    }
    char **row = row_of(arguments, option);
    if (row[0] && !option->repeatable) {
        return refuse_usage(arguments, "%s is given twice", option->name);
    }
    if (!option->value) {
        append(row, word);
        return !word[length] || refuse_usage(arguments, "%s takes no value", option->name);
    }
    char *value = word[length] ? word + length + 1 : *(*rest)++;
    if (!value || !value[0] || (!word[length] && strcmp(value, "--") == 0)) {
        return refuse_usage(arguments, "%s needs a value: %s %s", option->name, option->name,
                            option->value);
    }
    append(row, value);
    return true;
}

static bool check_operands(const struct arguments *arguments) {
    const struct command *command = arguments->command;
    if (!arguments->operands[0]) {
        return !command->operand || refuse_usage(arguments, "no %s was named", command->operand);
    }
    return command->operands != OPERANDS_ONE || !arguments->operands[1] ||
           refuse_usage(arguments, "unexpected argument %s", arguments->operands[1]);
}

bool arguments_read(struct arguments *arguments, const struct command *command, char **words) {
    *arguments = (struct arguments){.command = command, .row_length = 1};
    while (words[arguments->row_length - 1]) {
        arguments->row_length++;
    }
    arguments->rows = calloc((option_count(command) + 1) * arguments->row_length, sizeof(char *));
    if (!arguments->rows) {
        return complain("out of memory");
    }
    arguments->operands = arguments->rows + option_count(command) * arguments->row_length;
    char **next_operand = arguments->operands;
    bool options_ended = false;
    while (*words) {
        if (options_ended || (*words)[0] != '-' || !(*words)[1]) {
            *next_operand++ = *words++;
            options_ended |= command->operands == OPERANDS_PROGRAM;
        } else if (strcmp(*words, "--") == 0) {
            options_ended = true;
            words++;
        } else if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0) {
            arguments->wants_help = true;
            return true;
        } else if (!read_option(arguments, &words)) {
            return false;
        }
    }
    return check_operands(arguments);
}

void arguments_free(struct arguments *arguments) {
    free(arguments->rows);
}

char *const *option_values(const struct arguments *arguments, const char *name) {
    const struct command_option *option = option_find(arguments->command, name, strlen(name));
    assert(option);
    return row_of(arguments, option);
}

const char *option_value(const struct arguments *arguments, const char *name) {
    return option_values(arguments, name)[0];
}

bool option_given(const struct arguments *arguments, const char *name) {
    return option_value(arguments, name) != NULL;
}

bool option_integer(const struct arguments *arguments, const char *name, long least, long most,
                    long *number) {
    const char *text = option_value(arguments, name);
    if (!text) {
        return true;
    }
    char *end = NULL;
    errno = 0;
    *number = strtol(text, &end, 10);
    return (errno == 0 && *end == '\0' && *number >= least && *number <= most) ||
           refuse_usage(arguments, "%s %s: expected a whole number from %ld to %ld", name, text,
                        least, most);
}
