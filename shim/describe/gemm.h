/* A GEMM as the rest of the shim sees it, whichever entry point it came through. */
#pragma once

#include "policy/policy.h"
#include "shim/base/reasons.h"
#include "shim/base/thread.h"
#include "shim/describe/handles.h"
#include "shim/plan/footprint.h"

struct gemm {
    CUstream stream; /* NULL if the handle is unknown */
    struct policy_gemm shape;
    int64_t batch;
    struct footprint footprint; /* A, then B, then the rest; without the scratch */
    struct scratch scratch;
    bool has_handle; /* an Lt handle holds no state, and so needs no stand-in */
    bool has_device_scalars;
    cudaDataType a_type;
    struct handle_state handle;
    enum outcome doubt; /* the first reason to stay inline, or GEMM_MOVES */
};

/* Where to run a GEMM instead. */
struct placement {
    cublasHandle_t handle; /* with its stream and workspace set; unused for Lt */
    CUstream stream;
    void *workspace;
};

/* What is certain of alpha and beta. Nothing is, if they lie in device memory. */
struct factors {
    bool multiplies;  /* alpha is not zero, so the call cannot return with nothing queued */
    bool accumulates; /* beta is not zero, and C is the result, which is so read */
    bool overwrites;  /* beta is zero */
};

struct gemm_call;
struct saved_gemm;

/* With no placement, exactly as the program wrote it. */
typedef cublasStatus_t gemm_issue(const struct gemm_call *call, const struct placement *placement);

/* An intercepted call. A wrapper embeds this at the start of a struct with its arguments. */
struct gemm_call {
    /* Enough to match a rule. Malformed arguments give some shape, and do no harm. */
    void (*measure)(const struct gemm_call *call, struct policy_gemm *shape);
    /* NULL if it could be any. */
    CUstream (*find_stream)(const struct gemm_call *call);
    /* Sets the stream, and all else but the shape. False if it has raised a doubt. */
    bool (*describe)(const struct gemm_call *call, struct gemm *gemm);
    /* Only for a described call that cuBLAS has accepted. NULL if it cannot be copied. */
    struct saved_gemm *(*save)(const struct gemm_call *call, gemm_issue *issue);
    gemm_issue *issue;
    const void *a, *b; /* where the operands start; the footprint's first two spans hold them */
};

/* Whether the call can be made again once there is more device memory. cuBLAS has no status for a
 * kernel that found no room to load, and only a call that has launched none may be repeated. */
static inline bool gemm_ran_out(cublasStatus_t status) {
    return status != CUBLAS_STATUS_SUCCESS &&
           (status == CUBLAS_STATUS_ALLOC_FAILED ||
            (this_thread.found_no_room && this_thread.visit_launches == 0));
}

enum {
    GEMM_OPERANDS = 4 /* a footprint's first spans: A, B, the result, and Lt's C if that is apart */
};

static inline void *gemm_shift(const void *operand, uint64_t shift) {
    return (void *)((uintptr_t)operand + shift);
}

/* A call with a copy of all that it took from the host, so that it can be made again at any time.
 * A wrapper embeds this at the start of a block from malloc. Only `users` changes once it is noted.
 */
struct saved_gemm {
    /* Each operand lies its shift further on. */
    cublasStatus_t (*issue)(const struct saved_gemm *saved, const uint64_t shifts[GEMM_OPERANDS],
                            const struct placement *placement);
    _Atomic uint32_t users;
    uint16_t movable; /* a bit for each operand that is one exact span */
    struct factors factors;
    struct scratch scratch;
    bool has_handle;
    cublasHandle_t lt_handle;   /* without one */
    struct handle_state handle; /* of either */
    _Alignas(16) uint8_t alpha[16], beta[16];
};

/* NULL is no call. */
void saved_gemm_release(struct saved_gemm *saved);
/* Copies alpha or beta from the host's memory, and returns the copy. */
const void *gemm_copy_scalar(uint8_t copy[16], const void *scalar, cudaDataType type);

