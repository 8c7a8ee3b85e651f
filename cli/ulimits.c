#include "cli/ulimits.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum {
    SHELL_STATUS_OF_SIGNALS = 128
};

static rlim_t limit_on(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

uint64_t ulimit_file_size(void) {
    return limit_on(RLIMIT_FSIZE);
}

const char *ulimit_advice(int error) {
    switch (error) {
    case EFBIG:
        return "; see ulimit -f";
    case EMFILE:
        return "; see ulimit -n";
    case EAGAIN:
        return "; see ulimit -u";
    case ENOMEM:
        return "; see ulimit -v";
    default:
        return "";
    }
}

const char *ulimit_behind_ending(int wait_status) {
    int number = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status)
                                          : WEXITSTATUS(wait_status) - SHELL_STATUS_OF_SIGNALS;
    if (number == SIGXFSZ && limit_on(RLIMIT_FSIZE) != RLIM_INFINITY) {
        return "file size (ulimit -f)";
    }
    /* The hard limit, which ulimit sets too, sends SIGKILL. */
    if ((number == SIGXCPU || number == SIGKILL) && limit_on(RLIMIT_CPU) != RLIM_INFINITY) {
        return "CPU time (ulimit -t)";
    }
    return NULL;
}
