/* Tracks, slices and arrows, as events of the trace file. All need that file's lock. */
#ifndef SIDESTREAM_OBSERVE_TIMELINE_H
#define SIDESTREAM_OBSERVE_TIMELINE_H

#include <stdbool.h>
#include <stdint.h>

/* Times are nanoseconds of CLOCK_MONOTONIC. */
struct moment {
    uint32_t track;
    uint64_t time;
};

enum {
    PREFETCH_LANE = 16
};

/* The calling thread's track for that stream. Zero stands for any. */
uint32_t timeline_home(uintptr_t stream);

uint32_t timeline_guard(void);

/* `lane` may be PREFETCH_LANE. A plan's lanes are a twin's branches, and not the pool's streams. */
uint32_t timeline_lane(int32_t device, uint32_t lane, bool of_plan);

/* `name` and `members`, those of the slice's arguments, are JSON already. */
void timeline_slice(struct moment start, uint64_t end, const char *category, const char *name,
                    const char *members);

/* Where the lane's last slice started. Its time is zero if there was none. */
struct moment timeline_last_on(uint32_t lane_track);

/* Each end lies in a slice. */
void timeline_arrow(const char *name, struct moment from, struct moment to);

#endif