/* A column-major matrix as it is stored, and its copies in a batch. Counted in elements. */
struct matrix {
    const void *address;
    int64_t element_bits; /* zero if unknown */
    int64_t rows, columns, leading;
    int64_t batch_stride;
};

/* For what each GEMM passes through, where a call would cost as much as the work. */
#define GEMM_INLINE __attribute__((always_inline)) static inline

enum {
    DATA_TYPE_COUNT = CUDA_R_4F_E2M1 + 1
};

struct data_type {
    uint8_t bits;  /* zero for a type that the shim does not know */
    uint8_t dtype; /* enum policy_dtype, if it does */
};

extern const struct data_type data_types[DATA_TYPE_COUNT] __attribute__((visibility("hidden")));

static inline int64_t data_type_bits(cudaDataType type) {
    return (uint32_t)type < DATA_TYPE_COUNT ? data_types[type].bits : 0;
}

/* Row-major frameworks pass the weight as A, so B must be much larger to be taken for it. */
static inline bool gemm_weight_is_b(const struct policy_gemm *shape) {
    return shape->n / 4 >= shape->m;
}

static inline const void *gemm_likely_weight(const struct gemm_call *call,
                                             const struct policy_gemm *shape) {
    return gemm_weight_is_b(shape) ? call->b : call->a;
}

/* Fills the type, the transposes and the weight's size, once m, n and k are there. As for a
 * prefetch, the weight is A unless B is four times as large. */
GEMM_INLINE void gemm_measure_operands(struct policy_gemm *shape, cudaDataType a_type,
                                       int64_t transa, int64_t transb) {
    uint64_t bits = (uint64_t)data_type_bits(a_type);
    uint64_t outer = gemm_weight_is_b(shape) ? shape->n : shape->m;
    shape->weight_bytes = outer * shape->k * bits / CHAR_BIT;
    shape->dtype = bits != 0 ? (enum policy_dtype)data_types[a_type].dtype : POLICY_DTYPE_OTHER;
    shape->transposes =
        (enum policy_transposes)(2 * (transa != CUBLAS_OP_N) + (transb != CUBLAS_OP_N));
}

static inline void gemm_begin_footprint(struct gemm *gemm) {
    gemm->footprint.count = gemm->footprint.written = 0;
    gemm->has_device_scalars = false;
    gemm->doubt = GEMM_MOVES;
}

/* Returns false. */
static inline bool gemm_doubt(struct gemm *gemm, enum outcome reason) {
    gemm->doubt = gemm->doubt == GEMM_MOVES ? reason : gemm->doubt;
    return false;
}

/* This and the next three add to the footprint, or else raise a doubt. */
void gemm_add_any_matrix(struct gemm *gemm, enum access access, const struct matrix *matrix);

/* The same, but quick for the usual operand: one matrix with no room between its columns. */
GEMM_INLINE void gemm_add_matrix(struct gemm *gemm, enum access access, struct matrix matrix) {
    int64_t bytes = 0;
    if (gemm->batch != 1 || matrix.leading != matrix.rows || matrix.rows <= 0 ||
        matrix.element_bits % CHAR_BIT != 0 ||
        __builtin_mul_overflow(matrix.rows, matrix.columns, &bytes) ||
        __builtin_mul_overflow(bytes, matrix.element_bits / CHAR_BIT, &bytes) ||
        !footprint_add_run(&gemm->footprint, access, (uintptr_t)matrix.address, bytes)) {
        struct matrix copy = matrix; /* so that only this path puts it in memory */
        gemm_add_any_matrix(gemm, access, &copy);
    }
}

void gemm_add_bytes(struct gemm *gemm, enum access access, const void *address, int64_t bytes);

/* For when alpha and beta lie in device memory. */
void gemm_add_scalars(struct gemm *gemm, const void *alpha, const void *beta, cudaDataType type);

/* For when they lie in the host's. */
struct factors gemm_host_factors(const void *alpha, const void *beta, cudaDataType type);

/* A line at the debug level: the shape, for writing rules, and an eager GEMM's lane. */
void gemm_log(const struct gemm *gemm, uint32_t lane);
