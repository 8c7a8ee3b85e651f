#include "cli/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/signals.h"
#include "cli/stats.h"

enum {
    CHUNK_BYTES = 1 << 16,
    POLL_MILLISECONDS = 100, /* how soon an exit or a signal that wakes no descriptor is seen */
};

static bool set_environment(const struct trial *trial, const struct trial_setup *setup) {
    if (!trial->shimmed) {
        return preload_remove();
    }
    /* With the shim switched off, the comparison would be of plain with plain. */
    return preload_apply(&setup->preload) && unsetenv("SIDESTREAM") == 0 &&
           stats_request(setup->scratch.folder);
}

/* Returns the child, or -1 with errno set. The child reports a failed exec through a pipe, since
 * any exit status could be the program's own. */
static pid_t spawn(const struct trial *trial, const struct trial_setup *setup, int in, int out) {
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0) {
        return -1;
    }
    pid_t child = fork();
    if (child == 0) {
        if (set_environment(trial, setup) && dup2(in, STDIN_FILENO) >= 0 &&
            dup2(out, STDOUT_FILENO) >= 0) {
            execvp(setup->program[0], setup->program);
        }
        int error = errno;
        _exit(write(report[1], &error, sizeof error) < 0 ? EXIT_TROUBLE : EXIT_NOT_FOUND);
    }
    int error = errno;
    close(report[1]);
    if (child > 0 && read(report[0], &error, sizeof error) > 0) {
        waitpid(child, NULL, 0);
        child = -1;
    }
    close(report[0]);
    errno = error;
    return child;
}

static bool has_exited(pid_t child) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

/* Sets `from_child` to -1 at the end of the output. */
static bool store_output(int *from_child, int file) {
    char chunk[CHUNK_BYTES];
    ssize_t count = read(*from_child, chunk, sizeof chunk);
    if (count < 0) {
        return complain("cannot read the program's output: %s", strerror(errno));
    }
    if (count == 0) {
        *from_child = -1;
    }
    return scratch_append(file, chunk, (size_t)count);
}

/* Like a shell's $(...), this waits for every process that holds the output open. */
static bool relay(pid_t child, struct input *input, int from_child, int file) {
    while (!signals_interrupted()) {
        struct pollfd watched[] = {{.fd = from_child, .events = POLLIN}, input_wanted(input)};
        if (from_child < 0 && (watched[1].fd < 0 || has_exited(child))) {
            return true;
        }
        if (poll(watched, 2, POLL_MILLISECONDS) < 0 && errno != EINTR) {
            return complain("cannot wait for the program: %s", strerror(errno));
        }
        if ((watched[0].revents && !store_output(&from_child, file)) ||
            (watched[1].revents && !input_advance(input))) {
            return false;
        }
    }
    return false;
}

bool trial_run(struct trial *trial, struct trial_setup *setup) {
    int output[2];
    if (pipe2(output, O_CLOEXEC) != 0) {
        return complain("cannot make a pipe: %s", strerror(errno));
    }
    pid_t child = -1;
    int input = input_begin_run(&setup->input);
    if (input >= 0) {
        child = spawn(trial, setup, input, output[1]);
        if (child < 0) {
            complain("cannot run %s: %s", setup->program[0], strerror(errno));
        }
        close(input);
    }
    close(output[1]);

    signals_forward_to(child);
    bool followed = child > 0 && relay(child, &setup->input, output[0], trial->output);
    input_end_run(&setup->input);
    close(output[0]);
    if (child > 0) {
        if (!followed && !signals_interrupted()) {
            kill(child, SIGKILL);
        }
        if (waitpid(child, &trial->wait_status, 0) < 0) {
            followed = complain("cannot wait for the program: %s", strerror(errno));
        }
    }
    signals_forward_to(0);
    return followed && !signals_interrupted();
}
