#include "shim/describe/gemm.h"

#include "shim/process/log.h"

#include <inttypes.h>
#include <limits.h>

int64_t data_type_bits(cudaDataType type) {
    switch (type) {
    case CUDA_R_4F_E2M1:
        return 4;
    case CUDA_R_8I:
    case CUDA_R_8U:
    case CUDA_R_8F_E4M3:
    case CUDA_R_8F_E5M2:
        return 8;
    case CUDA_R_16F:
    case CUDA_R_16BF:
    case CUDA_C_8I:
    case CUDA_C_8U:
        return 16;
    case CUDA_R_32F:
    case CUDA_R_32I:
    case CUDA_C_16F:
    case CUDA_C_16BF:
        return 32;
    case CUDA_R_64F:
    case CUDA_C_32F:
        return 64;
    case CUDA_C_64F:
        return 128;
    default:
        return 0;
    }
}

static enum policy_dtype data_type_for_policy(cudaDataType type) {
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

void gemm_measure_operands(struct policy_gemm *shape, cudaDataType a_type, int64_t transa,
                           int64_t transb) {
    shape->dtype = data_type_for_policy(a_type);
    shape->transposes =
        (enum policy_transposes)(2 * (transa != CUBLAS_OP_N) + (transb != CUBLAS_OP_N));
    uint64_t outer = shape->n / 4 >= shape->m ? shape->n : shape->m;
    shape->weight_bytes = outer * shape->k * (uint64_t)data_type_bits(a_type) / CHAR_BIT;
}

void gemm_add_bytes(struct gemm *gemm, enum access access, const void *address, int64_t bytes) {
    if (!footprint_add(&gemm->footprint, access, (uintptr_t)address, bytes, ONCE, ONCE)) {
        gemm_doubt(gemm, STAT_INLINE_ARGUMENTS);
    }
}

void gemm_add_scalars(struct gemm *gemm, const void *alpha, const void *beta, cudaDataType type) {
    gemm_add_bytes(gemm, ACCESS_READ, alpha, data_type_bits(type) / CHAR_BIT);
    gemm_add_bytes(gemm, ACCESS_READ, beta, data_type_bits(type) / CHAR_BIT);
}

void gemm_log_lane(const struct gemm *gemm, uint32_t lane) {
    if (!log_may_want(LOG_DEBUG)) {
        return;
    }
    log_message(LOG_DEBUG, "%s GEMM m=%" PRIu64 " n=%" PRIu64 " k=%" PRIu64 " on lane %u",
                gemm->shape.mode == POLICY_MODE_GRAPH ? "captured" : "eager", gemm->shape.m,
                gemm->shape.n, gemm->shape.k, lane);
}
