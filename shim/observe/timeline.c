#include "shim/observe/timeline.h"
#include "shim/base/locks.h"
#include "shim/base/log.h"
#include "shim/formats/file_name.h"
#include "shim/observe/files.h"
#include "shim/observe/record.h"
#include <stdarg.h>
#include <sys/file.h>
#include <sys/syscall.h>

/* An array, since Perfetto reads one that a kill has cut short, and refuses such an object. */
#define ENDING "\n]\n"
#define ENDING_WHEN_CUT                                                                            \
    ",\n{\"pid\":%d,\"ph\":\"M\",\"name\":\"process_labels\",\"args\":{\"labels\":\"trace ended "  \
    "early\"}}" ENDING

/* Microseconds, by hand, since the program's locale may have a decimal comma. */
#define TIME "%" PRIu64 ".%03" PRIu64
#define TIME_OF(nanoseconds) (nanoseconds) / 1000, (nanoseconds) % 1000

enum {
    FORMAT_VERSION = 1,
    DEFAULT_MIB = 64,
    MOST_MIB = 1 << 20,
    EVENT_CAPACITY = 2048,
    BATCH_CAPACITY = 8 * EVENT_CAPACITY,
    ENDING_LENGTH = sizeof ENDING - 1,
    ENDING_ROOM = sizeof ENDING_WHEN_CUT + 16,
};

/* Tracks pose as threads, with numbers above any that Linux gives out. */
enum {
    MOST_HOMES = 256,
    MOST_DEVICES = 16,
    LANES = PREFETCH_LANE + 1,
    GUARD_TRACK = 1 << 23,
    FIRST_HOME_TRACK,
    FIRST_LANE_TRACK = FIRST_HOME_TRACK + MOST_HOMES + 1,
    END_OF_TRACKS = FIRST_LANE_TRACK + MOST_DEVICES * 2 * LANES,
};

static struct track {
    bool is_named;
    pid_t thread;    /* of a home's track */
    CUstream stream; /* likewise */
    uint64_t last_start;
} tracks[END_OF_TRACKS - GUARD_TRACK];

static struct named_file file;

static struct {
    struct lock lock;
    atomic_bool has_room;
    uint64_t length, limit; /* the first leaves the ending out */
    uint64_t arrows;
    size_t batch_length;
    char batch[BATCH_CAPACITY + sizeof ENDING];
} output = {.lock = NEW_LOCK(RANK_FILE)};

static uint64_t read_limit(void) {
    const char *text = getenv("SIDESTREAM_TRACE_MIB");
    char *end = NULL;
    uint64_t mib = text != NULL && text[0] != '\0' ? strtoull(text, &end, 10) : DEFAULT_MIB;
    if (end != NULL && (*end != '\0' || mib == 0 || mib > MOST_MIB)) {
        log_message(LOG_WARN, "SIDESTREAM_TRACE_MIB=%s is not from 1 to %d, so the limit is %d",
                    text, MOST_MIB, DEFAULT_MIB);
        mib = DEFAULT_MIB;
    }
    return mib << 20 < file_size_limit() ? mib << 20 : file_size_limit();
}

/* "trace.json" becomes "trace.PID.json". */
static bool take_name_of_own(void) {
    char shared[PATH_MAX];
    memcpy(shared, file.path, sizeof shared);
    if (!file_name_add_number(shared, getpid(), file.path)) {
        errno = ENAMETOOLONG;
        return false;
    }
    close(file.descriptor);
    file.descriptor = -1;
    log_message(LOG_WARN, "another process is tracing to %s, so this one takes %s", shared,
                file.path);
    named_file_set_earlier_aside(&file);
    return named_file_keep_open(&file, O_CREAT);
}

static bool write_all(const char *text, size_t length) {
    return pwrite(file.descriptor, text, length, (off_t)output.length) == (ssize_t)length;
}

static void stop(const char *cause) {
    output.has_room = false;
    char ending[ENDING_ROOM];
    size_t length = (size_t)snprintf(ending, sizeof ending, ENDING_WHEN_CUT, getpid());
    if (file.descriptor >= 0 && output.length > 0) {
        /* A full disk may have room for the plain ending alone. */
        length = write_all(ending, length)          ? length
                 : write_all(ENDING, ENDING_LENGTH) ? ENDING_LENGTH
                                                    : 0;
        (void)!ftruncate(file.descriptor, (off_t)(output.length + length));
    }
    log_message(LOG_WARN, "the trace in %s ends here: %s", file.path, cause);
}

static void flush(void) {
    size_t length = output.batch_length;
    output.batch_length = 0;
    memcpy(output.batch + length, ENDING, ENDING_LENGTH);
    errno = ENOSPC; /* which a short write does not set */
    if (!output.has_room) {
        return;
    }
    if (!named_file_keep_open(&file, 0)) {
        stop("the file is gone");
    } else if (output.length + length + ENDING_ROOM > output.limit) {
        stop("it has reached its limit, which SIDESTREAM_TRACE_MIB sets");
    } else if (!write_all(output.batch, length + ENDING_LENGTH)) {
        stop(strerror(errno));
    } else {
        output.length += length;
    }
}

static void write_head(void) {
    const struct record_process *process = &record->process;
    struct escaped rank = timeline_escape(process->rank);
    output.batch_length = (size_t)snprintf(
        output.batch, BATCH_CAPACITY,
        "[{\"pid\":%d,\"ph\":\"M\",\"name\":\"process_name\",\"args\":{"
        "\"name\":\"%s, rank %s (host times%s)\",\"sidestream_trace_version\":%d,"
        "\"simulated\":%s,\"host\":\"%s\",\"rank\":\"%s\"}}",
        getpid(), timeline_escape(process->program).text, rank.text,
        process->simulated ? ", simulated GPU" : "", FORMAT_VERSION,
        process->simulated ? "true" : "false", timeline_escape(process->host).text, rank.text);
    flush();
}

