#include "cli/report/prometheus.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/paths.h"
#include "cli/report/fields.h"
#include "cli/report/gain.h"
#include "cli/report/phrases.h"
#include "cli/report/running.h"

struct metric {
    const char *name, *type, *help;
    void (*write)(FILE *out, const struct metric *metric, const json_t *process);
    const char *key;
};

static int64_t pid_of(const json_t *process) {
    return integer_at(process,
                      json_is_integer(field(process, "visible_pid")) ? "visible_pid" : "pid");
}

static void write_label(FILE *out, const char *name, const char *value) {
    fprintf(out, ",%s=\"", name);
    for (; value && *value; value++) {
        if (strchr("\\\"\n", *value)) {
            fputc('\\', out);
        }
        fputc(*value == '\n' ? 'n' : *value, out);
    }
    fputc('"', out);
}

static void begin_series(FILE *out, const struct metric *metric, const json_t *process) {
    fprintf(out, "%s{pid=\"%" PRId64 "\"", metric->name, pid_of(process));
    write_label(out, "host", text_at(process, "host"));
    write_label(out, "program", text_at(process, "program"));
    write_label(out, "rank", running_rank(process));
}

static void write_integer(FILE *out, const struct metric *metric, const json_t *process,
                          int64_t value) {
    begin_series(out, metric, process);
    fprintf(out, "} %" PRId64 "\n", value);
}

static void write_info(FILE *out, const struct metric *metric, const json_t *process) {
    begin_series(out, metric, process);
    write_label(out, "device", phrase_devices(process).text);
    write_label(out, "gpu", text_at(process, "gpu"));
    write_label(out, "policy", text_at(process, "policy"));
    write_label(out, "state", flag_at(process, "running") ? running_state(process) : "ended");
    write_label(out, "simulated", flag_at(process, "simulated") ? "true" : "false");
    fputs("} 1\n", out);
}

static void write_on(FILE *out, const struct metric *metric, const json_t *process) {
    if (json_is_boolean(field(process, "switched_off"))) {
        write_integer(out, metric, process, strcmp(running_state(process), "on") == 0);
    }
}

static void write_start(FILE *out, const struct metric *metric, const json_t *process) {
    if (json_is_integer(field(process, "began_ns"))) {
        write_integer(out, metric, process, integer_at(process, "began_ns") / 1000000000);
    }
}

static void write_held(FILE *out, const struct metric *metric, const json_t *process) {
    if (flag_at(process, "running") && json_is_integer(field(process, "held_bytes"))) {
        write_integer(out, metric, process, integer_at(process, "held_bytes"));
    }
}

static void write_gain(FILE *out, const struct metric *metric, const json_t *process) {
    const json_t *guard = gain_guard(field(process, "kinds"));
    if (guard) {
        begin_series(out, metric, process);
        fprintf(out, "} %.6g\n", number_at(guard, "gain"));
    }
}

/* A name of its own keeps a simulated time out of any graph of real ones. */
static void write_real_gain(FILE *out, const struct metric *metric, const json_t *process) {
    if (!flag_at(process, "simulated")) {
        write_gain(out, metric, process);
    }
}

static void write_simulated_gain(FILE *out, const struct metric *metric, const json_t *process) {
    if (flag_at(process, "simulated")) {
        write_gain(out, metric, process);
    }
}

static void write_total(FILE *out, const struct metric *metric, const json_t *process) {
    const json_t *total = field(field(process, "totals"), metric->key);
    if (json_is_integer(total)) {
        write_integer(out, metric, process, json_integer_value(total));
    }
}

static void write_reasons(FILE *out, const struct metric *metric, const json_t *process) {
    const char *reason = NULL;
    const json_t *count = NULL;
    json_object_foreach(field(field(process, "totals"), metric->key), reason, count) {
        begin_series(out, metric, process);
        write_label(out, "reason", reason);
        fprintf(out, "} %" PRId64 "\n", (int64_t)json_integer_value(count));
    }
}

#define GAUGE(name, help, write)                                                                   \
    { "sidestream_" name, "gauge", help, write, NULL }
#define COUNTER(name, help, write, key)                                                            \
    { "sidestream_" name "_total", "counter", help, write, key }

