/* sidestream off and on: switch the shim in running processes. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/live/census.h"
#include "shim/formats/live_switch.h"

enum {
    MOST_PASSES = 8
};

struct order {
    uint32_t launcher; /* zero for every process that has the shim */
    uint8_t position;
};

/* Root may not switch another user's process either. One that has ended is nobody else's. */
static bool is_another_users(uint32_t pid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%u", pid);
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid != geteuid();
}

static bool has_ended(const struct lineage *process) {
    struct lineage now;
    /* A process that is ending loses its files and mappings before /proc says that it has. */
    return !lineage_read((uint32_t)process->id.pid, &now) || now.has_ended ||
           census_stage_of((uint32_t)process->id.pid) == STAGE_NO_SHIM;
}

static bool has_shim(enum stage stage) {
    return stage == STAGE_WAITING || stage == STAGE_ACTIVE;
}

static bool covers(const struct order *order, const struct census *census,
                   const struct lineage *process) {
    uint32_t pid = (uint32_t)process->id.pid;
    return order->launcher != 0 ? census_is_under(census, process, order->launcher)
                                : !is_another_users(pid) && has_shim(census_stage_of(pid));
}

static bool starts_off(uint32_t pid) {
    struct rlimit limit;
    return prlimit((pid_t)pid, LIVE_SWITCH_LIMIT, NULL, &limit) == 0 &&
           live_switch_position_in(limit) == LIVE_SWITCH_OFF;
}

static bool check_launcher(const struct order *order, const struct census *census) {
    if (!census_find(census, order->launcher)) {
        return complain("there is no process %u", order->launcher);
    }
    if (is_another_users(order->launcher)) {
        return complain("process %u belongs to another user", order->launcher);
    }
    /* It may have no worker just now. */
    if (starts_off(order->launcher)) {
        return true;
    }
    for (size_t i = 0; i < census->count; i++) {
        const struct lineage *process = &census->processes[i];
        enum stage stage = covers(order, census, process)
                               ? census_stage_of((uint32_t)process->id.pid)
                               : STAGE_NO_SHIM;
        if (has_shim(stage) || stage == STAGE_HIDDEN) {
            return true;
        }
    }
    return complain(
        "process %u has no switch: it has not used CUDA under the shim, and neither has "
        "any that it started. `sidestream status` lists those that have",
        order->launcher);
}

/* 0, or the error. `changed` is set if it had another. */
static int set_start_position(uint32_t pid, uint8_t position, bool *changed) {
    struct rlimit limit;
    if (prlimit((pid_t)pid, LIVE_SWITCH_LIMIT, NULL, &limit) != 0) {
        return errno;
    }
    if (live_switch_position_in(limit) == position) {
        return 0;
    }
    limit = live_switch_limit_for(limit, position);
    if (prlimit((pid_t)pid, LIVE_SWITCH_LIMIT, &limit, NULL) != 0) {
        return errno;
    }
    *changed = true;
    return 0;
}

/* Until a pass changes nothing, since a child may be born just before its parent's turn. It leaves
 * the latest census. */
static bool set_start_positions(const struct order *order, struct census *census) {
    /* A launcher that was switched off need not have the shim. */
    bool is_for_any = order->launcher == 0 && order->position == LIVE_SWITCH_ON;
    bool changed = true;
    for (size_t pass = 0; changed && pass < MOST_PASSES; pass++) {
        changed = false;
        for (size_t i = 0; i < census->count; i++) {
            uint32_t pid = (uint32_t)census->processes[i].id.pid;
            if ((is_for_any || covers(order, census, &census->processes[i])) &&
                !is_another_users(pid)) {
                set_start_position(pid, order->position, &changed);
            }
        }
        census_free(census);
        if (!census_take(census)) {
            return false;
        }
    }
    return true;
}

/* NULL, or the cause of failure. */
static const char *write_switch(uint32_t pid, uint8_t position) {
    int file = census_open_switch(pid, O_WRONLY);
    if (file < 0) {
        return "it has closed its switch, or could not make one";
    }
    const char *cause = pwrite(file, &position, 1, 0) == 1 ? NULL : strerror(errno);
    close(file);
    return cause;
}

static const char *switch_process(uint32_t pid, enum stage stage, uint8_t position) {
    if (is_another_users(pid)) {
        return "it belongs to another user";
    }
    if (stage == STAGE_HIDDEN) {
        return "/proc does not show its files";
    }
    if (stage == STAGE_ACTIVE) {
        return write_switch(pid, position);
    }
    int error = set_start_position(pid, position, &(bool){false});
    return error != 0 ? strerror(error) : NULL;
}

/* One that fails does not keep the others from being switched. */
static bool switch_processes(const struct order *order, const struct census *census) {
    size_t tried = 0;
    size_t failed = 0;
    for (size_t i = 0; i < census->count; i++) {
        const struct lineage *process = &census->processes[i];
        uint32_t pid = (uint32_t)process->id.pid;
        enum stage stage = covers(order, census, process) ? census_stage_of(pid) : STAGE_NO_SHIM;
        if (!has_shim(stage) && stage != STAGE_HIDDEN) {
            continue;
        }
        const char *cause = switch_process(pid, stage, order->position);
        tried++;
        if (cause && !has_ended(process)) {
            failed++;
            complain("cannot switch process %u: %s", pid, cause);
        }
    }
    if (failed > 0 && failed < tried) {
        complain("%zu of %zu processes were switched", tried - failed, tried);
    }
    return tried > 0 || order->launcher != 0 ? failed == 0
                                             : complain("no process of yours runs under the shim");
}

static int throw_switches(const struct arguments *arguments, uint8_t position) {
    struct order order = {.position = position};
    const char *operand = arguments->operands[0];
    if (option_given(arguments, "--all") == (operand != NULL)) {
        refuse_usage(arguments, operand ? "--all takes no process" : "no process was named");
        return EXIT_TROUBLE;
    }
    struct census census = {0};
    bool thrown = (!operand || census_read_pid(operand, &order.launcher)) && census_take(&census) &&
                  (!operand || check_launcher(&order, &census)) &&
                  set_start_positions(&order, &census) && switch_processes(&order, &census);
    census_free(&census);
    return thrown ? EXIT_SUCCESS : EXIT_TROUBLE;
}

static int switch_off(const struct arguments *arguments) {
    return throw_switches(arguments, LIVE_SWITCH_OFF);
}

static int switch_on(const struct arguments *arguments) {
    return throw_switches(arguments, LIVE_SWITCH_ON);
}

#define EXIT_STATUS                                                                                \
    "0; 2 if no such process runs under the shim, or if any could not be switched.\n"

static const struct command_option options[] = {
    {.name = "--all", .help = "every process of yours that has the shim loaded"},
    {0},
};

static struct command off_command = {
    .name = "off",
    .rank = 70,
    .summary = "switch the shim off in running processes",
    .synopsis = "PID | --all",
    .details =
        "From its next call or replay, the process runs as it was written. So do all that it\n"
        "has started or will start, so a launcher's PID stands for its workers.\n",
    .exit_status = EXIT_STATUS,
    .options = options,
    .main = switch_off,
};
REGISTER_COMMAND(off_command)

static struct command on_command = {
    .name = "on",
    .rank = 71,
    .summary = "switch it on again",
    .synopsis = "PID | --all",
    .details = "Undoes `sidestream off`. Graphs that were captured meanwhile stay plain.\n",
    .exit_status = EXIT_STATUS,
    .options = options,
    .main = switch_on,
};
REGISTER_COMMAND(on_command)
