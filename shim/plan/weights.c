/* Guesses which operand of each GEMM is a weight, and moves managed ones ahead of a loop. A wrong
 * guess only costs time. */
#include "shim/plan/planner.h"

/* Row-major frameworks pass the weight as A, so B must be this much larger to be taken for it. */
enum {
    B_ADVANTAGE_NEEDED = 4
};

static enum operand choose(const struct op *op, const extent_set *written) {
    /* Batches are attention, as a rule, and so part of a gap. */
    if (op->kind != OP_GEMM || op->footprint == NULL || op->is_batched) {
        return OPERAND_NONE;
    }
    const struct span *a = &op->footprint->span[OPERAND_A];
    const struct span *b = &op->footprint->span[OPERAND_B];
    bool a_is_written = extents_find(written, span_extent(a)) != NULL;
    if (extents_find(written, span_extent(b)) != NULL) {
        return a_is_written ? OPERAND_NONE : OPERAND_A;
    }
    return a_is_written || span_bytes(b) >= B_ADVANTAGE_NEEDED * span_bytes(a) ? OPERAND_B
                                                                               : OPERAND_A;
}

bool plan_weights(const struct plan_input *input) {
    const struct op *end = input->ops + input->topology->count;
    extent_set written = {0};
    bool collected = true;
    struct recent_extents recent = {0};
    for (const struct op *op = input->ops; op < end; op++) {
        FOR_EACH_BIT (i, op->footprint != NULL ? op->footprint->written : 0) {
            struct extent extent = span_extent(&op->footprint->span[i]);
            collected &= extent_is_recent(&recent, extent) || ARRAY_PUSH(&written, extent);
        }
    }
    extents_settle(&written);
    for (const struct op *op = input->ops; op < end; op++) {
        input->sites[op - input->ops].weight = (uint8_t)choose(op, &written);
    }
    ARRAY_FREE(&written);
    return collected;
}

struct weight weight_of(const struct planner *planner, uint32_t index) {
    const struct site *site = &planner->sites[index];
    const struct span *span = &planner->ops[index].footprint->span[site->weight];
    const struct weight_wish *wish = &planner->ops[index].wish[site->weight];
    uint64_t bytes = span->end - span->begin;
    bool is_forced = wish->prefetch == POLICY_SWITCH_ON;
    bool mostly_holes = span_bytes(span) < bytes / 2;
    /* In a graph, a flag would have to wait for the prefetch of its own weight. */
    bool is_wanted = (is_forced || (wish->prefetch == POLICY_SWITCH_AUTO && !mostly_holes)) &&
                     (!site->is_flag || planner->input->is_loop);
    return (struct weight){
        .address = span->begin,
        .bytes = is_wanted ? bytes : span_bytes(span),
        .wanted = is_wanted ? MIN(bytes, wish->most_bytes) : 0,
        .rows = wish->rows,
        .is_forced = is_forced,
        .is_managed = wish->is_managed,
    };
}

static struct prefetch_range range_to_migrate(const struct planner *planner, uint32_t op) {
    struct weight weight =
        planner->sites[op].weight != OPERAND_NONE ? weight_of(planner, op) : (struct weight){0};
    uint64_t bytes =
        weight.is_managed ? MIN(weight.wanted, planner->input->costs->managed_bytes) : 0;
    return (struct prefetch_range){.address = weight.address, .bytes = bytes};
}

/* Managed weights stay at most `managed_bytes` ahead of their use. */
bool plan_migrations(struct planner *planner) {
    uint64_t ahead = 0;
    for (uint32_t used = 0, next = 0; next < planner->topology->count; next++) {
        struct prefetch_range range = range_to_migrate(planner, next);
        for (ahead += range.bytes; ahead > planner->input->costs->managed_bytes; used++) {
            ahead -= range_to_migrate(planner, used).bytes;
        }
        if (range.bytes != 0 &&
            !ARRAY_PUSH(&planner->plan->migrations, ((struct migration){used, range}))) {
            return false;
        }
    }
    return true;
}
