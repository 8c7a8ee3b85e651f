/* An op: a GEMM, kernel, copy or memset of a graph or of an eager loop. Pure. */
#pragma once

#include "policy/policy.h"
#include "shim/base/reasons.h"
#include "shim/plan/fetches.h"
#include "shim/plan/footprint.h"

enum op_kind {
    OP_WAITS, /* for an event, the host or a child graph, or does nothing: no gap reaches across */
    OP_KERNEL,
    OP_TRANSFER,
    OP_ATTENTION,
    OP_COLLECTIVE,
    OP_READS_UNKNOWN, /* as a kernel does that reads part of a stack of experts */
    OP_GEMM,          /* with a footprint */
};

enum operand {
    OPERAND_A, /* also the index of its span in a GEMM's footprint */
    OPERAND_B,
    OPERAND_NONE,
};

/* For an operand, if it turns out to be the weight. */
struct weight_wish {
    uint64_t most_bytes;
    uint32_t rows;
    uint8_t prefetch; /* enum policy_switch */
    bool is_managed;
};

enum {
    OWN_LANE = 0 /* there a GEMM keeps the program's scratch, so that a chain costs no memory */
};

struct op {
    enum op_kind kind;
    uint32_t kernels;                  /* its length, as part of a gap */
    const struct footprint *footprint; /* NULL if it is unknown; with the scratch it fits in one */
    struct extent scratch;             /* the program's, if it is not empty */
    uint32_t lanes;                    /* that it may take; with none it is a barrier */
    uint32_t weight_count;
    const struct weight *weights; /* of a kernel with no footprint, guessed */
    bool starts_early;            /* by a programmatic edge */
    /* A bit for each span. */
    uint16_t whole;   /* the op is certain to replace every byte of it */
    uint16_t movable; /* it is exact, and the op can be given another address for it */

    /* Of a kernel with a footprint. */
    bool has_small_result;
    uint16_t loose; /* a bit for each span that may hold bytes that it does not touch */
    uint64_t traffic;

    /* Of a GEMM, even one with no footprint. */
    enum outcome outcome; /* unless a plan moves it; GEMM_MOVES for any other op */
    uint16_t shape;
    bool is_batched;
    bool has_tail;    /* its last kernel only adds up the parts of a split sum */
    bool accumulates; /* it is known to read its result */
    bool is_forced;   /* a rule asks for its branch outright */
    bool is_urgent;   /* a rule gives its branch priority */
    struct weight_wish wish[OPERAND_NONE];
};

static inline bool op_has_scratch(const struct op *op) {
    return op->scratch.begin < op->scratch.end;
}
