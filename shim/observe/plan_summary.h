/* What a twin or an eager loop does, as a list of steps. The record keeps one layer of it for each
 * kind, along with the guard's times. The module's lock guards the record's kinds. A summary never
 * changes, and NULL stands for an empty one. */
#pragma once

#include "shim/observe/counts.h"
#include "shim/plan/plan.h"

/* Graphs that are alike, or one eager loop. */
struct kind_name {
    uint64_t likeness;
    bool is_loop;
    uint32_t size; /* nodes, or GEMMs of one iteration */
};

struct plan_summary {
    struct record_kind *kind;      /* NULL if the record has no room */
    _Atomic uint32_t times_traced; /* step by step */
    uint32_t features, variant;    /* as the record numbers it */
    uint32_t step_count;           /* zero unless there is a trace */
    struct record_step steps[];
};

static inline uint32_t record_variant_of(uint32_t features, uint32_t lanes) {
    return features |
           ((features & FEATURE_KERNELS) != 0 && lanes < RECORD_LANES ? RECORD_NARROW : 0);
}

/* `lanes` are its variant's. NULL if memory is short. Free it with `free`. */
struct plan_summary *plan_summary_new(struct kind_name name, const struct plan_input *input,
                                      const struct plan *plan, uint32_t lanes);

/* After its twins are built, if it has any. */
void plan_summary_note_graph(struct kind_name name, const struct topology *topology,
                             const struct record_kernels *kernels);

/* A replay took this twin, or an iteration ran with changes. */
static inline void plan_summary_count_run(const struct plan_summary *summary) {
    if (summary != NULL && summary->kind != NULL) {
        __atomic_fetch_add(&summary->kind->runs, 1, __ATOMIC_RELAXED);
    }
}

/* The guard has finished a trial. Variants have the record's numbers, and those that were not
 * tried are zeros. */
void plan_summary_note_trial(struct kind_name name, uint32_t baseline, uint32_t chosen,
                             const struct record_variant tried[RECORD_VARIANTS]);
/* Why the kind is left alone with no trial, as "host_bound" or "nothing_to_gain". Empty once it no
 * longer is. Takes the lock, so call it only on a change. */
void plan_summary_note_state(struct kind_name name, const char *state);

/* Finds the layer in a summary: the steps that repeat. Pure. */

struct layer {
    uint32_t first, length; /* RECORD_LAYER_STEPS at most */
    uint32_t repeats; /* 1 if nothing does: then these are the steps around the first change */
};

struct layer layer_find(const struct record_step *steps, uint32_t count);
