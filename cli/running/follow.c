#include "cli/running/follow.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/running/clock.h"
#include "cli/signals.h"

enum {
    CHUNK_BYTES = 1 << 16,
    POLL_MILLISECONDS = 100, /* how soon a deadline, or a signal that wakes nothing, is seen */
    FIRST_PAUSE_MILLISECONDS = 10,
    LONGEST_PAUSE_MILLISECONDS = 500, /* between two tests for readiness */
};

struct course {
    struct run *run;
    struct subject *subject;
    double deadline;
    struct job *server; /* or NULL */
    bool is_loaded;     /* the client has started, and may end by telling the server to stop */
};

/* One that exits with 0 and leaves processes behind has gone into the background. */
static bool server_has_failed(const struct course *course) {
    struct job *server = course->server;
    job_update(server, 0);
    return server->has_exited &&
           (server->wait_status != 0 || (server->is_over && !course->is_loaded));
}

/* Sets the run's ending if so. */
static bool is_cut_short(const struct course *course) {
    struct run *run = course->run;
    if (course->server && server_has_failed(course)) {
        run->ending = ENDING_SERVER_EXITED;
        run->wait_status = course->server->wait_status;
    } else if (clock_now() > course->deadline) {
        run->ending = ENDING_TOO_SLOW;
    }
    return run->ending != ENDING_EXITED || signals_interrupted();
}

/* Sets `from_job` to -1 at the end of the output. */
static bool store_output(int *from_job, int file) {
    char chunk[CHUNK_BYTES];
    ssize_t count = read(*from_job, chunk, sizeof chunk);
    if (count < 0) {
        return complain("cannot read the program's output: %s", strerror(errno));
    }
    if (count == 0) {
        *from_job = -1;
    }
    return scratch_append(file, chunk, (size_t)count);
}

/* Like a shell's $(...), this waits for every process that holds the output open. */
static bool relay(struct course *course, struct job *job, int from_job) {
    struct input *input = &course->subject->input;
    while (from_job >= 0 || !job->has_exited) {
        if (is_cut_short(course)) {
            return true;
        }
        struct pollfd watched[] = {
            {.fd = from_job, .events = POLLIN}, input_wanted(input), job_wanted(job)};
        if (poll(watched, 3, POLL_MILLISECONDS) < 0 && errno != EINTR) {
            return complain("cannot wait for the program: %s", strerror(errno));
        }
        if ((watched[0].revents && !store_output(&from_job, course->run->output)) ||
            (watched[1].revents && !input_advance(input))) {
            return false;
        }
        job_update(job, 0);
    }
    course->run->wait_status = job->wait_status;
    return true;
}

/* The program, or a server's client. */
static bool follow_measured(struct course *course, struct job_plan plan) {
    struct run *run = course->run;
    int output[2];
    if (pipe2(output, O_CLOEXEC) != 0) {
        return complain("cannot make a pipe: %s", strerror(errno));
    }
    plan.input = input_begin_run(&course->subject->input);
    plan.output = output[1];
    plan.errors = run->plan.shows_errors ? STDERR_FILENO : run->errors;
    struct job job;
    double start = clock_now();
    bool started = plan.input >= 0 && job_start(&job, &plan);
    close(plan.input);
    close(output[1]);
    bool followed = started && relay(course, &job, output[0]);
    run->seconds = clock_now() - start;
    input_end_run(&course->subject->input);
    close(output[0]);
    return started && job_stop(&job) && followed;
}

static bool leave_out_the_shim(const void *context) {
    (void)context;
    return preload_remove();
}

#define SHELL_JOB(command)                                                                         \
    ((struct job_plan){(char *const[]){"/bin/sh", "-c", (char *)(command), NULL}, -1, -1, -1,      \
                       .set_environment = leave_out_the_shim})

static bool test_readiness(const struct course *course, bool *is_ready) {
    struct job test;
    if (!job_start(&test, &SHELL_JOB(course->subject->ready))) {
        return false;
    }
    while (!test.has_exited && !is_cut_short(course)) {
        job_update(&test, POLL_MILLISECONDS);
    }
    *is_ready = test.has_exited && test.wait_status == 0;
    return job_stop(&test);
}

/* The limit on readiness holds for this alone. */
static struct course while_starting(struct course course) {
    course.deadline = fmin(course.deadline, clock_now() + course.subject->ready_seconds);
    return course;
}

static bool wait_until_ready(struct course course) {
    bool is_ready = false;
    for (int pause = FIRST_PAUSE_MILLISECONDS; !is_ready && !is_cut_short(&course);) {
        if (!test_readiness(&course, &is_ready)) {
            return false;
        }
        job_update(course.server, is_ready ? 0 : pause);
        pause = 2 * pause < LONGEST_PAUSE_MILLISECONDS ? 2 * pause : LONGEST_PAUSE_MILLISECONDS;
    }
    if (course.run->ending == ENDING_TOO_SLOW) {
        course.run->ending = ENDING_NEVER_READY;
    }
    return true;
}

/* The load would go to that one, and compare it with itself. */
static bool no_other_server_answers(struct course course) {
    bool answers = false;
    return test_readiness(&course, &answers) &&
           (!answers || complain("the --ready command succeeds before the server has been started. "
                                 "Stop the server that answers it, or use another test"));
}

static bool follow_server(struct course course, struct job_plan plan) {
    struct run *run = course.run;
    struct job server;
    plan.input = -1;
    plan.output = plan.errors = run->plan.shows_errors ? STDERR_FILENO : run->server_log;
    plan.has_own_group = true;
    if ((course.subject->runs == 0 && !no_other_server_answers(while_starting(course))) ||
        !job_start(&server, &plan)) {
        return false;
    }
    course.server = &server;
    bool followed = wait_until_ready(while_starting(course));
    if (followed && !is_cut_short(&course)) {
        course.is_loaded = true;
        followed = follow_measured(&course, SHELL_JOB(course.subject->load));
    }
    return job_stop(&server) && followed;
}

bool follow(struct run *run, struct subject *subject, struct job_plan program) {
    double limit = run->plan.most_seconds > 0 ? run->plan.most_seconds : INFINITY;
    struct course course = {run, subject, .deadline = clock_now() + limit};
    return subject->load ? follow_server(course, program) : follow_measured(&course, program);
}
