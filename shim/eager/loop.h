/* One eager loop, from its study to the guard's choice. Only its thread changes it, but for the end
 * of its context, which that thread may then not be using. */
#pragma once

#include "shim/eager/backlog.h"
#include "shim/guard/guard.h"

/* The calls between two GEMMs. */
struct gap_marks {
    uint32_t barriers, launches;
};

/* In a plan's ranges. */
struct range_list {
    uint32_t first, count;
};

struct loop_step {
    uint64_t token;
    enum outcome outcome; /* INLINE_EAGER if it is for the loop's state to say */
    bool ends_segment;
    struct range_list migrations_before, prefetches_after;
};

enum loop_phase {
    LOOP_STUDYING, /* for one iteration */
    LOOP_PROBING,  /* whether the GPU or the host is the bottleneck */
    LOOP_RESTING,
    LOOP_GUARDED,
    LOOP_DEAD, /* its context has gone, or memory was short */
};

/* The steps under one variant. */
struct loop_plan {
    struct variant variant;
    struct loop_step *steps; /* NULL if there is no plan here */
    ARRAY(struct prefetch_range) ranges;
};

enum {
    LOOP_PLANS = 3 /* what rules ask for, the best so far, and a challenger */
};

struct loop {
    struct owned owned; /* once it is planned, if it may come to act */
    uint32_t length;
    bool has_chores;         /* in this iteration */
    enum outcome why_inline; /* for GEMMs that another variant, or a rule, would move */
    uint64_t rest;           /* iterations until it is looked at again */
    _Atomic enum loop_phase phase;
    bool keeps_gpu_busy; /* or is taken to */
    uint32_t probes;     /* that found the host to be the bottleneck */
    struct study *study; /* kept to plan from, if it may come to act */
    struct backlog backlog;
    struct guard guard;

    uint32_t features, forced, gap_classes;
    bool wants_rule; /* it has GEMMs that could overlap, if a rule asked for that */
    struct kind_name name;
    struct plan_summary *summary;
    struct loop_plan plans[LOOP_PLANS];
    const struct loop_plan *plan;  /* of this iteration, or NULL if it is plain */
    const struct loop_step *steps; /* likewise, or the plain ones */
    struct loop_step plain[];
};

/* NULL if memory is short. */
struct loop *loop_new(const uint64_t *tokens, uint32_t length);
void loop_free(struct loop *loop);

/* For an iteration that follows the last one. True if there is nothing to do at its start. */
static inline bool loop_rests_on(struct loop *loop) {
    if (loop->rest == 0) {
        return false;
    }
    loop->rest--;
    if (loop->plan != NULL) {
        plan_summary_count_run(loop->summary);
    }
    return true;
}

/* `continues` says that an iteration has just ended. False if this is not its first GEMM after all.
 */
bool loop_begin(struct loop *loop, bool continues, const struct gemm_call *call);
void loop_before(struct loop *loop, uint32_t step, struct gap_marks gap,
                 const struct gemm_call *call);
void loop_after(const struct loop *loop, const struct loop_step *step,
                const struct gemm_call *call);

/* A study makes ops of one iteration. Later ones may differ, which only costs time: each reroute
 * and prefetch is checked when it is made. NULL if memory is short. */
struct study *study_new(uint32_t length);
void study_free(struct study *study);
void study_add(struct study *study, uint32_t step, struct gap_marks gap,
               const struct gemm_call *call);
/* Finds what the loop could gain, and turns it so that it begins after a barrier. False if memory
 * is short. */
bool study_conclude(struct study *study, struct loop *loop);
/* Of a study that has found something. The plan has its variant, and else zeros. False likewise. */
bool study_plan(struct study *study, struct loop_plan *plan);
