#include "driver/queue.h"

#include "driver/judge.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

enum {
    MAX_QUEUED = 4096,
    HOST_FUNCTION_DELAY_MS = 20,
};

static uint64_t random_state;
static size_t queued;
static VECTOR(struct op *) ready;

/* One thread runs host functions, oldest first. It starts them unasked after a delay, because a
 * program may wait for one without calling CUDA. */
static VECTOR(struct op *) host_functions;
static bool host_thread_started, host_thread_wanted;
static pthread_cond_t host_thread_wakes = PTHREAD_COND_INITIALIZER;
static pthread_cond_t host_function_ended = PTHREAD_COND_INITIALIZER;

static uint64_t random_below(uint64_t bound) {
    return scramble(++random_state) % bound;
}

void queue_init(void) {
    random_state = scramble(setting("SIDESTREAM_SIM_SEED", 1));
}

static bool is_host_function(const struct op *op) {
    return op->work && op->work->type == CU_GRAPH_NODE_TYPE_HOST;
}

static void finish(struct op *op) {
    for (size_t i = 0; i < op->successors.count; i++) {
        struct op *next = op->successors.items[i];
        if (--next->unfinished_predecessors == 0 && !is_host_function(next)) {
            VECTOR_PUSH(ready, next);
        }
    }
    VECTOR_FREE(op->successors);
    free(op->work);
    op->work = NULL;
    op->done = true;
    queued--;
    op_release(op);
}

static void run_ready(size_t index) {
    struct op *op = ready.items[index];
    VECTOR_ERASE(ready, index);
    if (op->work) {
        judge_start(op);
        work_run(op->work);
    }
    finish(op);
}

/* Runs a random operation that the target needs; now and then, one that it does not. */
static bool step_toward(const struct op *target) {
    size_t start = ready.count ? random_below(ready.count) : 0;
    bool anything = random_below(4) == 0;
    for (size_t i = 0; i < ready.count; i++) {
        size_t index = (start + i) % ready.count;
        if (anything || op_follows(target, ready.items[index]->stamp)) {
            run_ready(index);
            return true;
        }
    }
    return false;
}

bool queue_advance(struct op *target) {
    while (!target->done) {
        if (!step_toward(target)) {
            host_thread_wanted = true;
            pthread_cond_signal(&host_thread_wakes);
            return false;
        }
    }
    return true;
}

static struct timespec milliseconds_from_now(uint64_t milliseconds) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    uint64_t nanoseconds = (uint64_t)time.tv_nsec + milliseconds * 1000000;
    time.tv_sec += (time_t)(nanoseconds / 1000000000);
    time.tv_nsec = (long)(nanoseconds % 1000000000);
    return time;
}

void queue_wait(struct op *target) {
    while (!queue_advance(target)) {
        struct timespec deadline =
            milliseconds_from_now(setting("SIDESTREAM_SIM_PATIENCE_MS", 30000));
        if (pthread_cond_timedwait(&host_function_ended, &driver_lock, &deadline) == ETIMEDOUT) {
            fault("deadlock", "%s waits for a host function that does not return", caller.function);
        }
    }
}

void queue_drain(void) {
    while (ready.count) {
        run_ready(random_below(ready.count));
    }
}

static void run_host_function(struct op *op) {
    /* Older host functions are done, so this leaves nothing that the operation waits for. */
    while (step_toward(op)) {
    }
    struct host_work host = op->work->host;
    pthread_mutex_unlock(&driver_lock);
    if (host.callback) {
        host.callback(host.stream, CUDA_SUCCESS, host.data);
    } else {
        host.function(host.data);
    }
    pthread_mutex_lock(&driver_lock);
    finish(op);
    pthread_cond_broadcast(&host_function_ended);
}

static void *host_thread(void *unused) {
    caller.in_host_function = true;
    pthread_mutex_lock(&driver_lock);
    for (;;) {
        while (!host_functions.count) {
            host_thread_wanted = false;
            pthread_cond_wait(&host_thread_wakes, &driver_lock);
        }
        struct timespec deadline = milliseconds_from_now(HOST_FUNCTION_DELAY_MS);
        while (!host_thread_wanted &&
               pthread_cond_timedwait(&host_thread_wakes, &driver_lock, &deadline) == 0) {
        }
        host_thread_wanted = true;
        struct op *op = host_functions.items[0];
        VECTOR_ERASE(host_functions, 0);
        run_host_function(op);
    }
    return unused;
}

static void start_host_thread(void) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    if (pthread_create(&thread, NULL, host_thread, NULL) != 0) {
        fault("host-memory", "the simulator cannot start a thread");
    }
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    host_thread_started = true;
}

void queue_add(struct op *op) {
    op->references++;
    queued++;
    if (is_host_function(op)) {
        VECTOR_PUSH(host_functions, op);
        if (!host_thread_started) {
            start_host_thread();
        }
        pthread_cond_signal(&host_thread_wakes);
    } else if (!op->unfinished_predecessors) {
        VECTOR_PUSH(ready, op);
    }
    while (queued > MAX_QUEUED && ready.count) {
        run_ready(random_below(ready.count));
    }
}