bool timeline_open(void) {
    if (!named_file_choose(&file, "SIDESTREAM_TRACE")) {
        return false;
    }
    output.limit = read_limit();
    /* A pipe would make the program wait for its reader. */
    if (file.is_stream || output.limit < BATCH_CAPACITY) {
        return named_file_refuse(&file, file.is_stream ? "it must be a file of its own"
                                                       : "the file size limit is too low");
    }
    output.has_room = named_file_keep_open(&file, O_CREAT) &&
                      (flock(file.descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
                       take_name_of_own()) &&
                      ftruncate(file.descriptor, 0) == 0;
    if (!output.has_room) {
        return named_file_refuse(&file, strerror(errno));
    }
    write_head();
    return output.has_room;
}

bool timeline_begin(void) {
    return output.has_room && lock_take(&output.lock) != NULL;
}

/* `format` gives the members of one event, other than its process. */
__attribute__((format(printf, 1, 2))) static void add_event(const char *format, ...) {
    if (output.batch_length + EVENT_CAPACITY > BATCH_CAPACITY) {
        flush();
    }
    char *event = output.batch + output.batch_length;
    int length =
        snprintf(event, EVENT_CAPACITY, ",\n{\"pid\":%" PRIu64 ",", record->process.id.pid);
    va_list arguments;
    va_start(arguments, format);
    length += vsnprintf(event + length, (size_t)(EVENT_CAPACITY - length), format, arguments);
    va_end(arguments);
    if (length < EVENT_CAPACITY) {
        event[length] = '}';
        output.batch_length += (size_t)length + 1;
    }
}

void timeline_end(void) {
    flush();
    lock_leave(&output.lock);
}

struct escaped timeline_escape(const char *text) {
    struct escaped escaped;
    char clean[sizeof escaped.text / 2];
    snprintf(clean, sizeof clean, "%s", text);
    words_clean(clean, sizeof clean);
    char *end = escaped.text;
    for (const char *at = clean; *at != '\0'; at++) {
        if (*at == '"' || *at == '\\') {
            *end++ = '\\';
        }
        *end++ = *at;
    }
    *end = '\0';
    return escaped;
}

static uint32_t name_track(uint32_t track, const char *name) {
    if (!tracks[track - GUARD_TRACK].is_named) {
        tracks[track - GUARD_TRACK].is_named = true;
        add_event("\"tid\":%u,\"ph\":\"M\",\"name\":\"thread_name\",\"args\":{\"name\":\"%s\"}",
                  track, name);
    }
    return track;
}

uint32_t timeline_home(CUstream stream) {
    static _Thread_local pid_t thread;
    thread = thread != 0 ? thread : (pid_t)syscall(SYS_gettid);
    for (uint32_t track = FIRST_HOME_TRACK; track < FIRST_HOME_TRACK + MOST_HOMES; track++) {
        struct track *home = &tracks[track - GUARD_TRACK];
        if (!home->is_named) {
            *home = (struct track){.thread = thread, .stream = stream};
            char address[32];
            char name[96];
            snprintf(address, sizeof address, "%p", (void *)stream);
            snprintf(name, sizeof name, "home %s, thread %d",
                     stream == NULL                   ? "unknown"
                     : stream == CU_STREAM_LEGACY     ? "legacy"
                     : stream == CU_STREAM_PER_THREAD ? "per-thread"
                                                      : address,
                     thread);
            name_track(track, name);
        }
        if (home->stream == stream && home->thread == thread) {
            return track;
        }
    }
    return name_track(FIRST_HOME_TRACK + MOST_HOMES, "other home streams");
}

uint32_t timeline_guard(void) {
    return name_track(GUARD_TRACK, "guard");
}

uint32_t timeline_lane(int32_t device, uint32_t lane, bool of_plan) {
    char what[32] = "prefetches";
    if (lane != PREFETCH_LANE) {
        snprintf(what, sizeof what, "lane %u", lane);
    }
    char name[96];
    snprintf(name, sizeof name, "GPU %d %s%s", device, what, of_plan ? " in twins" : "");
    uint32_t index = (((uint32_t)device % MOST_DEVICES) * 2 + of_plan) * LANES + lane % LANES;
    return name_track(FIRST_LANE_TRACK + index, name);
}

void timeline_slice(struct moment start, uint64_t end, const char *category, const char *name,
                    const char *members) {
    tracks[start.track - GUARD_TRACK].last_start = start.time;
    uint64_t length = end > start.time ? end - start.time : 1;
    add_event("\"tid\":%u,\"ph\":\"X\",\"ts\":" TIME ",\"dur\":" TIME
              ",\"cat\":\"%s\",\"name\":\"%s\",\"args\":{%s}",
              start.track, TIME_OF(start.time), TIME_OF(length), category, name, members);
}

void timeline_arrow(const char *name, struct moment from, struct moment to) {
    from.time = from.time != 0 ? from.time : tracks[from.track - GUARD_TRACK].last_start;
    if (from.time == 0) {
        return;
    }
    /* Numbered apart from other processes', so that traces can be put together. */
    uint64_t id = record->process.id.pid << 30 | ++output.arrows;
    const struct moment ends[] = {from, to};
    for (uint32_t i = 0; i < 2; i++) {
        add_event("\"tid\":%u,\"ph\":%s,\"ts\":" TIME ",\"cat\":\"order\",\"name\":\"%s\","
                  "\"id\":%" PRIu64,
                  ends[i].track, i == 0 ? "\"s\"" : "\"f\",\"bp\":\"e\"", TIME_OF(ends[i].time),
                  name, id);
    }
}
