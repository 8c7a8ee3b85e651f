#include "shim/describe/blas.h"

static bool is_operation(cublasOperation_t operation) {
    return operation == CUBLAS_OP_N || operation == CUBLAS_OP_T || operation == CUBLAS_OP_C;
}

/* `matrix` has the shape that the operation yields. */
static struct matrix as_stored(struct matrix matrix, cublasOperation_t operation) {
    if (operation != CUBLAS_OP_N) {
        int64_t rows = matrix.rows;
        matrix.rows = matrix.columns;
        matrix.columns = rows;
    }
    return matrix;
}

/* Of alpha and beta. */
static int64_t scalar_size(const struct blas_arguments *arguments) {
    if (arguments->compute == CUBLAS_COMPUTE_16F ||
        arguments->compute == CUBLAS_COMPUTE_16F_PEDANTIC) {
        return 2;
    }
    return arguments->c_type == CUDA_R_64F ? 8 : 4;
}

static enum stat_counter add_operands(const struct blas_arguments *call, struct gemm *gemm) {
    struct matrix a = {call->a, call->a_type, call->m, call->k, call->lda, call->stride_a};
    struct matrix b = {call->b, call->b_type, call->k, call->n, call->ldb, call->stride_b};
    struct matrix c = {call->c, call->c_type, call->m, call->n, call->ldc, call->stride_c};
    enum stat_counter reason = gemm_add_matrix(gemm, ACCESS_READ, as_stored(a, call->transa));
    if (reason == STAT_NONE) {
        reason = gemm_add_matrix(gemm, ACCESS_READ, as_stored(b, call->transb));
    }
    if (reason == STAT_NONE) {
        reason = gemm_add_matrix(gemm, ACCESS_WRITE, c);
    }
    if (reason == STAT_NONE &&
        gemm->handle.settings[SETTING_PointerMode_v2] != CUBLAS_POINTER_MODE_HOST) {
        reason = gemm_add_scalars(gemm, call->alpha, call->beta, scalar_size(call));
    }
    return reason;
}

enum stat_counter blas_describe(const struct blas_arguments *arguments,
                                const struct library *library, struct gemm *gemm) {
    const struct handle_state *handle = &gemm->handle;
    if (!handles_find(arguments->handle, &gemm->handle)) {
        gemm->stream = NULL;
        return STAT_INLINE_HANDLE;
    }
    gemm->stream = handle->stream;
    if (handle->library != library || handle->tainted || handle->counts_mantissa_bits ||
        handle->scratch.kind == SCRATCH_UNKNOWN) {
        return STAT_INLINE_HANDLE;
    }
    if (!is_operation(arguments->transa) || !is_operation(arguments->transb) ||
        arguments->alpha == NULL || arguments->beta == NULL) {
        return STAT_INLINE_ARGUMENTS;
    }
    gemm->has_handle = true;
    gemm->scratch = handle->scratch;
    gemm->batch = arguments->batch;
    gemm->shape.m = (uint64_t)arguments->m;
    gemm->shape.n = (uint64_t)arguments->n;
    gemm->shape.k = (uint64_t)arguments->k;
    gemm->shape.dtype = data_type_for_policy(arguments->a_type);
    return add_operands(arguments, gemm);
}
