#include "cli/report/running.h"

#include <fcntl.h>
#include <limits.h>
#include <regex.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/report/fields.h"
#include "cli/report/records.h"
#include "shim/formats/live_switch.h"
#include "shim/formats/words.h"

static bool read_switch(uint32_t pid, struct live_switch *live) {
    *live = (struct live_switch){.counters = -1, .record = -1};
    int file = census_open_switch(pid, O_RDONLY);
    bool is_read = file >= 0 && pread(file, live, sizeof *live, 0) > 0;
    if (file >= 0) {
        close(file);
    }
    return is_read;
}

/* A worker may have changed its title since its record was written. */
static void add_name(json_t *described, uint32_t pid) {
    char text[sizeof((struct record_process *)NULL)->command];
    lineage_read_program(pid, text, sizeof text);
    words_clean(text, sizeof((struct record_process *)NULL)->program);
    if (text[0] && !text_is(described, "program", text)) {
        json_object_set_new(described, "program", json_string(text));
        lineage_read_command(pid, text, sizeof text);
        words_clean(text, sizeof text);
        json_object_set_new(described, "command", json_string(text));
    }
}

static void add_present_facts(json_t *described, uint32_t pid) {
    struct live_switch live;
    json_object_set_new(described, "running", json_true());
    json_object_set_new(described, "visible_pid", json_integer(pid));
    json_object_set_new(described, "switched_off",
                        read_switch(pid, &live) ? json_boolean(live.position != LIVE_SWITCH_ON)
                                                : json_null());
    add_name(described, pid);
}

static bool is_record_of(const json_t *record, const struct lineage *process) {
    return (uint64_t)integer_at(record, "started") == process->id.started &&
           integer_at(record, "pid") == census_own_number_of((uint32_t)process->id.pid);
}

static bool name_regular_file(char path[PATH_MAX], uint32_t pid, int32_t descriptor) {
    struct stat status;
    snprintf(path, PATH_MAX, "/proc/%u/fd/%d", pid, descriptor);
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

json_t *running_read(const struct lineage *process) {
    uint32_t pid = (uint32_t)process->id.pid;
    struct live_switch live;
    char record[PATH_MAX];
    char counters[PATH_MAX];
    json_t *described = read_switch(pid, &live) && name_regular_file(record, pid, live.record) &&
                                name_regular_file(counters, pid, live.counters)
                            ? records_read_pair(record, counters)
                            : NULL;
    if (!described || !is_record_of(described, process)) {
        json_decref(described);
        described = json_pack("{sI}", "pid", (json_int_t)census_own_number_of(pid));
    }
    add_present_facts(described, pid);
    return described;
}

json_t *running_read_under(const struct census *census, uint32_t pid) {
    json_t *processes = json_array();
    for (size_t i = 0; i < census->count; i++) {
        const struct lineage *process = &census->processes[i];
        if ((pid == 0 || census_is_under(census, process, pid)) &&
            census_stage_of((uint32_t)process->id.pid) == STAGE_ACTIVE) {
            json_array_append_new(processes, running_read(process));
        }
    }
    return processes;
}

void running_update(json_t *processes, const struct census *census) {
    FOR_EACH(record, processes) {
        for (size_t i = 0; i < census->count; i++) {
            if (is_record_of(record, &census->processes[i])) {
                add_present_facts(record, (uint32_t)census->processes[i].id.pid);
            }
        }
    }
}

const char *running_state(const json_t *process) {
    return flag_at(process, "switched_off")                ? "off"
           : json_is_string(field(process, "disabled"))    ? "disabled"
           : json_is_false(field(process, "switched_off")) ? "on"
                                                           : "unknown";
}

const char *running_rank(const json_t *process) {
    if (flag_at(process, "has_rank")) {
        return text_at(process, "rank");
    }
    /* As in VLLM::Worker_DP0_TP1 and sglang::scheduler_TP1. */
    regex_t places;
    regmatch_t match;
    const char *title = text_at(process, "program");
    if (!strstr(title, "::") || regcomp(&places, "(_[A-Z]+[0-9]+)+$", REG_EXTENDED) != 0) {
        return NULL;
    }
    bool found = regexec(&places, title, 1, &match, 0) == 0;
    regfree(&places);
    return found ? title + match.rm_so + 1 : NULL;
}
