#include "shim/context/ops.h"
#include "shim/base/process.h"
#include "shim/describe/errata.h"
#include "shim/describe/memory.h"

enum {
    SMALLEST_MAPPING = 2 << 20
};

bool gemm_fits_context(struct gemm *gemm, const struct context *context) {
    if (gemm->has_handle && gemm->handle.context != context->cuda) {
        return gemm_doubt(gemm, INLINE_HANDLE);
    }
    return (memory_allows_footprint(&gemm->footprint, USE_GEMM, context->device) &&
            (gemm->scratch.kind != SCRATCH_WORKSPACE ||
             memory_allows_workspace(gemm->scratch.address, gemm->scratch.size,
                                     context->device))) ||
           gemm_doubt(gemm, INLINE_MEMORY);
}

static struct weight_wish wish_for(const struct context *context, const struct gemm *gemm,
                                   enum operand operand, const struct rule_match *match) {
    const struct policy_gemm *shape = &gemm->shape;
    const struct span *span = &gemm->footprint.span[operand];
    struct weight_wish wish = {
        .most_bytes = match->prefetch_bytes,
        .rows = (uint32_t)MIN(operand == OPERAND_A ? shape->m : shape->n, UINT32_MAX),
        .is_managed = memory_allows((struct memory_claim){span->begin, span->end, USE_MIGRATION},
                                    context->device),
    };
    /* Only a twin can end a prefetch before its memory is unmapped, and only what is read must
     * stay. */
    bool is_covered =
        shape->mode == POLICY_MODE_GRAPH && span->level[0].stride - span->width < SMALLEST_MAPPING;
    struct memory_claim claim = {span->begin, span->end, is_covered ? USE_PREFETCH : USE_GUESS};
    /* A compute-bound GEMM does not wait for memory, but for a page fault; and an outer product has
     * next to no weights. */
    bool pays = match->prefetch == POLICY_SWITCH_ON ||
                (shape->k > 1 && MIN(shape->m, shape->n) <= context->costs.widest_memory_bound);
    bool is_wanted = wish.is_managed || (pays && context->prefetch_kernel != NULL &&
                                         memory_allows(claim, context->device));
    wish.prefetch = (uint8_t)(is_wanted ? match->prefetch : POLICY_SWITCH_OFF);
    return wish;
}

static enum outcome outcome_of(const struct context *context, const struct gemm *gemm,
                               const struct rule_match *match) {
    bool is_large =
        footprint_bytes(&gemm->footprint) > context->costs.most_branch_bytes ||
        gemm->shape.m * gemm->shape.n * (uint64_t)gemm->batch > context->costs.most_branch_elements;
    return match->action == POLICY_ACTION_INLINE             ? INLINE_POLICY
           : errata_forbid_overlap(context->errata, gemm)    ? INLINE_ERRATUM
           : gemm->footprint.count == FOOTPRINT_MAX_SPANS    ? INLINE_UNSUPPORTED
           : match->action == POLICY_ACTION_AUTO && is_large ? INLINE_LARGE
                                                             : INLINE_NO_BRANCH;
}

struct op op_of_gemm(const struct context *context, const struct gemm *gemm, shape_id shape) {
    const struct rule_match *match = shapes_match(shape, &gemm->shape);
    enum outcome outcome = outcome_of(context, gemm, match);
    uint32_t lanes = process.policy.lanes;
    return (struct op){
        .kind = OP_GEMM,
        .kernels = 1,
        .footprint = &gemm->footprint,
        .scratch = {gemm->scratch.address, gemm->scratch.address + gemm->scratch.size},
        .lanes = outcome != INLINE_NO_BRANCH ? 0
                 : match->lane != NULL       ? lane_bit(lane_named(match->lane, lanes) % NO_LANE)
                                             : first_lanes(lanes),
        .outcome = outcome,
        .shape = shape,
        .is_batched = gemm->batch > 1,
        .is_forced = match->action == POLICY_ACTION_REROUTE,
        .is_urgent = match->priority == POLICY_PRIORITY_HIGH,
        .wish = {wish_for(context, gemm, OPERAND_A, match),
                 wish_for(context, gemm, OPERAND_B, match)},
    };
}
