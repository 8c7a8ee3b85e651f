#include "cli/running/job.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/running/keeper.h"
#include "cli/signals.h"
#include "cli/ulimits.h"

enum {
    POLL_MILLISECONDS = 100
};

static bool redirect(int from, int to) {
    from = from >= 0 ? from : open("/dev/null", O_RDWR | O_CLOEXEC);
    return from >= 0 && dup2(from, to) >= 0;
}

/* Through a pipe, since any exit status could be the command's own. */
static _Noreturn void report_failure(int report) {
    int error = errno;
    _exit(write(report, &error, sizeof error) < 0 ? EXIT_TROUBLE : EXIT_SUCCESS);
}

static _Noreturn void become_command(const struct job_plan *plan, const sigset_t *mask,
                                     int report) {
    if ((!plan->has_own_group || setpgid(0, 0) == 0) &&
        (!plan->set_environment || plan->set_environment(plan->context)) &&
        redirect(plan->input, STDIN_FILENO) && redirect(plan->output, STDOUT_FILENO) &&
        redirect(plan->errors, STDERR_FILENO)) {
        signals_restore();
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(plan->words[0], plan->words);
    }
    report_failure(report);
}

static pid_t start_keeper(const struct job_plan *plan, int channel, int report) {
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask);
    pid_t keeper = fork();
    if (keeper == 0) {
        pid_t command = prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0 ? fork() : -1;
        if (command == 0) {
            become_command(plan, &mask, report);
        }
        if (command < 0) {
            report_failure(report);
        }
        /* It has to outlive a SIGKILL to the command line's group. */
        setpgid(0, 0);
        /* With no descriptor to spare, it could not list those that it has to close. */
        close(report);
        keeper_watch(command, channel);
    }
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return keeper;
}

bool job_start(struct job *job, const struct job_plan *plan) {
    int channel[2] = {-1, -1};
    int report[2] = {-1, -1};
    bool connected = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) == 0 &&
                     pipe2(report, O_CLOEXEC) == 0;
    *job = (struct job){plan->words[0], connected ? start_keeper(plan, channel[1], report[1]) : -1,
                        .channel = channel[0]};
    int error = errno;
    close(channel[1]);
    close(report[1]);
    bool started = job->keeper > 0 && read(report[0], &error, sizeof error) <= 0;
    close(report[0]);
    if (started) {
        return true;
    }
    if (job->keeper > 0) {
        job_stop(job);
    } else {
        close(job->channel);
    }
    return complain("cannot run %s: %s%s", plan->words[0], strerror(error), ulimit_advice(error));
}

struct pollfd job_wanted(const struct job *job) {
    return (struct pollfd){.fd = job->is_over ? -1 : job->channel, .events = POLLIN};
}

void job_update(struct job *job, int milliseconds) {
    struct pollfd wanted = job_wanted(job);
    if (poll(&wanted, 1, milliseconds) <= 0) {
        return;
    }
    int status = 0;
    job->is_over = read(job->channel, &status, sizeof status) != sizeof status;
    if (!job->has_exited) {
        /* With no word from the keeper, something has killed it. */
        job->wait_status = job->is_over ? W_EXITCODE(0, SIGKILL) : status;
        job->has_exited = true;
    }
}

bool job_stop(struct job *job) {
    const char *limit = job->has_exited ? ulimit_behind_ending(job->wait_status) : NULL;
    while (!job->is_over) {
        char order = signals_insisted() ? KEEPER_KILL : KEEPER_STOP;
        send(job->channel, &order, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
        job_update(job, POLL_MILLISECONDS);
    }
    close(job->channel);
    int status = 0;
    if (waitpid(job->keeper, &status, 0) != job->keeper || status != 0) {
        return complain("some of the program's processes could not be stopped");
    }
    return !limit ||
           complain("%s ended as a program does that meets the limit on %s", job->program, limit);
}
