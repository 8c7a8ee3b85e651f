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
    uint64_t traffic;
};

struct plan_summary {
    struct record_kind *kind;      /* NULL if the record has no room */
    _Atomic uint32_t times_traced; /* step by step */
    uint32_t features;
    struct variant variant;
    uint32_t step_count; /* zero unless there is a trace */
    struct record_step steps[];
};

/* Both are NULL if memory is short. Free them with `free`. The second has no steps. */
struct plan_summary *plan_summary_new(struct kind_name name, const struct plan_input *input,
                                      const struct plan *plan, const struct variant *variant);
struct plan_summary *plan_summary_of_kind(struct kind_name name);

/* After its twins are built, if it has any. */
void plan_summary_note_graph(struct kind_name name, const struct topology *topology,
                             const struct record_kernels *kernels);

/* A replay took this twin, or an iteration ran with changes. */
static inline void plan_summary_count_run(const struct plan_summary *summary) {
    if (summary != NULL && summary->kind != NULL) {
        __atomic_fetch_add(&summary->kind->runs, 1, __ATOMIC_RELAXED);
    }
}

struct search_record {
    struct variant baseline, chosen;
    bool only_checks; /* so that its arm replaces the last of the search before it */
    uint32_t arm_count;
    struct record_arm arms[RECORD_ARMS];
};

/* The guard has finished a search. */
void plan_summary_note_search(struct kind_name name, const struct search_record *search);
/* Why the kind is left alone with no trial, as "host_bound" or "nothing_to_gain". Empty once it no
 * longer is. Takes the lock, so call it only on a change. */
void plan_summary_note_state(struct kind_name name, const char *state);

/* Finds the layer in a summary: the steps that repeat. Pure. */

struct layer {
    uint32_t first, length; /* RECORD_LAYER_STEPS at most */
    uint32_t repeats; /* 1 if nothing does: then these are the steps around the first change */
};

struct layer layer_find(const struct record_step *steps, uint32_t count);
