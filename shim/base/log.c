#include "shim/base/log.h"
#include <signal.h>
#include <stdarg.h>
#include <strings.h>

enum {
    UNREAD = LOG_DEBUG + 1
};

_Atomic int32_t log_threshold = UNREAD;

static void read_threshold(void) {
    static const char *const names[] = {"off", "error", "warn", "info", "debug"};
    const char *value = getenv("SIDESTREAM_LOG");
    for (int32_t level = LOG_OFF; value != NULL && level <= LOG_DEBUG; level++) {
        if (strcasecmp(value, names[level]) == 0) {
            log_threshold = level;
            return;
        }
    }
    if (atomic_exchange(&log_threshold, LOG_WARN) == UNREAD && value != NULL && value[0] != '\0') {
        log_message(LOG_WARN, "SIDESTREAM_LOG=%s is not off, error, warn, info or debug", value);
    }
}

/* If nobody reads stderr any more, the write must not kill the program with SIGPIPE; nor
 * with SIGXFSZ, if it is a file at its limit. */
static void write_without_signal(const char *text, size_t length) {
    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    if (write(STDERR_FILENO, text, length) < 0 && (errno == EPIPE || errno == EFBIG)) {
        sigtimedwait(&signals, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void log_message(enum log_level level, const char *format, ...) {
    if (log_threshold == UNREAD) {
        read_threshold();
    }
    if (!log_may_want(level)) {
        return;
    }
    KEEP_ERRNO();
    char line[1536] = "sidestream: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    length = strlen(line);
    line[length] = '\n';
    write_without_signal(line, length + 1);
}
