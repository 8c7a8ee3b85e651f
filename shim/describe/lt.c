#include "shim/describe/lt.h"

#include "shim/process/log.h"

#include <stdatomic.h>

static atomic_bool distrusted;

void lt_distrust_descriptors(void) {
    if (!atomic_exchange(&distrusted, true)) {
        log_message(LOG_INFO, "the program uses a cuBLASLt feature that the shim cannot describe, "
                              "so cublasLtMatmul stays inline");
    }
}

void lt_note_matmul_attribute(uint32_t attribute) {
    bool is_scale_mode = (attribute >= CUBLASLT_MATMUL_DESC_A_SCALE_MODE &&
                          attribute <= CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_MODE) ||
                         attribute == CUBLASLT_MATMUL_DESC_D_OUT_SCALE_MODE;
    if (attribute > CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE && !is_scale_mode) {
        lt_distrust_descriptors();
    }
}

void lt_note_layout_attribute(uint32_t attribute) {
    if (attribute > CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET) {
        lt_distrust_descriptors();
    }
}

/* Reads attributes, and remembers whether any read failed. */
struct reader {
    const struct blas_api *api;
    bool failed;
};

/* Attributes are 4 or 8 bytes, and every CUDA platform is little-endian. */
static int64_t operation_attribute(struct reader *reader, cublasLtMatmulDesc_t operation,
                                   cublasLtMatmulDescAttributes_t attribute, size_t size) {
    int64_t value = 0;
    size_t written = 0;
    reader->failed |= reader->api->cublasLtMatmulDescGetAttribute(
                          operation, attribute, &value, size, &written) != CUBLAS_STATUS_SUCCESS;
    return size == sizeof(int32_t) ? (int32_t)value : value;
}

static int64_t layout_attribute(struct reader *reader, cublasLtMatrixLayout_t layout,
                                cublasLtMatrixLayoutAttribute_t attribute, size_t size) {
    int64_t value = 0;
    size_t written = 0;
    reader->failed |= reader->api->cublasLtMatrixLayoutGetAttribute(
                          layout, attribute, &value, size, &written) != CUBLAS_STATUS_SUCCESS;
    return size == sizeof(int32_t) ? (int32_t)value : value;
}