static const struct metric metrics[] = {
    GAUGE("process_info", "A process that has used CUDA under the shim.", write_info),
    GAUGE("on", "1 if the shim may act now, and 0 if it is switched off or disabled.", write_on),
    GAUGE("start_time_seconds", "When the process began to use CUDA, since 1970.", write_start),
    GAUGE("held_memory_bytes", "Device memory that the shim holds.", write_held),
    GAUGE("gain_ratio", "The share of a step's GPU time that the changes saved when last timed.",
          write_real_gain),
    GAUGE("simulated_gain_ratio", "The same on the simulator, where it says nothing of speed.",
          write_simulated_gain),
    COUNTER("gemms", "GEMMs that ran.", write_total, "gemms_seen"),
    COUNTER("gemms_rerouted", "GEMMs that ran beside other work.", write_total, "gemms_rerouted"),
    COUNTER("gemms_inline", "GEMMs that ran as they were written.", write_reasons, "inline"),
    COUNTER("kernels_rerouted", "Other kernels that ran beside other work.", write_total,
            "kernels_rerouted"),
    COUNTER("prefetches", "Launches of the prefetch kernel.", write_total, "prefetches"),
    COUNTER("prefetch_bytes", "The bytes that prefetches named.", write_total, "prefetch_bytes"),
    COUNTER("twin_replays", "Graph launches that ran with changes.", write_total, "twin_replays"),
    COUNTER("graphs_left_plain", "Graphs that got no changes.", write_reasons, "graphs_left_plain"),
    COUNTER("guard_trials", "Finished timings of changes.", write_total, "guard_trials"),
    COUNTER("guard_wins", "Timings that the changes won.", write_total, "guard_wins"),
};

/* Of those that have had one number on one host, only the latest: a series must not come twice. */
static json_t *without_namesakes(const json_t *processes) {
    json_t *latest = json_object();
    FOR_EACH(process, processes) {
        char key[2 * WORDS_SIZE];
        snprintf(key, sizeof key, "%" PRId64 " %s", pid_of(process), text_at(process, "host"));
        if (integer_at(process, "began_ns") >= integer_at(field(latest, key), "began_ns")) {
            json_object_set_nocheck(latest, key, process);
        }
    }
    return latest;
}

static void write_metrics(FILE *out, const json_t *all) {
    json_t *processes = without_namesakes(all);
    const char *key = NULL;
    const json_t *process = NULL;
    size_t running = 0;
    json_object_foreach(processes, key, process) {
        running += flag_at(process, "running");
    }
    fprintf(out,
            "# HELP sidestream_processes Running processes that have used CUDA under the shim.\n"
            "# TYPE sidestream_processes gauge\nsidestream_processes %zu\n",
            running);
    for (size_t i = 0; i < sizeof metrics / sizeof *metrics && json_object_size(processes); i++) {
        const struct metric *metric = &metrics[i];
        fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
                metric->type);
        json_object_foreach(processes, key, process) {
            metric->write(out, metric, process);
        }
    }
    json_decref(processes);
}

/* The collector runs as a user of its own, so the mode is that of any new file. */
static bool fill(int file, const json_t *processes) {
    mode_t mask = umask(0);
    umask(mask);
    FILE *out = fchmod(file, 0666 & ~mask) == 0 ? fdopen(file, "w") : NULL;
    if (!out) {
        close(file);
        return false;
    }
    write_metrics(out, processes);
    return (ferror(out) | fclose(out)) == 0;
}

bool prometheus_write(const json_t *processes, const char *path) {
    if (!path) {
        write_metrics(stdout, processes);
        return true;
    }
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        return complain("cannot replace %s: it is not a regular file", path);
    }
    /* The collector reads only names that end with .prom. */
    char unfinished[PATH_MAX];
    if (!path_format(unfinished, "%s.XXXXXX", path)) {
        return false;
    }
    int file = mkostemp(unfinished, O_CLOEXEC);
    bool written = (file >= 0 && fill(file, processes) && rename(unfinished, path) == 0) ||
                   complain("cannot write %s: %s", path, strerror(errno));
    if (!written && file >= 0) {
        unlink(unfinished);
    }
    return written;
}
