#include "shim/context/ops.h"
#include "shim/describe/memory.h"
#include "shim/digest/digest.h"
#include "shim/graph/capture.h"
#include "shim/observe/trace.h"
#include "shim/plan/flags.h"

/* NULL if the call's nodes are not known, which makes them barriers. */
static struct note *add_note(const struct capture_point *point, bool surely_queued,
                             const struct op *op) {
    struct note note = {.hashes = this_thread.hashes - point->hashed, .op = *op};
    return capture_added_nodes(point, surely_queued, &note.nodes)
               ? notes_add_call(point->capture->notes, note)
               : NULL;
}

static void keep_for_reissue(const struct capture_point *point, const struct gemm *gemm,
                             struct saved_gemm *saved, struct note *note) {
    note->has_workspace = gemm->scratch.kind == SCRATCH_WORKSPACE;
    /* A handle may have a default pool for each stream. */
    note->scratch_user = note->has_workspace
                             ? gemm->scratch.address
                             : hash_mix(gemm->handle.serial, stream_identity(point->stream));
    /* Only the origin is known to have all the SMs, as the shim's own stream has. */
    bool is_ordinary =
        !process.has_green_contexts || home_key_is(point->capture->origin, point->stream);
    bool may_rename = process.policy.graph_rename != POLICY_SWITCH_OFF;
    if ((op_has_scratch(&note->op) || may_rename) && note->op.lanes != 0 && is_ordinary) {
        note->op.movable = saved->movable;
        saved->users++;
        saved->has_handle = gemm->has_handle;
        saved->scratch = gemm->scratch;
        note->saved = saved;
    }
}

void note_barrier_gemm(const struct capture_point *point, shape_id shape, enum outcome outcome) {
    tally_add(&point->capture->notes->gemms, shape, outcome, 1);
    tally_add(&point->capture->notes->counted, shape, outcome, 1);
    counts_add_totals(&(struct tally_row){shape, (uint8_t)outcome, 1}, 1, 1);
}

cublasStatus_t note_gemm(const struct capture_point *point, const struct gemm *gemm,
                         const struct gemm_call *call) {
    struct notes *notes = point->capture->notes;
    shape_id shape = shapes_find(&gemm->shape);
    const struct rule_match *match = shapes_match(shape, &gemm->shape);
    notes->forced |= (match->action == POLICY_ACTION_REROUTE ? FEATURE_BRANCHES : 0) |
                     (match->prefetch == POLICY_SWITCH_ON ? FEATURE_PREFETCHES : 0);
    struct op op = op_of_gemm(notes->owned.context, gemm, shape);
    gemm_log(gemm, NO_LANE);
    TRACE(trace_inline(gemm->stream, shape, INLINE_CAPTURE));
    cublasStatus_t status = call->issue(call, NULL);
    TRACE(trace_end());

    struct saved_gemm *saved =
        status == CUBLAS_STATUS_SUCCESS ? call->save(call, digest_bare_issue(call)) : NULL;
    struct note *note = saved != NULL ? add_note(point, saved->factors.multiplies, &op) : NULL;
    if (note != NULL) {
        note->op.accumulates = saved->factors.accumulates;
        note->op.whole = saved->factors.overwrites ? saved->movable & 1U << GEMM_RESULT_SPAN : 0;
        keep_for_reissue(point, gemm, saved, note);
    }
    saved_gemm_release(saved);
    bool is_lost = note == NULL && status == CUBLAS_STATUS_SUCCESS && op.lanes != 0;
    note_barrier_gemm(point, shape, is_lost ? INLINE_CAPTURE : op.outcome);
    return status;
}

void note_transfer(const struct capture_point *point, const struct footprint *footprint) {
    add_note(point, true,
             &(struct op){OP_TRANSFER, .footprint = footprint,
                          .lanes = first_lanes(process.policy.lanes),
                          .whole = (uint16_t)footprint->written, .movable = UINT16_MAX});
}

uint64_t note_prefetch(const struct capture_point *point, const struct prefetch_range *ranges,
                       uint32_t count) {
    struct notes *notes = point->capture->notes;
    const struct context *context = notes->owned.context;
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct noted_prefetch hint = {point->before.count != 0 ? point->before.node[0] : NULL,
                                      ranges[i]};
        bool has_bytes = prefetch_range_align(&hint.range);
        struct memory_claim claim = {hint.range.address, prefetch_range_end(&hint.range),
                                     USE_GUESS};
        if (has_bytes && memory_watch(&claim, 1, context->device, context->cuda) &&
            ARRAY_PUSH(&notes->hints, hint)) {
            notes->forced |= FEATURE_PREFETCHES;
            bytes += prefetch_range_bytes(&hint.range);
        }
    }
    return bytes;
}
