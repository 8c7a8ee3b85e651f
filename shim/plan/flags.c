#include "shim/plan/flags.h"
#include "shim/plan/planner.h"

enum fate {
    UNTOUCHED,
    OVERWRITTEN,
    READ,
};

static enum fate fate_in(const struct op *op, const struct span *bytes) {
    enum fate fate = UNTOUCHED;
    for (uint32_t i = 0; i < op->footprint->count; i++) {
        const struct span *span = &op->footprint->span[i];
        if (!extents_meet(span_extent(span), span_extent(bytes)) || !spans_overlap(span, bytes)) {
            continue;
        }
        bool writes = footprint_writes(op->footprint, i);
        if ((!writes || (i == GEMM_RESULT_SPAN && op->accumulates)) && (op->loose >> i & 1) == 0) {
            return READ;
        }
        fate = writes ? OVERWRITTEN : fate;
    }
    return fate == UNTOUCHED && extents_meet(op->scratch, span_extent(bytes)) ? OVERWRITTEN : fate;
}

bool op_is_flag(const struct plan_input *input, uint32_t index) {
    const struct op *op = &input->ops[index];
    if (op->kind == OP_GEMM ? !result_may_be_flag(op->footprint)
                            : op->kind != OP_TRANSFER && !op->has_small_result) {
        return false;
    }
    if (op->footprint == NULL || input->is_loop) {
        return true;
    }
    uint32_t result = (uint32_t)__builtin_ctz(op->footprint->written);
    if ((op->loose >> result & 1) != 0) {
        return true;
    }
    const struct span *written = &op->footprint->span[result];
    enum fate fate = UNTOUCHED;
    /* The search is bounded, so that planning stays linear. */
    for (uint32_t seen = 0; fate == UNTOUCHED && seen < SCHEDULE_CAPACITY; seen++) {
        index = input->sites[index].next;
        if (index == NO_INDEX) {
            break;
        }
        fate = fate_in(&input->ops[index], written);
    }
    return fate != READ;
}
