#include "shim/describe/gemm.h"

#include "shim/process/log.h"

#include <inttypes.h>

int64_t data_type_size(cudaDataType type) {
    switch (type) {
    case CUDA_R_8I:
    case CUDA_R_8U:
    case CUDA_R_8F_E4M3:
    case CUDA_R_8F_E5M2:
        return 1;
    case CUDA_R_16F:
    case CUDA_R_16BF:
        return 2;
    case CUDA_R_32F:
    case CUDA_R_32I:
        return 4;
    case CUDA_R_64F:
        return 8;
    default:
        return 0;
    }
}

enum policy_dtype data_type_for_policy(cudaDataType type) {
    switch (type) {
    case CUDA_R_16F:
        return POLICY_DTYPE_F16;
    case CUDA_R_16BF:
        return POLICY_DTYPE_BF16;
    case CUDA_R_32F:
        return POLICY_DTYPE_F32;
    case CUDA_R_64F:
        return POLICY_DTYPE_F64;
    case CUDA_R_8F_E4M3:
    case CUDA_R_8F_E5M2:
        return POLICY_DTYPE_FP8;
    case CUDA_R_8I:
        return POLICY_DTYPE_INT8;
    default:
        return POLICY_DTYPE_OTHER;
    }
}

enum stat_counter gemm_add_matrix(struct gemm *gemm, enum access access, struct matrix matrix) {
    int64_t size = data_type_size(matrix.type);
    if (size == 0) {
        return STAT_INLINE_UNSUPPORTED;
    }
    int64_t width = 0;
    struct repeat columns = {.count = matrix.columns};
    struct repeat batch = {.count = gemm->batch};
    bool sound =
        matrix.leading >= matrix.rows && !__builtin_mul_overflow(matrix.rows, size, &width) &&
        !__builtin_mul_overflow(matrix.leading, size, &columns.stride) &&
        !__builtin_mul_overflow(matrix.batch_stride, size, &batch.stride) &&
        footprint_add(&gemm->footprint, access, (uintptr_t)matrix.address, width, columns, batch);
    return sound ? STAT_NONE : STAT_INLINE_ARGUMENTS;
}

void gemm_log_lane(const struct gemm *gemm, uint32_t lane) {
    log_message(LOG_DEBUG, "%s GEMM m=%" PRIu64 " n=%" PRIu64 " k=%" PRIu64 " on lane %u",
                gemm->shape.mode == POLICY_MODE_GRAPH ? "captured" : "eager", gemm->shape.m,
                gemm->shape.n, gemm->shape.k, lane);
}

enum stat_counter gemm_add_scalars(struct gemm *gemm, const void *alpha, const void *beta,
                                   int64_t size) {
    bool added = footprint_add(&gemm->footprint, ACCESS_READ, (uintptr_t)alpha, size, ONCE, ONCE) &&
                 footprint_add(&gemm->footprint, ACCESS_READ, (uintptr_t)beta, size, ONCE, ONCE);
    return added ? STAT_NONE : STAT_INLINE_ARGUMENTS;
}
