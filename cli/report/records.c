#include "cli/report/records.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "cli/command.h"
#include "cli/paths.h"
#include "cli/report/decode.h"
#include "cli/report/fields.h"
#include "cli/report/record_file.h"

static json_t *read_stats(const char *path) {
    json_error_t error;
    json_t *stats = json_load_file(path, 0, &error);
    if (!json_is_object(stats)) {
        complain("cannot read the counters in %s: %s", path, stats ? "not an object" : error.text);
        json_decref(stats);
        return NULL;
    }
    return stats;
}

static void add_counts(json_t *totals, json_t *counts) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(counts, key, value) {
        int64_t count = json_integer_value(value);
        if (json_is_object(value)) {
            if (!json_is_object(field(totals, key))) {
                json_object_set_new(totals, key, json_object());
            }
            add_counts(field(totals, key), value);
        } else if (strcmp(key, "lanes_used") == 0) {
            /* Each process has lanes of its own, so their sum would mislead. */
            add_at(totals, key,
                   count > integer_at(totals, key) ? count - integer_at(totals, key) : 0);
        } else if (json_is_integer(value) && strcmp(key, "pid") != 0 &&
                   strcmp(key, "version") != 0) {
            add_at(totals, key, count);
        }
    }
}

/* The statistics leave out a graph's plain launches, so GEMMs are counted from the shapes. */
static json_t *total_of(const json_t *process) {
    json_t *totals = json_object();
    add_counts(totals, field(process, "stats"));
    json_t *reasons = json_object();
    const char *outcome = NULL;
    json_t *count = NULL;
    json_object_foreach(field(totals, "inline"), outcome, count) {
        add_at(reasons, outcome, 0);
    }
    json_object_update_new(
        totals, json_pack("{si si sO}", "gemms_seen", 0, "gemms_rerouted", 0, "inline", reasons));
    FOR_EACH(shape, field(process, "shapes")) {
        json_object_foreach(field(shape, "outcomes"), outcome, count) {
            bool is_rerouted = strcmp(outcome, "rerouted") == 0;
            add_at(totals, "gemms_seen", json_integer_value(count));
            add_at(is_rerouted ? totals : reasons, is_rerouted ? "gemms_rerouted" : outcome,
                   json_integer_value(count));
        }
    }
    json_decref(reasons);
    return totals;
}

static enum reading read_pair(const char *path, const char *counters, json_t **process) {
    struct record *record = calloc(1, sizeof *record);
    enum reading reading = record ? record_file_read(path, record) : READ_FAILED;
    json_t *stats = reading == READ_WHOLE ? read_stats(counters) : NULL;
    *process = stats ? decode_record(record) : NULL;
    if (!record || (stats && (json_object_set_new(*process, "stats", stats) != 0 ||
                              json_object_set_new(*process, "totals", total_of(*process)) != 0))) {
        complain("out of memory");
    }
    free(record);
    return reading == READ_WHOLE && !*process ? READ_FAILED : reading;
}

/* The counters lie beside the record. */
static enum reading read_process(const char *path, json_t **process) {
    const char *suffix = strrchr(path, '.');
    char counters[PATH_MAX];
    return path_format(counters, "%.*s" COUNTERS_SUFFIX, (int)(suffix ? suffix - path : PATH_MAX),
                       path)
               ? read_pair(path, counters, process)
               : READ_FAILED;
}

json_t *records_read_pair(const char *record, const char *counters) {
    json_t *process = NULL;
    read_pair(record, counters, &process);
    return process;
}

json_t *records_read_file(const char *path) {
    json_t *process = NULL;
    if (read_process(path, &process) == READ_TOO_EARLY) {
        complain("%s holds no record", path);
    }
    return process;
}

static double began(const json_t *process) {
    return number_at(process, "began_ns");
}

static json_t *read_folder(const char *folder, bool is_lenient) {
    bool any_failed = false;
    DIR *listing = opendir(folder);
    if (!listing && errno != ENOENT) {
        complain("cannot list %s: %s", folder, strerror(errno));
        return NULL;
    }
    json_t *processes = json_array();
    for (const struct dirent *entry; listing && processes && (entry = readdir(listing));) {
        char path[PATH_MAX];
        json_t *process = NULL;
        any_failed |= fnmatch("*" RECORD_SUFFIX, entry->d_name, 0) == 0 &&
                      (!path_format(path, "%s/%s", folder, entry->d_name) ||
                       read_process(path, &process) == READ_FAILED);
        if (process) {
            json_array_append_new(processes, process);
        }
    }
    if (any_failed && (!is_lenient || json_array_size(processes) == 0)) {
        json_decref(processes);
        processes = NULL;
    }
    if (listing) {
        closedir(listing);
    }
    records_sort(processes, began);
    return processes;
}

json_t *records_read(const char *folder) {
    return read_folder(folder, false);
}

json_t *records_read_leniently(const char *folder) {
    return read_folder(folder, true);
}

json_t *records_total(const json_t *processes) {
    json_t *totals = json_object();
    FOR_EACH(process, processes) {
        add_counts(totals, field(process, "totals"));
    }
    return totals;
}

struct ranked {
    double number;
    size_t index;
    json_t *item;
};

static int compare_ranked(const void *first, const void *second) {
    const struct ranked *a = first;
    const struct ranked *b = second;
    return a->number != b->number ? (a->number > b->number) - (a->number < b->number)
                                  : (a->index > b->index) - (a->index < b->index);
}

void records_sort(json_t *array, double (*number_of)(const json_t *item)) {
    size_t count = json_array_size(array);
    struct ranked *ranks = count > 1 ? calloc(count, sizeof *ranks) : NULL;
    if (!ranks) {
        return;
    }
    FOR_EACH(item, array) {
        ranks[item_index] = (struct ranked){number_of(item), item_index, json_incref(item)};
    }
    qsort(ranks, count, sizeof *ranks, compare_ranked);
    for (size_t i = 0; i < count; i++) {
        json_array_set_new(array, i, ranks[i].item);
    }
    free(ranks);
}
