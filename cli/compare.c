#include "cli/compare.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/terminal.h"

enum {
    CHUNK_BYTES = 1 << 16,
    EXCERPT_BYTES = 120,
    EXCERPT_LEAD_BYTES = 80, /* at most this much of an excerpt comes before the difference */
};

/* Whether a core was dumped is not the program's doing, so it is left out. */
static bool same_ending(int first, int second) {
    return WIFEXITED(first) ? WIFEXITED(second) && WEXITSTATUS(first) == WEXITSTATUS(second)
                            : WIFSIGNALED(second) && WTERMSIG(first) == WTERMSIG(second);
}

bool compare_trials(struct comparison *comparison, const struct trial *first,
                    const struct trial *second) {
    *comparison = (struct comparison){
        .first = first,
        .second = second,
        .status_differs = !same_ending(first->wait_status, second->wait_status),
        .line = 1,
    };
    char left[CHUNK_BYTES];
    char right[CHUNK_BYTES];
    ssize_t equal = 0;
    do {
        ssize_t left_count = pread(first->output, left, sizeof left, comparison->equal_bytes);
        ssize_t right_count = pread(second->output, right, sizeof right, comparison->equal_bytes);
        if (left_count < 0 || right_count < 0) {
            return complain("cannot read the program's output back: %s", strerror(errno));
        }
        for (equal = 0; equal < left_count && equal < right_count && left[equal] == right[equal];
             equal++) {
            if (left[equal] == '\n') {
                comparison->line++;
                comparison->line_start = comparison->equal_bytes + equal + 1;
            }
        }
        comparison->equal_bytes += equal;
        comparison->output_differs = left_count > 0 || right_count > 0;
    } while (equal > 0);
    return true;
}

bool comparison_differs(const struct comparison *comparison) {
    return comparison->status_differs || comparison->output_differs;
}

static void print_ending(int wait_status) {
    if (WIFEXITED(wait_status)) {
        printf("exit status %d\n", WEXITSTATUS(wait_status));
    } else {
        printf("killed by signal %d (%s)\n", WTERMSIG(wait_status),
               strsignal(WTERMSIG(wait_status)));
    }
}

static void print_excerpt(const struct comparison *comparison, const struct trial *trial) {
    bool starts_late = comparison->equal_bytes - comparison->line_start > EXCERPT_LEAD_BYTES;
    off_t start =
        starts_late ? comparison->equal_bytes - EXCERPT_LEAD_BYTES : comparison->line_start;
    char excerpt[EXCERPT_BYTES];
    ssize_t count = pread(trial->output, excerpt, sizeof excerpt, start);
    size_t length = count > 0 ? (size_t)count : 0;
    const char *newline = memchr(excerpt, '\n', length);
    printf("    %-12s %s", trial->label, starts_late ? "..." : "");
    print_escaped(stdout, excerpt, newline ? (size_t)(newline - excerpt) : length);
    puts(newline ? "" : length == sizeof excerpt ? "..." : "<end of output>");
}

void comparison_print(const struct comparison *comparison) {
    if (!comparison_differs(comparison)) {
        printf("  every run:  %" PRId64 " bytes of output, ", (int64_t)comparison->equal_bytes);
        print_ending(comparison->first->wait_status);
    }
    if (comparison->output_differs) {
        printf("  standard output first differs at line %" PRIu64 ", byte %" PRId64 ":\n",
               comparison->line, (int64_t)comparison->equal_bytes + 1);
        print_excerpt(comparison, comparison->first);
        print_excerpt(comparison, comparison->second);
    }
    if (comparison->status_differs) {
        printf("  the runs ended differently:\n    %-12s ", comparison->first->label);
        print_ending(comparison->first->wait_status);
        printf("    %-12s ", comparison->second->label);
        print_ending(comparison->second->wait_status);
    }
}
