#include "cli/completion/candidates.h"

#include <ctype.h>
#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/help.h"
#include "cli/terminal.h"
#include "shim/formats/lineage.h"

#define SYNOPSIS_MARKS " []|."

struct term {
    const char *text;
    size_t length; /* 0 at the end */
};

static bool is(struct term term, const char *word) {
    return term.length == strlen(word) && strncmp(term.text, word, term.length) == 0;
}

static struct term term_after(struct term term) {
    const char *text = term.text + term.length;
    text += strspn(text, SYNOPSIS_MARKS);
    return (struct term){text, strcspn(text, SYNOPSIS_MARKS)};
}

/* The next term of the synopsis that is neither an option nor its value. */
static struct term operand_after(const struct command *command, struct term term) {
    for (term = term_after(term); term.text[0] == '-'; term = term_after(term)) {
        const struct command_option *option = option_find(command, term.text, term.length);
        term = option && option->value ? term_after(term) : term;
    }
    return term;
}

static struct term first_operand(const struct command *command) {
    return operand_after(command, (struct term){command->synopsis, 0});
}

static bool takes_operand(const struct command *command, const char *kind) {
    struct term term = first_operand(command);
    while (term.length > 0 && !is(term, kind)) {
        term = operand_after(command, term);
    }
    return term.length > 0;
}

static void list_commands(void) {
    for (const struct command *command = command_first(); command; command = command->next) {
        printf("%s\t%s\n", command->name, command->summary);
    }
}

static void list_processes_with_the_shim(void) {
    DIR *processes = opendir("/proc");
    if (!processes) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(processes));) {
        uint32_t pid = (uint32_t)strtoul(entry->d_name, NULL, 10);
        if (pid != 0 && pid != (uint32_t)getpid() && lineage_has_shim(pid)) {
            char command[100];
            lineage_read_command(pid, command, sizeof command);
            printf("%" PRIu32 "\t", pid);
            print_escaped(stdout, command, strlen(command));
            putchar('\n');
        }
    }
    closedir(processes);
}

/* Those that may still be given. */
static void offer_options(const struct command *command, char *const *words) {
    puts("words");
    for (const struct command_option *option = command->options; option && option->name; option++) {
        bool is_given = false;
        for (char *const *word = words; word[1]; word++) {
            is_given |= option_find(command, *word, strcspn(*word, "=")) == option;
        }
        if (!is_given || option->repeatable) {
            printf("%s\t%s\n", option->name, option->help);
        }
    }
    puts("--help\tshow this command's usage and options");
}

static void offer_value(const struct command_option *option) {
    const char *kind = option && option->value ? option->value : "";
    puts(strcmp(kind, "FILE") == 0      ? "files"
         : strcmp(kind, "FOLDER") == 0  ? "folders"
         : strcmp(kind, "COMMAND") == 0 ? "commands"
                                        : "words");
    if (strcmp(kind, "PID") == 0) {
        list_processes_with_the_shim();
    }
}

static void offer_operands(const struct command *command) {
    puts(takes_operand(command, "FILE")     ? "files"
         : takes_operand(command, "FOLDER") ? "folders"
                                            : "words");
    if (takes_operand(command, "PID")) {
        list_processes_with_the_shim();
    }
    if (takes_operand(command, "COMMAND")) {
        list_commands();
    }
    for (struct term term = first_operand(command); term.length > 0;
         term = operand_after(command, term)) {
        if (islower((unsigned char)term.text[0])) {
            printf("%.*s\t\n", (int)term.length, term.text);
        }
    }
}

/* Where the words before the last have led. */
struct position {
    char *const *word; /* the last, or the first of a program's */
    const struct command_option *awaits_value;
    bool options_ended, has_operand;
};

/* As arguments_read goes through them, but a mistake stops nothing. */
static struct position walk(const struct command *command, char *const *words) {
    struct position at = {.word = words};
    for (; at.word[1]; at.word++) {
        const char *word = *at.word;
        if (at.awaits_value) {
            at.awaits_value = NULL;
        } else if (at.options_ended || word[0] != '-' || !word[1]) {
            at.has_operand = true;
            if (command->operands == OPERANDS_PROGRAM) {
                break;
            }
        } else {
            const struct command_option *option = option_find(command, word, strlen(word));
            at.awaits_value = option && option->value ? option : NULL;
            at.options_ended = strcmp(word, "--") == 0;
        }
    }
    return at;
}

/* The first word is the command's name. */
static void offer_arguments(const struct command *command, char *const *words) {
    struct position at = walk(command, words + 1);
    const char *word = *at.word;
    bool is_option = !at.options_ended && word[0] == '-';
    bool takes_more =
        first_operand(command).length > 0 && !(at.has_operand && command->operands == OPERANDS_ONE);
    if (at.awaits_value) {
        offer_value(at.awaits_value);
    } else if (is_option && strchr(word, '=')) {
        offer_value(option_find(command, word, strcspn(word, "=")));
    } else if (!is_option && command->operands == OPERANDS_PROGRAM) {
        printf("program %td\n", at.word - words + 1);
    } else if (!is_option && takes_more) {
        offer_operands(command);
    } else if (!at.options_ended) {
        offer_options(command, words);
    } else {
        puts("words");
    }
}

void print_candidates(char *const *words) {
    const struct command *command = words[0] && words[1] ? command_find(words[0]) : NULL;
    if (command) {
        offer_arguments(command, words);
        return;
    }
    puts("words");
    if (!words[0] || words[1]) {
        return;
    }
    if (words[0][0] != '-') {
        list_commands();
        return;
    }
    for (const struct command_option *option = general_options; option->name; option++) {
        printf("%s\t%s\n", option->name, option->help);
    }
}
