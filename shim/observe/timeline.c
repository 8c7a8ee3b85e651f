#include "shim/observe/timeline.h"

#include "shim/observe/record.h"
#include "shim/observe/trace_file.h"

#include <cuda.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Microseconds, by hand, since the program's locale may have a decimal comma. */
#define TIME "%" PRIu64 ".%03" PRIu64
#define TIME_OF(nanoseconds) (nanoseconds) / 1000, (nanoseconds) % 1000

/* Tracks pose as threads, with numbers above any that Linux gives out. */
enum {
    MOST_HOMES = 256,
    MOST_DEVICES = 16,
    LANES = PREFETCH_LANE + 1,
    GUARD_TRACK = 1 << 23,
    FIRST_HOME_TRACK,
    FIRST_LANE_TRACK = FIRST_HOME_TRACK + MOST_HOMES + 1,
};

static struct {
    uintptr_t stream;
    pid_t thread;
} homes[MOST_HOMES];
static uint32_t home_count;

static struct {
    bool is_named;
    uint64_t last_start;
} lanes[MOST_DEVICES * 2 * LANES];

static uint64_t arrows;

static void name_track(uint32_t track, const char *name) {
    trace_file_add("\"tid\":%u,\"ph\":\"M\",\"name\":\"thread_name\",\"args\":{\"name\":\"%s\"}",
                   track, name);
}

static void name_home(uint32_t index, uintptr_t stream, pid_t thread) {
    char address[32];
    snprintf(address, sizeof address, "%#" PRIxPTR, stream);
    char name[96] = "other home streams";
    if (index < MOST_HOMES) {
        snprintf(name, sizeof name, "home %s, thread %d",
                 stream == 0                                 ? "unknown"
                 : stream == (uintptr_t)CU_STREAM_LEGACY     ? "legacy"
                 : stream == (uintptr_t)CU_STREAM_PER_THREAD ? "per-thread"
                                                             : address,
                 thread);
        homes[index].stream = stream;
        homes[index].thread = thread;
    }
    name_track(FIRST_HOME_TRACK + index, name);
}

uint32_t timeline_home(uintptr_t stream) {
    static _Thread_local pid_t thread;
    thread = thread != 0 ? thread : (pid_t)syscall(SYS_gettid);
    uint32_t index = 0;
    while (index < home_count && index < MOST_HOMES &&
           (homes[index].stream != stream || homes[index].thread != thread)) {
        index++;
    }
    if (index == home_count) {
        name_home(home_count++, stream, thread);
    }
    return FIRST_HOME_TRACK + index;
}

uint32_t timeline_guard(void) {
    static bool is_named;
    if (!is_named) {
        name_track(GUARD_TRACK, "guard");
        is_named = true;
    }
    return GUARD_TRACK;
}

uint32_t timeline_lane(int32_t device, uint32_t lane, bool of_plan) {
    uint32_t index = (((uint32_t)device % MOST_DEVICES) * 2 + of_plan) * LANES + lane % LANES;
    if (!lanes[index].is_named) {
        char what[32] = "prefetches";
        if (lane != PREFETCH_LANE) {
            snprintf(what, sizeof what, "lane %u", lane);
        }
        char name[96];
        snprintf(name, sizeof name, "GPU %d %s%s", device, what, of_plan ? " in twins" : "");
        name_track(FIRST_LANE_TRACK + index, name);
        lanes[index].is_named = true;
    }
    return FIRST_LANE_TRACK + index;
}

void timeline_slice(struct moment start, uint64_t end, const char *category, const char *name,
                    const char *members) {
    if (start.track >= FIRST_LANE_TRACK) {
        lanes[start.track - FIRST_LANE_TRACK].last_start = start.time;
    }
    uint64_t length = end > start.time ? end - start.time : 1;
    trace_file_add("\"tid\":%u,\"ph\":\"X\",\"ts\":" TIME ",\"dur\":" TIME
                   ",\"cat\":\"%s\",\"name\":\"%s\",\"args\":{%s}",
                   start.track, TIME_OF(start.time), TIME_OF(length), category, name, members);
}

struct moment timeline_last_on(uint32_t lane_track) {
    return (struct moment){lane_track, lanes[lane_track - FIRST_LANE_TRACK].last_start};
}

void timeline_arrow(const char *name, struct moment from, struct moment to) {
    if (from.time == 0) {
        return;
    }
    /* Numbered apart from other processes', so that traces can be put together. */
    uint64_t id = record->process.id.pid << 30 | ++arrows;
    const struct moment ends[] = {from, to};
    for (uint32_t i = 0; i < 2; i++) {
        trace_file_add("\"tid\":%u,\"ph\":%s,\"ts\":" TIME ",\"cat\":\"order\",\"name\":\"%s\","
                       "\"id\":%" PRIu64,
                       ends[i].track, i == 0 ? "\"s\"" : "\"f\",\"bp\":\"e\"",
                       TIME_OF(ends[i].time), name, id);
    }
}
