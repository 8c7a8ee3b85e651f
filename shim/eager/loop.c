#include "shim/eager/loop.h"
#include "shim/base/process.h"
#include "shim/context/barrier.h"

enum {
    FIRST_REST = 256, /* iterations, after the host was found to be the bottleneck */
    MOST_REST_DOUBLINGS = 4,
};

static void end(struct owned *owned) {
    struct loop *loop = (struct loop *)owned;
    backlog_close(&loop->backlog, owned->context);
    guard_close(&loop->guard);
    loop->phase = LOOP_DEAD;
}

struct loop *loop_new(const uint64_t *tokens, uint32_t length) {
    struct loop *loop = calloc(1, sizeof *loop + length * sizeof *loop->steps);
    if (loop == NULL) {
        return NULL;
    }
    loop->owned.end = end;
    loop->length = length;
    loop->why_inline = INLINE_EAGER;
    loop->steps = loop->plain;
    for (uint32_t i = 0; i < length; i++) {
        loop->plain[i] = (struct loop_step){.token = tokens[i], .outcome = INLINE_EAGER};
    }
    return loop;
}

static void forget(struct loop_plan *plan) {
    free(plan->steps);
    ARRAY_FREE(&plan->ranges);
    plan->steps = NULL;
}

void loop_free(struct loop *loop) {
    if (loop != NULL) {
        context_disown(&loop->owned);
        study_free(loop->study);
        for (uint32_t i = 0; i < LOOP_PLANS; i++) {
            forget(&loop->plans[i]);
        }
        free(loop->summary);
        free(loop);
    }
}

static void rest(struct loop *loop, uint64_t iterations, const char *state) {
    loop->phase = LOOP_RESTING;
    loop->rest = iterations;
    plan_summary_note_state(loop->name, state);
    log_message(LOG_INFO, "eager loop of %u GEMMs: %s", loop->length, state);
}

static void hand_to_guard(struct loop *loop) {
    loop->phase = LOOP_GUARDED;
    loop->keeps_gpu_busy = true;
    plan_summary_note_state(loop->name, "");
    guard_begin(&loop->guard, loop->name, loop->forced);
    guard_adopt(&loop->guard, loop->features, loop->gap_classes);
}

/* False if the loop now begins at another GEMM. */
static bool conclude_study(struct loop *loop) {
    uint64_t first_token = loop->steps[0].token;
    bool planned = study_conclude(loop->study, loop);
    if (loop->features == 0) {
        study_free(loop->study);
        loop->study = NULL;
    }
    /* Its context may have gone while it was studied. */
    bool is_of_interest = loop->features != 0 || loop->wants_rule;
    if (!planned || (is_of_interest && context_current() != loop->guard.context)) {
        loop->phase = LOOP_DEAD;
        return false;
    }
    counts_add(COUNT_EAGER_LOOPS, 1);
    loop->phase = LOOP_PROBING;
    if (is_of_interest) {
        context_own(loop->guard.context, &loop->owned);
    } else {
        rest(loop, UINT64_MAX, "nothing_to_gain");
    }
    if (loop->features != 0 && (loop->features == loop->forced || process.role == DIGEST_SHIMMED)) {
        hand_to_guard(loop);
    }
    return loop->steps[0].token == first_token;
}

static void go_on_probing(struct loop *loop) {
    enum bottleneck found = backlog_begin_iteration(&loop->backlog, loop->owned.context);
    if (found == BOTTLENECK_GPU && loop->features == 0) {
        loop->keeps_gpu_busy = true;
        rest(loop, UINT64_MAX, "needs_rule");
    } else if (found == BOTTLENECK_GPU) {
        hand_to_guard(loop);
    } else if (found == BOTTLENECK_HOST) {
        rest(loop, (uint64_t)FIRST_REST << MIN(loop->probes, MOST_REST_DOUBLINGS), "host_bound");
        loop->probes++;
    }
}

