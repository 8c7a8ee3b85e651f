/* Renames the values of one stretch at a time. Before its ops have lanes, it chooses the values
 * that leave the program's memory, and finds the conflicts that remain. Afterwards it gives each of
 * those a bank. Pure. */
#pragma once

#include "shim/plan/conflicts.h"
#include "shim/plan/values.h"

enum direction {
    FORWARD,
    BACKWARD,
};

struct fate {
    /* The longest chain through any use so far, from the stretch's start or from its end. */
    uint64_t reach[2];
    uint64_t write_reach;
    uint32_t first_overlap, end_of_overlaps; /* earlier values */
    uint32_t cluster;
    uint32_t previous; /* in its cluster, or NO_INDEX */
    uint8_t bank;      /* at first each that moves has its own */
    bool must_leave;   /* a later value in the program's memory is in its way */
};

/* Values that conflict are in one. The first stands for all reads that meet no write. */
struct cluster {
    uint32_t last_value;
    struct step_set users, writers;
};

struct renamed_step {
    uint32_t op, first_use, end_of_uses;
    const struct footprint *moved; /* while its conflicts are being found */
    uint32_t first_wait, wait_count;
    /* In the plan it follows all before its block, and those of its segment that are in the set. */
    uint32_t block, segment;
    struct step_set follows;
};

struct renamer {
    const struct planner *planner;
    uint32_t count, moved;
    struct values values;
    ARRAY(struct fate) fates; /* for each value */
    ARRAY(uint16_t) overlaps;
    extent_set written;
    ARRAY(struct cluster) clusters;
    wait_list waits;
    struct renamed_step steps[SEGMENT_CAPACITY];
    struct stretch stretch;
};

/* NULL if memory is short. */
struct renamer *renamer_new(const struct planner *planner);
void renamer_free(struct renamer *renamer);

/* Both are false if memory is short. The second is needed only if some value has moved
 * and some op has got a branch. */
bool renamer_begin(struct renamer *renamer, uint32_t first_op);
bool renamer_end(struct renamer *renamer);

/* Moves each value that would make the longest chain longer where it is. */
void moves_choose(struct renamer *renamer);

#define FOR_EACH_OVERLAP(earlier, renamer, fate)                                                   \
    for (uint32_t earlier##_at = (fate)->first_overlap, (earlier);                                 \
         earlier##_at < (fate)->end_of_overlaps &&                                                 \
         ((earlier) = (renamer)->overlaps.items[earlier##_at], true);                              \
         earlier##_at++)
