#include "shim/describe/blas.h"

cudaDataType blas_scalar_type(cublasComputeType_t compute, cudaDataType c_type) {
    if (c_type == CUDA_R_64F || c_type == CUDA_C_32F || c_type == CUDA_C_64F) {
        return c_type;
    }
    bool half = compute == CUBLAS_COMPUTE_16F || compute == CUBLAS_COMPUTE_16F_PEDANTIC;
    return half ? CUDA_R_16F : CUDA_R_32F; /* as wide as the integer forms' too */
}

static bool is_operation(cublasOperation_t operation) {
    return operation == CUBLAS_OP_N || operation == CUBLAS_OP_T || operation == CUBLAS_OP_C;
}

/* The operation yields `rows` by `columns`. */
static struct matrix stored(struct blas_operand operand, cublasOperation_t operation, int64_t rows,
                            int64_t columns) {
    bool as_is = operation == CUBLAS_OP_N;
    return (struct matrix){operand.address,        data_type_bits(operand.type),
                           as_is ? rows : columns, as_is ? columns : rows,
                           operand.leading,        operand.stride};
}

/* A negative increment walks the same elements backwards. */
static struct matrix vector(struct blas_operand operand, int64_t length) {
    operand.leading =
        operand.leading < 0 && operand.leading != INT64_MIN ? -operand.leading : operand.leading;
    return stored(operand, CUBLAS_OP_N, 1, length);
}

static bool is_gemv(const struct blas_arguments *call) {
    return call->entry == POLICY_ENTRY_GEMV || call->entry == POLICY_ENTRY_GEMV_BATCHED;
}

struct sizes {
    int64_t m, n, k;
};

static struct sizes sizes_of(const struct blas_arguments *call) {
    if (!is_gemv(call)) {
        return (struct sizes){call->m, call->n, call->k};
    }
    return call->transa == CUBLAS_OP_N ? (struct sizes){call->m, 1, call->n}
                                       : (struct sizes){call->n, 1, call->m};
}

void blas_measure(const struct blas_arguments *arguments, struct policy_gemm *shape) {
    struct sizes sizes = sizes_of(arguments);
    shape->m = (uint64_t)sizes.m;
    shape->n = (uint64_t)sizes.n;
    shape->k = (uint64_t)sizes.k;
    shape->batch = (uint64_t)arguments->batch;
    shape->entry = arguments->entry;
    gemm_measure_operands(shape, arguments->a.type, arguments->transa, arguments->transb);
}

CUstream blas_find_stream(const struct blas_arguments *arguments) {
    struct handle_state state;
    return handles_find(arguments->handle, &state) ? state.stream : NULL;
}

static void add_operands(const struct blas_arguments *call, struct gemm *gemm) {
    struct sizes sizes = sizes_of(call);
    int64_t m = sizes.m;
    int64_t n = sizes.n;
    int64_t k = sizes.k;
    gemm_add_matrix(gemm, ACCESS_READ, stored(call->a, call->transa, m, k));
    gemm_add_matrix(gemm, ACCESS_READ,
                    is_gemv(call) ? vector(call->b, k) : stored(call->b, call->transb, k, n));
    gemm_add_matrix(gemm, ACCESS_WRITE,
                    is_gemv(call) ? vector(call->c, m) : stored(call->c, CUBLAS_OP_N, m, n));
    if (gemm->handle.settings[SETTING_PointerMode_v2] != CUBLAS_POINTER_MODE_HOST) {
        gemm->has_device_scalars = true;
        gemm_add_scalars(gemm, call->alpha, call->beta, call->scalar_type);
    }
}

bool blas_describe(const struct blas_arguments *arguments, const struct library *library,
                   struct gemm *gemm) {
    const struct handle_state *handle = &gemm->handle;
    gemm_begin_footprint(gemm);
    gemm->stream = handles_find(arguments->handle, &gemm->handle) ? handle->stream : NULL;
    if (gemm->stream == NULL || handle->library != library || !handle_can_be_copied(handle)) {
        return gemm_doubt(gemm, INLINE_HANDLE);
    }
    if (!is_operation(arguments->transa) || !is_operation(arguments->transb) ||
        arguments->alpha == NULL || arguments->beta == NULL) {
        return gemm_doubt(gemm, INLINE_ARGUMENTS);
    }
    gemm->has_handle = true;
    gemm->scratch = handle->scratch;
    gemm->batch = arguments->batch;
    gemm->a_type = arguments->a.type;
    add_operands(arguments, gemm);
    return gemm->doubt == GEMM_MOVES;
}

void blas_save(struct blas_arguments *copy, struct saved_gemm *saved) {
    saved->movable = (1U << (GEMM_OPERANDS - 1)) - 1;
    if (handles_find(copy->handle, &saved->handle) &&
        saved->handle.settings[SETTING_PointerMode_v2] == CUBLAS_POINTER_MODE_HOST) {
        copy->alpha = gemm_copy_scalar(saved->alpha, copy->alpha, copy->scalar_type);
        copy->beta = gemm_copy_scalar(saved->beta, copy->beta, copy->scalar_type);
        saved->factors = gemm_host_factors(copy->alpha, copy->beta, copy->scalar_type);
    }
}
