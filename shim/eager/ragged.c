#include "shim/eager/ragged.h"
#include "shim/context/barrier.h"
#include "shim/context/ops.h"
#include "shim/plan/sequence.h"

enum {
    WEIGHT_BITS = 8,
    RUN_BITS = 6,
    /* A prompt between two steps of an exact loop changes each weight's use twice. */
    CHANGES_OF_A_RAGGED_USE = 3,
    PERIODS_TO_SWITCH = 16, /* a model's layers repeat too, and so may be found in turn with it */
};

struct weight_use {
    uintptr_t weight;
    uint64_t manner;  /* its shape, and the GEMM before it */
    uint32_t changes; /* in a row */
};

struct ragged {
    struct owned owned; /* once it has a loop */
    struct guard guard;
    atomic_bool has_loop;
    bool is_ragged;
    struct kind_name name;
    uint32_t other_periods; /* that were found in a row */

    /* Any `name.size` runs in a row are one iteration, wherever it begins. */
    uint32_t runs_left;
    bool is_whole; /* the iteration in hand */
    bool branches;
    float work; /* an estimate of its time */
    struct plan_summary *summary;

    uint64_t last_token;
    uint32_t run_place, run_length;
    bool was_long[1 << RUN_BITS]; /* a lone GEMM gains nothing from a lane */
    struct loop_step step;
    struct weight_use uses[1 << WEIGHT_BITS];
    struct sequence runs;
};

static void end(struct owned *owned) {
    struct ragged *ragged = (struct ragged *)owned;
    guard_close(&ragged->guard);
    free(ragged->summary);
    ragged->summary = NULL;
    ragged->has_loop = false;
}

struct ragged *ragged_new(void) {
    return calloc(1, sizeof(struct ragged));
}

void ragged_interrupt(struct ragged *ragged) {
    if (ragged != NULL) {
        ragged->is_whole = false;
    }
}

static void note_use(struct ragged *ragged, uintptr_t weight, uint64_t token) {
    struct weight_use *use = &ragged->uses[hash_place(weight, WEIGHT_BITS)];
    uint64_t manner = hash_mix(token, ragged->last_token);
    /* Among more weights than places, some must keep theirs for long enough to be seen again. */
    if (use->weight == weight) {
        use->changes = use->manner != manner ? use->changes + 1 : 0;
        use->manner = manner;
        ragged->is_ragged |= use->changes >= CHANGES_OF_A_RAGGED_USE;
    } else if (use->weight == 0 || hash_place(manner + ragged->runs.count, WEIGHT_BITS) == 0) {
        *use = (struct weight_use){weight, manner, 0};
    }
    ragged->last_token = token;
}

static void adopt_period(struct ragged *ragged, uint32_t period, struct context *context) {
    struct kind_name name = {.is_loop = true, .size = period};
    for (uint32_t i = 0; i < period; i++) {
        name.likeness += ragged->runs.tokens[i];
    }
    bool is_same = ragged->name.likeness == name.likeness && ragged->owned.context == context;
    ragged->other_periods = is_same ? 0 : ragged->other_periods + 1;
    if (ragged->has_loop && ragged->other_periods < PERIODS_TO_SWITCH) {
        return;
    }
    context_disown(&ragged->owned);
    ragged->owned = (struct owned){.end = end};
    ragged->name = name;
    ragged->other_periods = ragged->runs_left = 0;
    ragged->guard.context = context;
    guard_begin(&ragged->guard, name, 0);
    guard_adopt(&ragged->guard, FEATURE_BRANCHES, 0);
    ragged->summary = plan_summary_of_kind(name);
    ragged->has_loop = true;
    context_own(context, &ragged->owned);
    counts_add(COUNT_EAGER_LOOPS, 1);
}

static void begin_iteration(struct ragged *ragged, CUstream stream) {
    struct guard *guard = &ragged->guard;
    if (ragged->is_whole && guard->running != NULL) {
        homes_join(stream);
        guard_stop_clock(guard, stream, ragged->work);
    }
    struct variant variant = guard_choose(guard);
    guard_start_clock(guard, stream);
    ragged->branches = variant_features(&variant) != 0;
    ragged->runs_left = ragged->name.size;
    ragged->is_whole = true;
    ragged->work = 0;
    if (ragged->branches) {
        plan_summary_count_run(ragged->summary);
    }
}

static void begin_run(struct ragged *ragged, const struct policy_gemm *shape,
                      const struct gemm_call *call) {
    uint64_t token = hash_mix(hash_mix(0, shape->weight_bytes), shape->k);
    ragged->was_long[ragged->run_place] = ragged->run_length > 1;
    ragged->run_place = (uint32_t)hash_place(token, RUN_BITS);
    ragged->run_length = 0;
    uint32_t period = sequence_add(&ragged->runs, token);
    struct context *context = ragged->is_ragged ? context_current() : NULL;
    if (period != 0 && context != NULL) {
        adopt_period(ragged, period, context);
    }
    bool is_at_home = ragged->has_loop && context == ragged->owned.context;
    CUstream stream = is_at_home && ragged->runs_left == 0 ? call->find_stream(call) : NULL;
    if (stream != NULL) {
        begin_iteration(ragged, stream);
    }
    ragged->is_whole &= is_at_home;
    ragged->branches &= is_at_home;
    ragged->runs_left -= ragged->runs_left != 0;
}

const struct loop_step *ragged_follow(struct ragged *ragged, uint64_t token, struct gap_marks gap,
                                      const struct gemm_call *call) {
    struct policy_gemm shape;
    gemm_measure(call, &shape);
    note_use(ragged, (uintptr_t)gemm_likely_weight(call, &shape), token);
    if (gap.barriers != 0) {
        begin_run(ragged, &shape, call);
    }
    ragged->run_length++;
    if (!ragged->has_loop) {
        return NULL;
    }
    const struct cost_model *costs = &ragged->owned.context->costs;
    double passes = MAX((double)MIN(shape.m, shape.n) / (double)costs->widest_memory_bound, 1);
    ragged->work += (float)((double)(costs->gemm_ns + gap.launches * costs->kernel_ns) +
                            (double)shape.weight_bytes * costs->ns_per_byte * passes);
    bool is_large = shape.weight_bytes > costs->most_branch_bytes ||
                    shape.m * shape.n > costs->most_branch_elements;
    bool is_lone = ragged->run_length == 1 && !ragged->was_long[ragged->run_place];
    ragged->step.outcome = is_large           ? INLINE_LARGE
                           : is_lone          ? INLINE_NO_BRANCH
                           : ragged->branches ? GEMM_MOVES
                                              : INLINE_NO_GAIN;
    return &ragged->step;
}
