#include "cli/running/keeper.h"

#include <dirent.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/running/clock.h"

enum {
    SECONDS_BEFORE_KILL = 10,
    SECONDS_BEFORE_GIVING_UP = 60, /* a process with much device memory is slow to die */
    SWEEP_MILLISECONDS = 50,       /* nothing announces an adoption */
    MOST_ASKED = 4096,
};

struct keeper {
    pid_t command;
    int channel;
    bool listening;
    double kill_time; /* infinite until the order to stop */
    size_t asked_count;
    pid_t asked[MOST_ASKED]; /* a second SIGTERM often cuts a clean shutdown short */
};

static int number_of(const struct dirent *entry) {
    char *end = NULL;
    long number = strtol(entry->d_name, &end, 10);
    return *end == '\0' ? (int)number : -1;
}

/* A pipe that the keeper held open would never end. */
static void close_all_but(int kept) {
    DIR *listing = opendir("/proc/self/fd");
    if (!listing) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing));) {
        int descriptor = number_of(entry);
        if (descriptor >= 0 && descriptor != kept && descriptor != dirfd(listing)) {
            close(descriptor);
        }
    }
    closedir(listing);
}

static bool is_my_child(pid_t pid) {
    siginfo_t info;
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static void ask_once(struct keeper *keeper, pid_t child) {
    for (size_t i = 0; i < keeper->asked_count; i++) {
        if (keeper->asked[i] == child) {
            return;
        }
    }
    if (keeper->asked_count < MOST_ASKED) {
        keeper->asked[keeper->asked_count++] = child;
        kill(child, SIGTERM);
    }
}

/* Grandchildren are left to their parents, until those have gone. */
static void signal_children(struct keeper *keeper) {
    DIR *processes = opendir("/proc");
    if (!processes) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = number_of(entry);
        if (pid <= 0 || !is_my_child(pid)) {
            continue;
        }
        if (clock_now() >= keeper->kill_time) {
            kill(pid, SIGKILL);
        } else {
            ask_once(keeper, pid);
        }
    }
    closedir(processes);
}

/* False once there is no child. */
static bool reap(const struct keeper *keeper) {
    int status = 0;
    pid_t child = 0;
    while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
        if (child == keeper->command) {
            send(keeper->channel, &status, sizeof status, MSG_NOSIGNAL);
        }
    }
    return child == 0;
}

static void take_order(struct keeper *keeper) {
    char order = KEEPER_STOP;
    keeper->listening = read(keeper->channel, &order, 1) == 1;
    double grace = order == KEEPER_KILL ? 0 : SECONDS_BEFORE_KILL;
    keeper->kill_time = fmin(keeper->kill_time, clock_now() + grace);
}

void keeper_watch(pid_t command, int channel) {
    struct keeper keeper = {command, channel, .listening = true, .kill_time = INFINITY};
    close_all_but(channel);
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    int exits = signalfd(-1, &child_signal, 0);
    while (reap(&keeper)) {
        bool stopping = isfinite(keeper.kill_time);
        if (clock_now() > keeper.kill_time + SECONDS_BEFORE_GIVING_UP) {
            _exit(EXIT_FAILURE);
        }
        if (stopping) {
            signal_children(&keeper);
        }
        struct pollfd watched[] = {{.fd = keeper.listening ? channel : -1, .events = POLLIN},
                                   {.fd = exits, .events = POLLIN}};
        poll(watched, 2, stopping || exits < 0 ? SWEEP_MILLISECONDS : -1);
        if (watched[0].revents) {
            take_order(&keeper);
        }
        struct signalfd_siginfo info;
        if (watched[1].revents && read(exits, &info, sizeof info) < 0) {
            exits = -1;
        }
    }
    _exit(EXIT_SUCCESS);
}
