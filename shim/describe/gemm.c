#include "shim/describe/gemm.h"
#include "shim/base/log.h"

const struct data_type data_types[DATA_TYPE_COUNT] = {
    [CUDA_R_4F_E2M1] = {4, POLICY_DTYPE_OTHER}, [CUDA_R_8I] = {8, POLICY_DTYPE_INT8},
    [CUDA_R_8U] = {8, POLICY_DTYPE_OTHER},      [CUDA_R_8F_E4M3] = {8, POLICY_DTYPE_FP8},
    [CUDA_R_8F_E5M2] = {8, POLICY_DTYPE_FP8},   [CUDA_R_16F] = {16, POLICY_DTYPE_F16},
    [CUDA_R_16BF] = {16, POLICY_DTYPE_BF16},    [CUDA_C_8I] = {16, POLICY_DTYPE_OTHER},
    [CUDA_C_8U] = {16, POLICY_DTYPE_OTHER},     [CUDA_R_32F] = {32, POLICY_DTYPE_F32},
    [CUDA_R_32I] = {32, POLICY_DTYPE_OTHER},    [CUDA_C_16F] = {32, POLICY_DTYPE_OTHER},
    [CUDA_C_16BF] = {32, POLICY_DTYPE_OTHER},   [CUDA_R_64F] = {64, POLICY_DTYPE_F64},
    [CUDA_C_32F] = {64, POLICY_DTYPE_OTHER},    [CUDA_C_64F] = {128, POLICY_DTYPE_OTHER},
};

/* False unless the elements make whole bytes. */
static bool elements_to_bytes(int64_t elements, int64_t element_bits, int64_t *bytes) {
    int64_t bits = 0;
    bool whole = !__builtin_mul_overflow(elements, element_bits, &bits) && (bits & 7) == 0;
    *bytes = bits >> 3;
    return whole;
}

void gemm_add_any_matrix(struct gemm *gemm, enum access access, const struct matrix *matrix) {
    if (matrix->element_bits == 0) {
        gemm_doubt(gemm, INLINE_UNSUPPORTED);
        return;
    }
    int64_t width = 0;
    struct repeat columns = {.count = matrix->columns};
    struct repeat batch = {.count = gemm->batch};
    bool sound =
        matrix->leading >= matrix->rows &&
        elements_to_bytes(matrix->rows, matrix->element_bits, &width) &&
        elements_to_bytes(matrix->leading, matrix->element_bits, &columns.stride) &&
        (batch.count == 1 ||
         elements_to_bytes(matrix->batch_stride, matrix->element_bits, &batch.stride)) &&
        footprint_add(&gemm->footprint, access, (uintptr_t)matrix->address, width, columns, batch);
    if (!sound) {
        gemm_doubt(gemm, INLINE_ARGUMENTS);
    }
}

void gemm_add_bytes(struct gemm *gemm, enum access access, const void *address, int64_t bytes) {
    if (!footprint_add(&gemm->footprint, access, (uintptr_t)address, bytes, ONCE, ONCE)) {
        gemm_doubt(gemm, INLINE_ARGUMENTS);
    }
}

void gemm_add_scalars(struct gemm *gemm, const void *alpha, const void *beta, cudaDataType type) {
    gemm_add_bytes(gemm, ACCESS_READ, alpha, data_type_bits(type) / CHAR_BIT);
    gemm_add_bytes(gemm, ACCESS_READ, beta, data_type_bits(type) / CHAR_BIT);
}

static bool is_surely_nonzero(const uint8_t *scalar, cudaDataType type) {
    for (int64_t i = 0; i < data_type_bits(type) / CHAR_BIT; i++) {
        /* The top bit of a byte may be the sign of a zero. */
        if ((scalar[i] & INT8_MAX) != 0) {
            return true;
        }
    }
    return false;
}

struct factors gemm_host_factors(const void *alpha, const void *beta, cudaDataType type) {
    static const uint8_t zero[16];
    size_t bytes = (size_t)data_type_bits(type) / CHAR_BIT;
    return (struct factors){is_surely_nonzero(alpha, type), is_surely_nonzero(beta, type),
                            bytes != 0 && memcmp(beta, zero, bytes) == 0};
}

const void *gemm_copy_scalar(uint8_t copy[16], const void *scalar, cudaDataType type) {
    return memcpy(copy, scalar, (size_t)data_type_bits(type) / CHAR_BIT);
}

void saved_gemm_release(struct saved_gemm *saved) {
    if (saved != NULL && --saved->users == 0) {
        free(saved);
    }
}

void gemm_log(const struct gemm *gemm, uint32_t lane) {
    const struct policy_gemm *shape = &gemm->shape;
    if (log_may_want(LOG_DEBUG) && shape->mode == POLICY_MODE_GRAPH) {
        log_message(LOG_DEBUG, "captured GEMM m=%" PRIu64 " n=%" PRIu64 " k=%" PRIu64, shape->m,
                    shape->n, shape->k);
    } else if (log_may_want(LOG_DEBUG)) {
        log_message(LOG_DEBUG, "eager GEMM m=%" PRIu64 " n=%" PRIu64 " k=%" PRIu64 " on lane %u",
                    shape->m, shape->n, shape->k, lane);
    }
}
