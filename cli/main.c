/* The sidestream command: reads the command line and hands over to a subcommand. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/completion/candidates.h"
#include "cli/help.h"
#include "cli/preload.h"
#include "cli/signals.h"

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
    if (strcmp(words[0], COMPLETION_REQUEST) == 0) {
        print_candidates(words + 1);
        return EXIT_SUCCESS;
    }
    const struct command *command = command_find(words[0]);
    return command ? start(command, words + 1) : refuse_command(words[0]);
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
