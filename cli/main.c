/* The sidestream command: reads the command line and hands over to a subcommand. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/preload.h"
#include "cli/signals.h"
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

static void print_overview(FILE *out) {
    fputs("usage: sidestream COMMAND [ARGUMENTS]\n\n"
          "Moves a program's cuBLAS GEMMs onto side streams and prefetches their weights,\n"
          "without changing a bit of the results.\n\n",
          out);
    for (const struct command *command = commands; command; command = command->next) {
        fprintf(out, "  %-12s%s\n", command->name, command->summary);
    }
    fputs("\n  --help      show this text, or after a command, that command's\n"
          "  --lib-path  show what to put in LD_PRELOAD\n"
          "  --version   show the version\n",
          out);
}

static int print_library_path(void) {
    char library[PATH_MAX];
    if (!preload_find_library(library)) {
        return EXIT_TROUBLE;
    }
    puts(library);
    return EXIT_SUCCESS;
}

static int start(const struct command *command, char **words) {
    struct arguments arguments;
    int status = arguments_read(&arguments, command, words) ? EXIT_SUCCESS : EXIT_TROUBLE;
    if (arguments.wants_help) {
        print_help(command);
    } else if (status == EXIT_SUCCESS) {
        status = command->main(&arguments);
    }
    arguments_free(&arguments);
    return status;
}

static int dispatch(char **words) {
    if (!words[0]) {
        print_overview(stderr);
        return EXIT_TROUBLE;
    }
    if (strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(words[0], "--version") == 0) {
        puts("sidestream " SIDESTREAM_VERSION);
        return EXIT_SUCCESS;
    }
    if (strcmp(words[0], "--lib-path") == 0) {
        return print_library_path();
    }
    for (const struct command *command = commands; command; command = command->next) {
        if (strcmp(words[0], command->name) == 0) {
            return start(command, words + 1);
        }
    }
    complain("unknown command '%s'; see sidestream --help", words[0]);
    return EXIT_TROUBLE;
}

/* Keeps files that are opened later off closed standard descriptors. An exec closes them again. */
static void hold_standard_descriptors(void) {
    int descriptor = 0;
    do {
        descriptor = open("/dev/null", O_RDONLY | O_CLOEXEC);
    } while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    if (descriptor >= 0) {
        close(descriptor);
    }
}

int main(int argc, char **argv) {
    hold_standard_descriptors();
    signals_survive_file_size_limit();
    int status = dispatch(argv + (argc > 0));
    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("cannot write to standard output: %s", strerror(errno));
        return EXIT_TROUBLE;
    }
    return status;
}
