#include "cli/signals.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>

static volatile sig_atomic_t deferred_signal;
static volatile sig_atomic_t current_child;

static void on_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    if (number == SIGPIPE) {
        return;
    }
    int saved_errno = errno;
    bool is_repeat = deferred_signal != 0;
    deferred_signal = number;
    /* A terminal signals the child itself. A second signal ends a child that ignored the first. */
    if (current_child > 0 && (is_repeat || info->si_code != SI_KERNEL)) {
        kill(current_child, is_repeat ? SIGKILL : number);
    }
    errno = saved_errno;
}

void signals_defer(void) {
    /* SIGPIPE is caught and not ignored, because an ignored signal stays so in the program. */
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE};
    const struct sigaction action = {.sa_sigaction = on_signal,
                                     .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction inherited;
        if (sigaction(numbers[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN) {
            sigaction(numbers[i], &action, NULL);
        }
    }
    /* While it is ignored, a child leaves no exit status. */
    signal(SIGCHLD, SIG_DFL);
}

void signals_forward_to(pid_t child) {
    current_child = child;
    if (child > 0 && deferred_signal != 0) {
        kill(child, deferred_signal);
    }
}

bool signals_interrupted(void) {
    return deferred_signal != 0;
}

void signals_deliver(void) {
    if (deferred_signal != 0) {
        signal(deferred_signal, SIG_DFL);
        raise(deferred_signal);
    }
}
