/* A twin: a clone of the program's graph, with its plan applied, instantiated. It holds all
 * the memory that it needs, and can be freed at any moment. Its replay's lock guards it. */
#pragma once

#include "shim/graph/retune.h"

struct twin {
    CUgraphExec exec;
    struct context *context;
    struct holding *holding;
    uint64_t booked; /* for the executable graph */

    ARRAY(struct memory_claim) claims; /* what must hold of memory for the twin to be sound */
    uint32_t lasting_claims;           /* the first ones; the rest are its gaps' prefetches' */
    uint64_t checked_epoch;
    bool claims_hold;

    uint32_t features; /* those that it has, of those that were asked for */
    uint32_t gap_classes;
    struct tuning *tuning; /* NULL unless it can be retuned */
    struct plan_summary *summary;
    gemm_tally gemms;
    uint32_t kernels, lanes, joins, moved_values;
    uint64_t moved_bytes;
    struct prefetch_totals {
        uint32_t launches;
        uint64_t bytes;
    } of_hints, of_gaps;
    bool has_run;
    bool counted_ahead;    /* its next replay is in the statistics already */
    int64_t changes_ahead; /* that were counted then */
};

struct twin_order {
    const struct variant *variant;
    uint32_t least_features;
    bool is_tunable;
};

/* The context must be current, and the thread's capture mode relaxed. NULL if there can be none
 * with the least features, and then the outline says why. */
struct twin *twin_build(struct outline *outline, const struct twin_order *order);
/* Claims and counts those prefetches of its gaps, in place of any earlier. False if memory is
 * short. */
bool twin_take_gaps(struct twin *twin, const struct fetches *fetches);
/* Its memory may be used again once the fence has passed. NULL is no twin. */
void twin_free(struct twin *twin, struct fence *last_launch);

/* False while memory that it relies on is unmapped, aliased or exported. */
bool twin_is_sound(struct twin *twin);

/* Counts a graph's first twin, and its first replay, in place of the capture's GEMMs. */
void twin_count(struct twin *twin, struct notes *notes);
/* After each launch. */
void twin_count_replay(struct twin *twin);
