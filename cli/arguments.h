/* Reads a command's words by its table of options, which also makes its help and completion. */
#ifndef SIDESTREAM_CLI_ARGUMENTS_H
#define SIDESTREAM_CLI_ARGUMENTS_H

#include <stdbool.h>
#include <stddef.h>

struct command;

struct command_option {
    const char *name;  /* "--policy" */
    const char *value; /* NULL for a flag. The shells complete a FILE, FOLDER, PID or COMMAND. */
    const char *help;  /* wrapped when it is printed */
    bool repeatable;
};

#define POLICY_OPTION                                                                              \
    {                                                                                              \
        .name = "--policy", .value = "FILE",                                                       \
        .help = "use this policy, instead of SIDESTREAM_POLICY or the default places"              \
    }
#define JSON_OPTION                                                                                \
    { .name = "--json", .help = "print one JSON object instead of text" }

size_t option_count(const struct command *command);

/* By the first `length` bytes of `name`. NULL if there is none. */
const struct command_option *option_find(const struct command *command, const char *name,
                                         size_t length);

struct arguments {
    const struct command *command;
    char **operands; /* ended by NULL */
    bool wants_help;
    size_t row_length;
    char **rows; /* the values of each option, and then the operands */
};

/* Complains of bad usage. Either way, `arguments` needs arguments_free. */
bool arguments_read(struct arguments *arguments, const struct command *command, char **words);
void arguments_free(struct arguments *arguments);

/* `name` must be in the command's table. */
bool option_given(const struct arguments *arguments, const char *name);
const char *option_value(const struct arguments *arguments, const char *name);   /* or NULL */
char *const *option_values(const struct arguments *arguments, const char *name); /* ended by NULL */

/* Leaves `number` alone if the option was not given. Complains of a bad value. */
bool option_integer(const struct arguments *arguments, const char *name, long least, long most,
                    long *number);

/* Complains, adds the synopsis, and returns false. */
__attribute__((format(printf, 2, 3))) bool refuse_usage(const struct arguments *arguments,
                                                        const char *format, ...);

#endif
