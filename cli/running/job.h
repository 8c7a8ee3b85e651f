/* A command and every process that it starts. They all end with the job, even if this process is
 * killed. */
#ifndef SIDESTREAM_CLI_RUNNING_JOB_H
#define SIDESTREAM_CLI_RUNNING_JOB_H

#include <poll.h>
#include <stdbool.h>
#include <sys/types.h>

struct job_plan {
    char *const *words;
    int input, output, errors; /* -1 for /dev/null */
    bool has_own_group;        /* so that its `kill 0` reaches nothing else */
    /* Called in the new process, if it is not NULL. It sets errno on failure. */
    bool (*set_environment)(const void *context);
    const void *context;
};

struct job {
    const char *program;
    pid_t keeper;
    int channel;
    bool has_exited; /* the command itself, with this status */
    int wait_status;
    bool is_over; /* no process is left */
};

/* Complains on failure. On success the job needs job_stop. */
bool job_start(struct job *job, const struct job_plan *plan);

/* What to poll for. */
struct pollfd job_wanted(const struct job *job);

/* Brings the job's fields up to date. Returns early if there is news, or a signal. */
void job_update(struct job *job, int milliseconds);

/* Sends SIGTERM to what is left, and SIGKILL after 10 seconds or a second interrupt. Returns when
 * all have gone, or complains. It also fails if a limit has ended the command, which says nothing
 * of the shim. */
bool job_stop(struct job *job);

#endif
