#include "shim/route/route.h"
#include "shim/context/barrier.h"
#include "shim/context/ops.h"
#include "shim/describe/errata.h"
#include "shim/eager/managed.h"
#include "shim/eager/reroute.h"
#include "shim/hints/hints.h"
#include "shim/observe/trace.h"
#include "shim/route/reclaim.h"

__attribute__((noinline)) static cublasStatus_t repeat_if_ran_out(const struct gemm_call *call,
                                                                  cublasStatus_t status) {
    struct shortage shortage = {.device = CURRENT_DEVICE, .bytes = UNKNOWN_BYTES};
    while (gemm_ran_out(status) && reclaim(&shortage)) {
        status = call->issue(call, NULL);
    }
    return status;
}

cublasStatus_t route_as_barrier(const struct gemm_call *call) {
    if (homes_pending != 0) {
        CUstream stream = call->find_stream(call);
        if (stream != NULL) {
            homes_join(stream);
        } else {
            homes_join_all();
        }
    }
    cublasStatus_t status = call->issue(call, NULL);
    return status == CUBLAS_STATUS_SUCCESS ? status : repeat_if_ran_out(call, status);
}

__attribute__((noinline)) void route_count_inline(CUstream stream, struct policy_gemm *shape,
                                                  enum outcome reason) {
    struct capture_point point;
    bool is_captured = captures_open != 0 && stream != NULL && driver_ready() &&
                       capture_enter(stream, NULL, &point);
    if (shape != NULL) {
        shape->mode = is_captured ? POLICY_MODE_GRAPH : POLICY_MODE_EAGER;
    }
    shape_id id = shape != NULL ? shapes_find(shape) : SHAPE_OTHER;
    if (is_captured) {
        note_barrier_gemm(&point, id, reason);
        capture_leave(&point);
    } else {
        counts_add_gemm(id, reason);
    }
}

static inline cublasStatus_t run_inline(const struct gemm_call *call, struct gemm *gemm,
                                        shape_id shape, enum outcome reason) {
    if (captures_open == 0) {
        counts_add_gemm(shape, reason);
    } else {
        route_count_inline(call->find_stream(call), &gemm->shape, reason);
    }
    TRACE(trace_inline(call->find_stream(call), shape, reason));
    cublasStatus_t status = route_as_barrier(call);
    TRACE(trace_end());
    return status;
}

__attribute__((noinline)) static cublasStatus_t
route_captured(struct context *context, struct gemm *gemm, const struct gemm_call *call) {
    struct capture_point point;
    gemm->shape.mode = POLICY_MODE_GRAPH;
    if (gemm->doubt != GEMM_MOVES || !gemm_fits_context(gemm, context) ||
        !capture_enter(gemm->stream, context, &point)) {
        gemm_doubt(gemm, INLINE_CAPTURE);
        return run_inline(call, gemm, shapes_find(&gemm->shape), gemm->doubt);
    }
    cublasStatus_t status = note_gemm(&point, gemm, call);
    capture_leave(&point);
    return gemm_ran_out(status) ? route_as_barrier(call) : status;
}

/* `unwanted` is why it should stay inline if it turns out to be eager, or GEMM_MOVES. */
__attribute__((noinline)) static cublasStatus_t
describe_and_route(const struct gemm_call *call, struct gemm *gemm, shape_id shape,
                   const struct rule_match *match, enum outcome unwanted) {
    bool is_known = call->describe(call, gemm);
    struct context *context = gemm->stream != NULL ? context_current() : NULL;
    if (context == NULL) {
        return run_inline(call, gemm, shape, gemm->stream != NULL ? INLINE_NO_LANE : gemm->doubt);
    }
    if (driver_is_capturing(gemm->stream)) {
        return route_captured(context, gemm, call);
    }
    /* A loop's plan is only a guess at which GEMM this is, and so cannot stand for the rule. */
    if (unwanted != GEMM_MOVES || !match->moves_eager_gemms) {
        return run_inline(call, gemm, shape, unwanted != GEMM_MOVES ? unwanted : INLINE_NEEDS_RULE);
    }
    cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
    if (!is_known || !gemm_fits_context(gemm, context) ||
        errata_forbid_overlap(context->errata, gemm) ||
        !eager_reroute(context, gemm, match, call, &status)) {
        gemm_doubt(gemm, INLINE_ERRATUM); /* the others have raised their own */
        return run_inline(call, gemm, shape, gemm->doubt);
    }
    counts_add_gemm(shape, GEMM_MOVES);
    /* The next barrier would do the same, but only if it is a call that the shim can see. */
    if (match->action == POLICY_ACTION_AUTO && learner_step()->ends_segment) {
        homes_join(gemm->stream);
    }
    return status;
}

__attribute__((flatten)) cublasStatus_t route_gemm(const struct gemm_call *call) {
    struct gemm gemm; /* large, and filled only as far as it is needed */
    gemm_measure(call, &gemm.shape);
    shape_id shape = shapes_find(&gemm.shape);
    if (!process_may_act() || thread_is_paused()) {
        return run_inline(call, &gemm, shape,
                          process.disabled ? INLINE_DISABLED : INLINE_SWITCHED_OFF);
    }
    const struct rule_match *match = shapes_match(shape, &gemm.shape);
    bool may_be_captured = captures_open != 0;
    if (managed_memory_exists && !may_be_captured && match->prefetch != POLICY_SWITCH_OFF) {
        managed_migrate_ahead(call, &gemm.shape);
    }
    /* Batches are attention, as a rule: part of a gap, with shapes that grow. */
    bool is_learned = !may_be_captured && gemm.shape.batch <= 1 &&
                      (match->action == POLICY_ACTION_AUTO || match->prefetch != POLICY_SWITCH_OFF);
    enum outcome unwanted = is_learned ? learner_before(call, &gemm.shape) : INLINE_EAGER;
    if (match->action != POLICY_ACTION_AUTO) {
        unwanted = match->action == POLICY_ACTION_REROUTE ? GEMM_MOVES : INLINE_POLICY;
    }
    cublasStatus_t status = unwanted != GEMM_MOVES && !may_be_captured
                                ? run_inline(call, &gemm, shape, unwanted)
                                : describe_and_route(call, &gemm, shape, match, unwanted);
    if (is_learned) {
        learner_after(call);
    }
    return status;
}

cublasStatus_t route_hinted_gemm(const struct gemm_call *call, cublasHandle_t *handle) {
    CUstream alone = hints_before_gemm(call, handle);
    cublasStatus_t status = route_gemm(call);
    hints_after_gemm(alone);
    return status;
}

void route_transfer_begin(struct transfer_route *route, const struct transfer *transfer) {
    /* An eager one may be a flag, since nothing is known of the calls that will follow it. */
    homes_join(transfer->stream);
    const struct context *context =
        captures_open != 0 ? context_find(driver_current_context()) : NULL;
    route->noted = context != NULL &&
                   transfer_describe(transfer, context->device, &route->footprint) &&
                   capture_enter(transfer->stream, context, &route->point);
}

void route_transfer_end(const struct transfer_route *route, bool succeeded) {
    if (route->noted) {
        if (succeeded) {
            note_transfer(&route->point, &route->footprint);
        }
        capture_leave(&route->point);
    }
}
