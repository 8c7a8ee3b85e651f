#include "shim/observe/trace.h"
#include "shim/observe/record.h"
#include "shim/observe/timeline.h"
#include "shim/real/loader.h"
#include <nvtx3/nvToolsExtCuda.h>

enum {
    TIMES_DRAWN = 3,     /* a twin's steps are the same in each replay, and would fill the file */
    MOMENT_LENGTH = 100, /* of a fork or a join, in nanoseconds */
    MEMBERS_SIZE = 1024,
};

bool trace_is_on;

static nvtxDomainHandle_t domain;
static atomic_bool has_profiler;

/* What the thread is issuing. */
static _Thread_local struct issuing {
    void (*draw)(const struct issuing *issuing, uint64_t end);
    uint64_t start;
    CUstream home;
    int32_t device;
    struct record_step gemm;
    struct plan_summary *summary;
    bool has_range; /* the profiler's */
} current;

/* NVTX is headers alone: its first call loads the library that this variable names. */
static bool is_profiled(void) {
    return secure_getenv("NVTX_INJECTION64_PATH") != NULL;
}

void trace_open(void) {
    trace_is_on = timeline_open() || is_profiled();
}

void trace_attach_profiler(void) {
    static atomic_bool tried;
    if (is_profiled() && !atomic_exchange(&tried, true)) {
        char *error = loader_take_error();
        domain = nvtxDomainCreateA("sidestream");
        loader_restore_error(error);
        has_profiler = true;
    }
}

void trace_name_lane(CUstream stream, uint32_t lane) {
    char name[32];
    snprintf(name, sizeof name, "sidestream lane %u", lane);
    if (has_profiler) {
        nvtxNameCuStreamA(stream, lane != PREFETCH_LANE ? name : "sidestream prefetch");
    }
}

void trace_name_prefetch_stream(CUstream stream) {
    trace_name_lane(stream, PREFETCH_LANE);
}

#define SAYING(text)                                                                               \
    &(nvtxEventAttributes_t) {                                                                     \
        NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE, .messageType = NVTX_MESSAGE_TYPE_ASCII,       \
                                                     .message.ascii = (text)                       \
    }

/* Tells the profiler of a moment, and then does as timeline_begin. */
static bool begin_moment(const char *name) {
    if (has_profiler) {
        nvtxDomainMarkEx(domain, SAYING(name));
    }
    return timeline_begin();
}

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static struct words name_of(const struct record_step *step) {
    const struct record_shape *shape = &record->shapes[step->shape];
    struct words name = {"GEMM"};
    if (step->kind == STEP_WORK) {
        snprintf(name.text, WORDS_SIZE, "work (%" PRIu64 ")", step->amount);
    } else if (step->kind == STEP_KERNELS) {
        snprintf(name.text, WORDS_SIZE, "kernels (%" PRIu64 ")", step->amount);
    } else if (step->kind == STEP_PREFETCH) {
        snprintf(name.text, WORDS_SIZE, "prefetch %.32s",
                 words_for_bytes((double)step->amount).text);
    } else if (step->shape != SHAPE_OTHER) {
        snprintf(name.text, WORDS_SIZE, "GEMM %.96s %s",
                 words_for_shape(shape->m, shape->n, shape->k, shape->batch).text, shape->dtype);
    }
    return name;
}

static void draw_step(const struct record_step *step, const char *category, struct moment start,
                      uint64_t end) {
    const struct record_shape *shape = &record->shapes[step->shape];
    char members[MEMBERS_SIZE] = "";
    if (step->kind == STEP_GEMM) {
        snprintf(members, sizeof members, "\"outcome\":\"%s\",\"mode\":\"%s\",\"rule\":\"%s\"",
                 record->outcomes[step->outcome], shape->mode, timeline_escape(shape->rule).text);
    } else if (step->kind == STEP_PREFETCH) {
        snprintf(members, sizeof members, "\"bytes\":%" PRIu64, step->amount);
    }
    timeline_slice(start, end, category, name_of(step).text, members);
}

static void draw_waits(const char *name, int32_t device, uint32_t lanes, bool of_plan,
                       struct moment waiter) {
    for (; lanes != 0; lanes &= lanes - 1) {
        uint32_t track = timeline_lane(device, (uint32_t)__builtin_ctz(lanes), of_plan);
        timeline_arrow(name, (struct moment){track, 0}, waiter);
    }
}

static void draw_fork(CUstream home, struct moment start) {
    struct moment fork = {timeline_home(home), start.time - MOMENT_LENGTH};
    timeline_slice(fork, start.time, "host", "fork", "");
    timeline_arrow("fork", fork, start);
}

static void draw_gemm(const struct issuing *issuing, uint64_t end) {
    uint32_t lane = issuing->gemm.lane;
    struct moment start = {lane == RECORD_HOME ? timeline_home(issuing->home)
                                               : timeline_lane(issuing->device, lane, false),
                           issuing->start};
    draw_step(&issuing->gemm, "host", start, end);
    if (lane != RECORD_HOME) {
        draw_fork(issuing->home, start);
        draw_waits("wait", issuing->device, issuing->gemm.after & ~(1U << lane), false, start);
    }
}

