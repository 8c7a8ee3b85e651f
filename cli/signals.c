#include "cli/signals.h"

#include <signal.h>
#include <stddef.h>

static volatile sig_atomic_t deferred_signal;
static volatile sig_atomic_t insisted;

static void on_signal(int number) {
    if (number != SIGPIPE) {
        insisted = deferred_signal != 0;
        deferred_signal = number;
    }
}

static void handle_unless_ignored(void (*handler)(int)) {
    /* SIGPIPE is caught and not ignored, because an ignored signal stays so in the program. */
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE};
    const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction inherited;
        if (sigaction(numbers[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN) {
            sigaction(numbers[i], &action, NULL);
        }
    }
}

void signals_defer(void) {
    handle_unless_ignored(on_signal);
    /* While it is ignored, a child leaves no exit status. */
    signal(SIGCHLD, SIG_DFL);
}

void signals_restore_defaults(void) {
    handle_unless_ignored(SIG_DFL);
}

bool signals_interrupted(void) {
    return deferred_signal != 0;
}

bool signals_insisted(void) {
    return insisted != 0;
}

void signals_deliver(void) {
    if (deferred_signal != 0) {
        signal(deferred_signal, SIG_DFL);
        raise(deferred_signal);
    }
}
