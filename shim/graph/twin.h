/* A twin: a clone of the program's graph, with its plan applied, instantiated. It holds all
 * the memory that it needs, and can be freed at any moment. Its replay's lock guards it. */
#pragma once

#include "shim/graph/supplies.h"

struct twin {
    CUgraphExec exec;
    struct context *context;
    struct holding *holding;
    uint64_t booked; /* for the executable graph */

    ARRAY(struct memory_claim) claims; /* what must hold of memory for the twin to be sound */
    uint64_t checked_epoch;
    bool claims_hold;

    uint32_t features; /* those that it has, of those that were asked for */
    struct plan_summary *summary;
    gemm_tally gemms;
    uint32_t kernels, lanes, joins, prefetches, moved_values;
    uint64_t prefetch_bytes, moved_bytes;
    bool has_run;
    bool counted_ahead; /* its next replay is in the statistics already */
};

/* How the latest twin was made, from which the same without prefetches comes cheaply. It starts as
 * zeros. */
struct draft {
    const struct twin *twin; /* NULL if the rest is of no use */
    uint32_t lanes;          /* of its variant */
    struct plan plan;
    struct supplies supplies;
    struct rebuilt rebuilt;
};

void draft_free(struct draft *draft);

/* The context must be current, and the thread's capture mode relaxed. NULL if there can be none
 * with the least features, and then the outline says why. */
struct twin *twin_build(struct outline *outline, struct draft *draft, uint32_t variant,
                        uint32_t least_features);
/* Its memory may be used again once the fence has passed. NULL is no twin. */
void twin_free(struct twin *twin, struct fence *last_launch);

/* False while memory that it relies on is unmapped, aliased or exported. */
bool twin_is_sound(struct twin *twin);

/* Counts a graph's first twin, and its first replay, in place of the capture's GEMMs. */
void twin_count(struct twin *twin, struct notes *notes);
/* After each launch. */
void twin_count_replay(struct twin *twin);