static struct variant choose_variant(struct loop *loop, bool continues, CUstream stream) {
    struct guard *guard = &loop->guard;
    if (loop->phase != LOOP_GUARDED) {
        return variant_with(loop->forced != 0 ? guard->context->costs.usual : (struct variant){0},
                            loop->forced);
    }
    if (continues && guard->running != NULL) {
        homes_join(stream);
        guard_stop_clock(guard, stream, 1);
    }
    return guard_choose(guard);
}

/* NULL if it is plain, or memory is short. */
static const struct loop_plan *plan_for(struct loop *loop, const struct variant *variant) {
    if (variant_features(variant) == 0) {
        return NULL;
    }
    struct loop_plan *spare = loop->plans;
    for (struct loop_plan *plan = loop->plans; plan < loop->plans + LOOP_PLANS; plan++) {
        if (plan->steps != NULL && variants_equal(&plan->variant, variant)) {
            return plan;
        }
        spare = plan->steps == NULL || !guard_wants(&loop->guard, &plan->variant) ? plan : spare;
    }
    forget(spare);
    spare->variant = *variant;
    if (!study_plan(loop->study, spare)) {
        forget(spare);
    }
    return spare->steps != NULL ? spare : NULL;
}

static enum outcome why_inline(const struct loop *loop) {
    if (loop->keeps_gpu_busy) {
        return (loop->features & FEATURE_BRANCHES) != 0 ? INLINE_NO_GAIN : INLINE_NEEDS_RULE;
    }
    return loop->probes != 0 ? INLINE_HOST_BOUND : INLINE_EAGER;
}

bool loop_begin(struct loop *loop, bool continues, const struct gemm_call *call) {
    loop->has_chores = false;
    if (loop->phase == LOOP_STUDYING && loop->study != NULL && continues) {
        if (!conclude_study(loop)) {
            return false;
        }
    } else if (loop->phase == LOOP_STUDYING) {
        study_free(loop->study);
        loop->study = study_new(loop->length);
        loop->has_chores = loop->study != NULL;
        return true;
    }
    CUstream stream = call->find_stream(call);
    if (stream == NULL ||
        (loop->owned.context != NULL && context_current() != loop->owned.context) ||
        loop->phase == LOOP_DEAD) {
        return false;
    }
    if (loop->phase == LOOP_RESTING && loop->rest == 0) {
        loop->phase = LOOP_PROBING;
    }
    if (loop->phase == LOOP_PROBING) {
        go_on_probing(loop);
    }
    struct variant variant = choose_variant(loop, continues, stream);
    loop->plan = plan_for(loop, &variant);
    loop->steps = loop->plan != NULL ? loop->plan->steps : loop->plain;
    guard_start_clock(&loop->guard, stream);
    loop->has_chores = loop->phase == LOOP_PROBING || variant.value[OPTION_PREFETCHES];
    loop->why_inline = why_inline(loop);
    if (loop->plan != NULL) {
        plan_summary_count_run(loop->summary);
    }
    return true;
}

static void prefetch(const struct loop *loop, struct range_list list, const struct gemm_call *call,
                     bool after_lanes) {
    CUstream stream = list.count != 0 ? call->find_stream(call) : NULL;
    struct context *context = stream != NULL ? context_current() : NULL;
    if (context == NULL) {
        return;
    }
    /* The gap's first kernel would join them too. */
    if (after_lanes) {
        homes_join(stream);
    }
    prefetch_beside(context,
                    &(struct prefetch_request){stream, &loop->plan->ranges.items[list.first],
                                               list.count, .variant = &loop->plan->variant});
}

void loop_before(struct loop *loop, uint32_t step, struct gap_marks gap,
                 const struct gemm_call *call) {
    if (loop->phase == LOOP_STUDYING) {
        study_add(loop->study, step, gap, call);
        return;
    }
    if (loop->phase == LOOP_PROBING && context_current() == loop->owned.context &&
        backlog_is_due(&loop->backlog, step, loop->length)) {
        backlog_sample(&loop->backlog, loop->owned.context, call->find_stream(call));
    }
    prefetch(loop, loop->steps[step].migrations_before, call, false);
}

void loop_after(const struct loop *loop, const struct loop_step *step,
                const struct gemm_call *call) {
    prefetch(loop, step->prefetches_after, call, true);
}
