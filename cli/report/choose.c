#include "cli/report/choose.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "cli/command.h"
#include "cli/report/fields.h"
#include "cli/report/records.h"
#include "cli/report/running.h"
#include "shim/formats/record_folder.h"

#define HOW_TO_GET_ONE                                                                             \
    "`sidestream status` lists running processes, whatever their folder, and `sidestream doctor "  \
    "-- PROGRAM` says why a program leaves none"

static json_t *read_usual_folder(struct record_folder *folder) {
    if (!record_folder_choose(folder)) {
        complain("SIDESTREAM_RECORDS or XDG_RUNTIME_DIR is too long for a folder's name");
        return NULL;
    }
    return records_read_leniently(folder->path);
}

static json_t *unless_empty(json_t *processes, const char *folder) {
    if (processes && json_array_size(processes) == 0) {
        complain(
            "there is no record in %s: no process has used CUDA under the shim. " HOW_TO_GET_ONE,
            folder);
        json_decref(processes);
        return NULL;
    }
    return processes;
}

json_t *choose_all(void) {
    struct record_folder folder;
    return unless_empty(read_usual_folder(&folder), folder.path);
}

json_t *choose_latest_job(void) {
    json_t *all = choose_all();
    json_t *chosen = all ? json_array() : NULL;
    const char *job = text_at(json_array_get(all, json_array_size(all) - 1), "job");
    FOR_EACH(process, all) {
        if (text_is(process, "job", job)) {
            json_array_append(chosen, process);
        }
    }
    json_decref(all);
    return chosen;
}

/* When the one with that number started, if it is the process or an ancestor; zero if that is not
 * known. Negative if it is neither. */
static int64_t start_of(const json_t *process, int64_t pid) {
    int64_t start = integer_at(process, "pid") == pid ? integer_at(process, "started") : -1;
    FOR_EACH(ancestor, field(process, "ancestors")) {
        if (json_integer_value(ancestor) == pid) {
            start = json_integer_value(
                json_array_get(field(process, "ancestors_started"), ancestor_index));
        }
    }
    return start;
}

/* A number stands for the latest process that has had it on a host. `all` has the oldest first. */
static bool is_under_latest(const json_t *all, size_t index, int64_t pid) {
    const json_t *process = json_array_get(all, index);
    int64_t start = start_of(process, pid);
    int64_t latest = start;
    for (size_t i = index + 1; start > 0 && i < json_array_size(all); i++) {
        const json_t *later = json_array_get(all, i);
        if (start_of(later, pid) > 0 && text_is(later, "host", text_at(process, "host"))) {
            latest = start_of(later, pid);
        }
    }
    return start >= 0 && start == latest;
}

static bool holds(const json_t *processes, const json_t *wanted) {
    bool found = false;
    FOR_EACH(process, processes) {
        found |= integer_at(process, "pid") == integer_at(wanted, "pid") &&
                 integer_at(process, "began_ns") == integer_at(wanted, "began_ns");
    }
    return found;
}

static json_t *read_one(const char *path) {
    return json_pack("[o]", records_read_file(path));
}

static json_t *choose_by_number(const char *operand, const struct census *census) {
    int64_t pid = strtoll(operand, NULL, 10);
    struct record_folder folder;
    json_t *all = read_usual_folder(&folder);
    all = all ? all : json_array();
    /* A service or a container keeps its records in a folder of its own. */
    json_t *running = pid > 0 && pid <= INT_MAX ? running_read_under(census, (uint32_t)pid) : NULL;
    json_t *chosen = json_array();
    FOR_EACH(process, running) {
        if (field(process, "totals")) {
            json_array_append(chosen, process);
            json_array_append(all, process);
        }
    }
    FOR_EACH(process, all) {
        if (is_under_latest(all, process_index, pid) && !holds(chosen, process)) {
            json_array_append(chosen, process);
        }
    }
    json_decref(running);
    json_decref(all);
    if (!chosen || json_array_size(chosen) > 0) {
        return chosen;
    }
    json_decref(chosen);
    complain("there is no record of process %s or its children in %s. " HOW_TO_GET_ONE, operand,
             folder.path);
    return NULL;
}

static json_t *choose_one(const char *operand, const struct census *census) {
    if (operand[0] && !operand[strspn(operand, "0123456789")]) {
        return choose_by_number(operand, census);
    }
    struct stat status;
    if (stat(operand, &status) != 0) {
        complain("cannot read %s: %s", operand, strerror(errno));
        return NULL;
    }
    return S_ISDIR(status.st_mode) ? unless_empty(records_read_leniently(operand), operand)
                                   : read_one(operand);
}

json_t *choose_named(char *const *operands, const struct census *census) {
    json_t *chosen = json_array();
    for (; *operands; operands++) {
        json_t *more = choose_one(*operands, census);
        if (!more) {
            json_decref(chosen);
            return NULL;
        }
        FOR_EACH(process, more) {
            if (!holds(chosen, process)) {
                json_array_append(chosen, process);
            }
        }
        json_decref(more);
    }
    return chosen;
}
