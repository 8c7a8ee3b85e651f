#include "cli/signals.h"

#include <signal.h>
#include <stddef.h>

static volatile sig_atomic_t deferred_signal;
static volatile sig_atomic_t insisted;
static bool children_were_ignored;

static void on_interrupt(int number) {
    insisted = deferred_signal != 0;
    deferred_signal = number;
}

/* Not SIG_IGN, because an ignored signal stays so in the program. */
static void do_nothing(int number) {
    (void)number;
}

static void handle_unless_ignored(int number, void (*handler)(int)) {
    const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    struct sigaction inherited;
    if (sigaction(number, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN) {
        sigaction(number, &action, NULL);
    }
}

static void handle_interrupts(void (*handler)(int)) {
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        handle_unless_ignored(numbers[i], handler);
    }
}

void signals_survive_file_size_limit(void) {
    handle_unless_ignored(SIGXFSZ, do_nothing);
}

void signals_defer(void) {
    handle_interrupts(on_interrupt);
    handle_unless_ignored(SIGPIPE, do_nothing);
    /* While it is ignored, a child leaves no exit status. */
    children_were_ignored |= signal(SIGCHLD, SIG_DFL) == SIG_IGN;
}

void signals_restore(void) {
    handle_interrupts(SIG_DFL);
    signal(SIGCHLD, children_were_ignored ? SIG_IGN : SIG_DFL);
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