/* The GPU's times are not known, so the steps share the launch call's evenly. */
static void draw_plan(const struct issuing *issuing, uint64_t end) {
    const struct plan_summary *summary = issuing->summary;
    uint64_t width = (end - issuing->start) / (summary->step_count + 2);
    struct moment on_home = {timeline_home(issuing->home), issuing->start};
    uint32_t pending = 0;
    for (uint32_t i = 0; i < summary->step_count && width > 0; i++) {
        const struct record_step *step = &summary->steps[i];
        bool is_home = step->lane == RECORD_HOME && step->kind != STEP_PREFETCH;
        uint32_t lane = step->kind == STEP_PREFETCH ? PREFETCH_LANE : step->lane;
        struct moment start = {is_home ? on_home.track : timeline_lane(issuing->device, lane, true),
                               issuing->start + (i + 1) * width};
        draw_step(step, "plan", start, start.time + width);
        uint32_t waits = pending & (step->kind == STEP_WORK ? UINT32_MAX : step->after);
        if (is_home) {
            draw_waits("join", issuing->device, waits, true, start);
            pending &= ~waits;
            on_home = start;
        } else {
            timeline_arrow("fork", on_home, start);
            draw_waits("wait", issuing->device, waits & ~(1U << lane), true, start);
            pending |= lane != PREFETCH_LANE ? 1U << lane : 0;
        }
    }
    if (pending != 0) {
        on_home.time = end - width;
        timeline_slice(on_home, end, "plan", "join", "");
        draw_waits("join", issuing->device, pending, true, on_home);
    }
}

static struct words name_of_replay(const struct plan_summary *summary) {
    struct words name;
    snprintf(name.text, WORDS_SIZE, "replay: %s",
             words_for_variant(summary != NULL ? &summary->variant : &(struct variant){0}));
    return name;
}

static void draw_replay(const struct issuing *issuing, uint64_t end) {
    timeline_slice((struct moment){timeline_home(issuing->home), issuing->start}, end, "host",
                   name_of_replay(issuing->summary).text, "");
    if (issuing->summary != NULL && issuing->summary->times_traced < TIMES_DRAWN) {
        issuing->summary->times_traced++;
        draw_plan(issuing, end);
    }
}

static void begin(struct issuing issuing, struct words name) {
    if (current.has_range) {
        nvtxDomainRangePop(domain);
    }
    current = issuing;
    current.has_range = has_profiler;
    if (current.has_range) {
        nvtxDomainRangePushEx(domain, SAYING(name.text));
    }
    current.start = now();
}

void trace_rerouted(CUstream home, int32_t device, uint32_t lane, uint32_t after, shape_id shape) {
    struct record_step gemm = {
        .kind = STEP_GEMM, .shape = shape, .lane = (uint8_t)lane, .after = (uint16_t)after};
    begin((struct issuing){draw_gemm, .home = home, .device = device, .gemm = gemm},
          name_of(&gemm));
}

void trace_inline(CUstream home, shape_id shape, enum outcome reason) {
    struct record_step gemm = {
        .kind = STEP_GEMM, .shape = shape, .lane = RECORD_HOME, .outcome = (uint8_t)reason};
    begin((struct issuing){draw_gemm, .home = home, .gemm = gemm}, name_of(&gemm));
}

void trace_replay(CUstream home, int32_t device, struct plan_summary *summary) {
    begin((struct issuing){draw_replay, .home = home, .device = device, .summary = summary},
          name_of_replay(summary));
}

void trace_end(void) {
    uint64_t end = now();
    if (current.has_range) {
        nvtxDomainRangePop(domain);
    }
    if (current.draw != NULL && timeline_begin()) {
        current.draw(&current, end);
        timeline_end();
    }
    current = (struct issuing){0};
}

void trace_join(CUstream home, int32_t device, uint32_t lanes) {
    if (begin_moment("join")) {
        struct moment join = {timeline_home(home), now()};
        timeline_slice(join, join.time + MOMENT_LENGTH, "host", "join", "");
        draw_waits("join", device, lanes, false, join);
        timeline_end();
    }
}

void trace_prefetch(CUstream home, int32_t device, uint64_t bytes, bool is_managed) {
    struct words name;
    snprintf(name.text, WORDS_SIZE, "%s %.32s", is_managed ? "migrate" : "prefetch",
             words_for_bytes((double)bytes).text);
    if (begin_moment(name.text)) {
        char members[MEMBERS_SIZE];
        snprintf(members, sizeof members, "\"bytes\":%" PRIu64, bytes);
        struct moment start = {timeline_lane(device, PREFETCH_LANE, false), now()};
        timeline_slice(start, start.time + MOMENT_LENGTH, "host", name.text, members);
        draw_fork(home, start);
        timeline_end();
    }
}

/* Of the arms that have one name, the trace has the last. */
static bool has_later_namesake(const struct search_record *search, uint32_t arm) {
    bool has = false;
    for (uint32_t later = arm + 1; later < search->arm_count; later++) {
        has |= words_for_variant(&search->arms[later].variant) ==
               words_for_variant(&search->arms[arm].variant);
    }
    return has;
}

void trace_search(bool is_loop, const struct search_record *search) {
    struct words name;
    snprintf(name.text, WORDS_SIZE, "guard chose %s", words_for_variant(&search->chosen));
    if (!begin_moment(name.text)) {
        return;
    }
    char members[MEMBERS_SIZE];
    int length =
        snprintf(members, sizeof members, "\"of\":\"%s\",\"baseline\":\"%s\",\"clock\":\"%s\"",
                 is_loop ? "loop" : "graph", words_for_variant(&search->baseline),
                 record->process.simulated ? "simulated" : "GPU");
    for (uint32_t i = 0; i < search->arm_count; i++) {
        const struct record_arm *arm = &search->arms[i];
        if (!has_later_namesake(search, i)) {
            length += snprintf(members + length, sizeof members - (size_t)length,
                               ",\"%s\":{\"ns\":%.0f,\"baseline_ns\":%.0f}",
                               words_for_variant(&arm->variant), 1e3 * arm->microseconds,
                               1e3 * arm->baseline_microseconds);
        }
    }
    struct moment start = {timeline_guard(), now()};
    timeline_slice(start, start.time + MOMENT_LENGTH, "guard", name.text, members);
    timeline_end();
}
