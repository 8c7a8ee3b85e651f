/* sidestream status: lists the processes that run under the shim now. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/command.h"
#include "cli/report/fields.h"
#include "cli/report/gain.h"
#include "cli/report/page.h"
#include "cli/report/phrases.h"
#include "cli/report/running.h"

enum {
    STATUS_VERSION = 1
};

/* Its furthest ancestor that has the shim, or itself. */
static uint64_t launcher_of(const struct census *census, const struct lineage *process) {
    const struct lineage *parent = census_find(census, process->parent);
    for (size_t depth = 0;
         depth < RECORD_ANCESTORS && parent && lineage_has_shim((uint32_t)parent->id.pid);
         depth++) {
        process = parent;
        parent = census_find(census, process->parent);
    }
    return process->id.pid;
}

static json_t *describe(const struct census *census, const struct lineage *process) {
    json_t *record = running_read(process);
    const json_t *guard = gain_guard(field(record, "kinds"));
    json_t *row = json_pack(
        "{sI sI ss ss ss? so ss sO? sb sO? sO? sb}", "pid", (json_int_t)process->id.pid, "launcher",
        (json_int_t)launcher_of(census, process), "program", text_at(record, "program"), "command",
        text_at(record, "command"), "rank", running_rank(record), "devices",
        phrase_device_names(record), "state", running_state(record), "gain", field(guard, "gain"),
        "simulated", flag_at(record, "simulated"), "held_bytes", field(record, "held_bytes"),
        "disabled", field(record, "disabled"), "has_record", field(record, "totals") != NULL);
    json_decref(record);
    return row;
}

static bool is_named(const struct census *census, const struct lineage *process,
                     char *const *operands) {
    bool is = !operands[0];
    for (; *operands; operands++) {
        is |= census_is_under(census, process, (uint32_t)strtoul(*operands, NULL, 10));
    }
    return is;
}

static json_t *list_processes(const struct census *census, char *const *operands) {
    json_t *processes = json_array();
    json_int_t waiting = 0;
    for (size_t i = 0; i < census->count; i++) {
        const struct lineage *process = &census->processes[i];
        enum stage stage = is_named(census, process, operands)
                               ? census_stage_of((uint32_t)process->id.pid)
                               : STAGE_NO_SHIM;
        waiting += stage == STAGE_WAITING;
        if (stage == STAGE_ACTIVE) {
            json_array_append_new(processes, describe(census, process));
        }
    }
    return json_pack("{si so sI}", "version", STATUS_VERSION, "processes", processes, "waiting",
                     waiting);
}

static json_t *gain_cell(const json_t *process) {
    const char *mark = flag_at(process, "simulated") ? " (simulated)" : "";
    return !json_is_number(field(process, "gain")) ? json_string("-")
           : number_at(process, "gain") > 0
               ? json_sprintf("%.1f%%%s", 100 * number_at(process, "gain"), mark)
               : json_sprintf("none%s", mark);
}

static json_t *row_of(const json_t *process) {
    struct words devices = phrase_list(field(process, "devices"));
    return json_pack("[oosssoss]", json_sprintf("%" PRId64, integer_at(process, "pid")),
                     json_sprintf("%" PRId64, integer_at(process, "launcher")),
                     text_or(process, "rank", "-"), devices.text[0] ? devices.text : "-",
                     text_at(process, "state"), gain_cell(process),
                     json_is_integer(field(process, "held_bytes"))
                         ? words_for_bytes(number_at(process, "held_bytes")).text
                         : "-",
                     text_at(process, "program"));
}

static void print_notes(const json_t *process) {
    if (json_is_string(field(process, "disabled"))) {
        printf("Process %" PRId64 " is disabled: %s\n", integer_at(process, "pid"),
               text_at(process, "disabled"));
    }
    if (!flag_at(process, "has_record")) {
        printf("Process %" PRId64 " has no record that can be read: see its standard error.\n",
               integer_at(process, "pid"));
    }
}

static void print_status(const json_t *status) {
    const json_t *processes = field(status, "processes");
    if (json_array_size(processes) == 0) {
        int64_t waiting = integer_at(status, "waiting");
        fputs("No process is using CUDA under the shim.", stdout);
        if (waiting > 0) {
            printf(" %s it loaded.", phrase_count(waiting, "has", "have").text);
        }
        putchar('\n');
        return;
    }
    json_t *rows = json_pack("[[ssssssss]]", "pid", "launcher", "rank", "device", "state", "gain",
                             "memory", "program");
    FOR_EACH(process, processes) {
        json_array_append_new(rows, row_of(process));
    }
    page_as_text.table(stdout, "rrlllrrl", rows);
    json_decref(rows);
    FOR_EACH(process, processes) {
        print_notes(process);
    }
}

static bool check_operands(const struct census *census, char *const *operands) {
    uint32_t pid = 0;
    bool are_there = true;
    for (; are_there && *operands; operands++) {
        are_there = census_read_pid(*operands, &pid) &&
                    (census_find(census, pid) || complain("there is no process %u", pid));
    }
    return are_there;
}

static int status(const struct arguments *arguments) {
    struct census census;
    bool done = census_take(&census) && check_operands(&census, arguments->operands);
    json_t *listed = done ? list_processes(&census, arguments->operands) : NULL;
    if (done && (option_given(arguments, "--json") || !listed)) {
        done = json_print(json_incref(listed));
    } else if (done) {
        print_status(listed);
    }
    json_decref(listed);
    census_free(&census);
    return done ? EXIT_SUCCESS : EXIT_TROUBLE;
}

static struct command status_command = {
    .name = "status",
    .rank = 69,
    .summary = "list the running processes, and whether the shim is on in each",
    .synopsis = "[--json] [PID...]",
    .details =
        "Lists the running processes that have used CUDA under the shim: each one's rank and\n"
        "device, whether the shim is on, the share of a step's GPU time that it was measured to\n"
        "save, and the device memory that it holds. A PID stands for that process and all that\n"
        "it started.\n",
    .exit_status = "0, also if there is none; 2 for bad usage, or if a PID does not run.\n",
    .options = (const struct command_option[]){JSON_OPTION, {0}},
    .operands = OPERANDS_SEVERAL,
    .main = status,
};
REGISTER_COMMAND(status_command)
