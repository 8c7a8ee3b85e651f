/* The switch that `sidestream off PID` throws: a sealed memory file, which the command reaches
 * through /proc. Nobody can shrink it, so reading it cannot fault. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

/* The file's name ends with the process's own number, since a forked child inherits the file. */
#define LIVE_SWITCH_NAME "sidestream-switch-"

enum {
    LIVE_SWITCH_ON = 0,
    LIVE_SWITCH_OFF = 1,
};

struct live_switch {
    uint8_t position;
    uint8_t unused[3];
    /* The process's descriptors of its mapped files, or -1. Through them the command reads files
     * that are in another container, or have been deleted. */
    int32_t counters, record;
};

/* A process has no file until it uses CUDA, so the position that it will start in is kept in this
 * limit, which Linux ignores. Its user can set that from outside, and its children inherit it. */
#define LIVE_SWITCH_LIMIT RLIMIT_LOCKS

static inline uint8_t live_switch_position_in(struct rlimit limit) {
    return limit.rlim_max != 0 && limit.rlim_cur == limit.rlim_max - 1 ? LIVE_SWITCH_OFF
                                                                       : LIVE_SWITCH_ON;
}

static inline struct rlimit live_switch_limit_for(struct rlimit limit, uint8_t position) {
    return (struct rlimit){limit.rlim_max - (position == LIVE_SWITCH_OFF), limit.rlim_max};
}
