/* A GEMM as the rest of the shim sees it, whichever entry point it came through. */
#ifndef SIDESTREAM_DESCRIBE_GEMM_H
#define SIDESTREAM_DESCRIBE_GEMM_H

#include "policy/policy.h"
#include "shim/describe/handles.h"
#include "shim/process/stats.h"
#include "shim/schedule/footprint.h"

struct gemm {
    CUstream stream; /* NULL if the handle is unknown */
    struct policy_gemm shape;
    int64_t batch;
    struct footprint footprint; /* A, then B, then the rest; without the scratch */
    struct scratch scratch;
    bool has_handle; /* an Lt handle holds no state, and so needs no stand-in */
    struct handle_state handle;
    enum stat_counter doubt; /* while it is being described: the first reason to stay inline */
};

/* Where to run a GEMM instead. */
struct placement {
    cublasHandle_t handle; /* with its stream and workspace set; unused for Lt */
    CUstream stream;
    void *workspace;
};

struct gemm_call;

/* With no placement, exactly as the program wrote it. */
typedef cublasStatus_t gemm_issue(const struct gemm_call *call, const struct placement *placement);

/* An intercepted call. A wrapper embeds this at the start of a struct with its arguments. */
struct gemm_call {
    /* Enough to match a rule. Malformed arguments give some shape, and do no harm. */
    void (*measure)(const struct gemm_call *call, struct policy_gemm *shape);
    /* NULL if it could be any. */
    CUstream (*find_stream)(const struct gemm_call *call);
    /* Sets the stream, and all else but the shape if it returns STAT_NONE. Else it says why not. */
    enum stat_counter (*describe)(const struct gemm_call *call, struct gemm *gemm);
    gemm_issue *issue;
    const void *a, *b; /* where the operands start; the footprint's first two spans hold them */
};

/* A column-major matrix as it is stored, and its copies in a batch. Counted in elements. */
struct matrix {
    const void *address;
    int64_t element_bits; /* zero if unknown */
    int64_t rows, columns, leading;
    int64_t batch_stride;
};

/* Zero for a type that the shim does not know. */
int64_t data_type_bits(cudaDataType type);

/* Fills the type, the transposes and the weight's size, once m, n and k are there. */
void gemm_measure_operands(struct policy_gemm *shape, cudaDataType a_type, int64_t transa,
                           int64_t transb);

static inline void gemm_begin_footprint(struct gemm *gemm) {
    gemm->footprint.count = gemm->footprint.written = 0;
    gemm->doubt = STAT_NONE;
}

static inline void gemm_doubt(struct gemm *gemm, enum stat_counter reason) {
    gemm->doubt = gemm->doubt == STAT_NONE ? reason : gemm->doubt;
}

/* False unless the elements make whole bytes. */
static inline bool elements_to_bytes(int64_t elements, int64_t element_bits, int64_t *bytes) {
    int64_t bits = 0;
    bool whole = !__builtin_mul_overflow(elements, element_bits, &bits) && (bits & 7) == 0;
    *bytes = bits >> 3;
    return whole;
}

/* This and the next two add to the footprint, or else raise a doubt. */
static inline void gemm_add_matrix(struct gemm *gemm, enum access access, struct matrix matrix) {
    if (matrix.element_bits == 0) {
        gemm_doubt(gemm, STAT_INLINE_UNSUPPORTED);
        return;
    }
    int64_t width = 0;
    struct repeat columns = {.count = matrix.columns};
    struct repeat batch = {.count = gemm->batch};
    bool sound =
        matrix.leading >= matrix.rows &&
        elements_to_bytes(matrix.rows, matrix.element_bits, &width) &&
        elements_to_bytes(matrix.leading, matrix.element_bits, &columns.stride) &&
        (batch.count == 1 ||
         elements_to_bytes(matrix.batch_stride, matrix.element_bits, &batch.stride)) &&
        footprint_add(&gemm->footprint, access, (uintptr_t)matrix.address, width, columns, batch);
    if (!sound) {
        gemm_doubt(gemm, STAT_INLINE_ARGUMENTS);
    }
}

void gemm_add_bytes(struct gemm *gemm, enum access access, const void *address, int64_t bytes);

/* For when alpha and beta lie in device memory. */
void gemm_add_scalars(struct gemm *gemm, const void *alpha, const void *beta, cudaDataType type);

/* A line at the debug level: the shape, for writing rules, and the lane. */
void gemm_log_lane(const struct gemm *gemm, uint32_t lane);

#endif