#define OPERATION(name, type)                                                                      \
    operation_attribute(reader, call->operation, CUBLASLT_MATMUL_DESC_##name, sizeof(type))
#define LAYOUT(name, type)                                                                         \
    layout_attribute(reader, layout, CUBLASLT_MATRIX_LAYOUT_##name, sizeof(type))

struct operand_layout {
    cudaDataType type;
    int64_t rows, columns;
    int64_t batch;
    bool row_major;
    bool plain; /* neither tiled nor split into planes */
    struct matrix stored;
};

static struct operand_layout read_layout(struct reader *reader, cublasLtMatrixLayout_t layout,
                                         const void *address) {
    int64_t order = LAYOUT(ORDER, int32_t);
    struct operand_layout read = {
        .type = (cudaDataType)LAYOUT(TYPE, int32_t),
        .rows = LAYOUT(ROWS, int64_t),
        .columns = LAYOUT(COLS, int64_t),
        .batch = LAYOUT(BATCH_COUNT, int32_t),
        .row_major = order == CUBLASLT_ORDER_ROW,
        .plain = (order == CUBLASLT_ORDER_COL || order == CUBLASLT_ORDER_ROW) &&
                 LAYOUT(PLANE_OFFSET, int64_t) == 0,
    };
    read.stored = (struct matrix){
        .address = address,
        .type = read.type,
        .rows = read.row_major ? read.columns : read.rows,
        .columns = read.row_major ? read.rows : read.columns,
        .leading = LAYOUT(LD, int64_t),
        .batch_stride = LAYOUT(STRIDED_BATCH_OFFSET, int64_t),
    };
    return read;
}

static enum stat_counter add_operand(struct gemm *gemm, enum access access,
                                     const struct operand_layout *layout) {
    return layout->plain && layout->batch == gemm->batch
               ? gemm_add_matrix(gemm, access, layout->stored)
               : STAT_INLINE_UNSUPPORTED;
}

static bool names_scales(struct reader *reader, const struct lt_arguments *call) {
    return OPERATION(A_SCALE_POINTER, void *) != 0 || OPERATION(B_SCALE_POINTER, void *) != 0 ||
           OPERATION(C_SCALE_POINTER, void *) != 0 || OPERATION(D_SCALE_POINTER, void *) != 0 ||
           OPERATION(AMAX_D_POINTER, void *) != 0 ||
           OPERATION(EPILOGUE_AUX_SCALE_POINTER, void *) != 0 ||
           OPERATION(EPILOGUE_AUX_AMAX_POINTER, void *) != 0;
}

static enum stat_counter add_epilogue(struct reader *reader, const struct lt_arguments *call,
                                      const struct operand_layout *d, struct gemm *gemm) {
    int64_t epilogue = OPERATION(EPILOGUE, int32_t);
    int64_t activation = epilogue & ~(int64_t)CUBLASLT_EPILOGUE_BIAS;
    if (activation != 0 && activation != CUBLASLT_EPILOGUE_DEFAULT &&
        activation != CUBLASLT_EPILOGUE_RELU && activation != CUBLASLT_EPILOGUE_GELU) {
        return STAT_INLINE_UNSUPPORTED;
    }
    if ((epilogue & CUBLASLT_EPILOGUE_BIAS) == 0) {
        return STAT_NONE;
    }
    int64_t type = OPERATION(BIAS_DATA_TYPE, int32_t);
    if (type < 0) {
        /* A one-byte result has a wider bias, of four bytes at most. */
        type = data_type_size(d->type) == 1 ? CUDA_R_32F : d->type;
    }
    /* The documents do not say which way a bias runs in a row-major result. */
    int64_t length = d->row_major && d->columns > d->rows ? d->columns : d->rows;
    struct matrix bias = {
        .address = (const void *)OPERATION(BIAS_POINTER, void *),
        .type = (cudaDataType)type,
        .rows = length,
        .columns = 1,
        .leading = length,
        .batch_stride = OPERATION(BIAS_BATCH_STRIDE, int64_t),
    };
    return gemm_add_matrix(gemm, ACCESS_READ, bias);
}

static enum stat_counter add_scalars(struct reader *reader, const struct lt_arguments *call,
                                     struct gemm *gemm) {
    switch (OPERATION(POINTER_MODE, int32_t)) {
    case CUBLASLT_POINTER_MODE_HOST:
        return STAT_NONE;
    case CUBLASLT_POINTER_MODE_DEVICE:
        return gemm_add_scalars(gemm, call->alpha, call->beta,
                                data_type_size((cudaDataType)OPERATION(SCALE_TYPE, int32_t)));
    default:
        return STAT_INLINE_UNSUPPORTED;
    }
}

static enum stat_counter add_operands(struct reader *reader, const struct lt_arguments *call,
                                      struct gemm *gemm) {
    struct operand_layout a = read_layout(reader, call->a_layout, call->a);
    struct operand_layout b = read_layout(reader, call->b_layout, call->b);
    struct operand_layout d = read_layout(reader, call->d_layout, call->d);
    gemm->batch = d.batch;
    gemm->shape.m = (uint64_t)d.rows;
    gemm->shape.n = (uint64_t)d.columns;
    gemm->shape.k = (uint64_t)(OPERATION(TRANSA, int32_t) == CUBLAS_OP_N ? a.columns : a.rows);
    gemm->shape.dtype = data_type_for_policy(a.type);

    enum stat_counter reason = add_operand(gemm, ACCESS_READ, &a);
    reason = reason != STAT_NONE ? reason : add_operand(gemm, ACCESS_READ, &b);
    reason = reason != STAT_NONE ? reason : add_operand(gemm, ACCESS_WRITE, &d);
    /* C may be missing when beta is zero. */
    if (reason == STAT_NONE && call->c != NULL &&
        (call->c != call->d || call->c_layout != call->d_layout)) {
        struct operand_layout c = read_layout(reader, call->c_layout, call->c);
        reason = add_operand(gemm, ACCESS_READ, &c);
    }
    reason = reason != STAT_NONE ? reason : add_epilogue(reader, call, &d, gemm);
    return reason != STAT_NONE ? reason : add_scalars(reader, call, gemm);
}

enum stat_counter lt_describe(const struct lt_arguments *arguments, const struct library *library,
                              struct gemm *gemm) {
    gemm->stream = arguments->stream != NULL ? arguments->stream : CU_STREAM_LEGACY;
    gemm->scratch = scratch_from_workspace(arguments->workspace, arguments->workspace_size);
    if (arguments->handle == NULL || arguments->operation == NULL || arguments->alpha == NULL ||
        arguments->beta == NULL || arguments->a_layout == NULL || arguments->b_layout == NULL ||
        arguments->d_layout == NULL || (arguments->c != NULL && arguments->c_layout == NULL) ||
        gemm->scratch.kind == SCRATCH_UNKNOWN) {
        return STAT_INLINE_ARGUMENTS;
    }
    struct reader reader = {.api = &library->blas};
    if (distrusted || reader.api->cublasLtMatmulDescGetAttribute == NULL ||
        reader.api->cublasLtMatrixLayoutGetAttribute == NULL || names_scales(&reader, arguments)) {
        return STAT_INLINE_UNSUPPORTED;
    }
    enum stat_counter reason = add_operands(&reader, arguments, gemm);
    return reader.failed ? STAT_INLINE_UNSUPPORTED : reason;
}
