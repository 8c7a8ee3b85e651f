#include "shim/describe/lt.h"
#include "shim/describe/lt_attributes.h"

enum {
    TILE_COLUMNS = 32
};

struct lt_matrix {
    cudaDataType type;
    int64_t rows, columns;
    int64_t order;
    int64_t plane_offset; /* in bytes, from the real parts to the imaginary ones */
    struct matrix stored;
};

static int64_t tile_rows(int64_t order) {
    switch (order) {
    case CUBLASLT_ORDER_COL32:
        return 1;
    case CUBLASLT_ORDER_COL4_4R2_8C:
        return 8;
    case CUBLASLT_ORDER_COL32_2R_4R4:
        return 32;
    default:
        return 0;
    }
}

/* Every order is a number of runs, `leading` elements apart, as the columns of a matrix are. */
GEMM_INLINE void lay_out(struct gemm *gemm, struct lt_matrix *matrix) {
    struct matrix *stored = &matrix->stored;
    if (matrix->order == CUBLASLT_ORDER_COL) {
        stored->rows = matrix->rows;
        stored->columns = matrix->columns;
    } else if (matrix->order == CUBLASLT_ORDER_ROW) {
        stored->rows = matrix->columns;
        stored->columns = matrix->rows;
    } else if (tile_rows(matrix->order) != 0) {
        stored->rows = round_up(matrix->rows, tile_rows(matrix->order)) * TILE_COLUMNS;
        stored->columns = round_up(matrix->columns, TILE_COLUMNS) / TILE_COLUMNS;
    } else {
        gemm_doubt(gemm, INLINE_UNSUPPORTED);
    }
}

static bool is_size(int64_t value) {
    return value > 0 && value <= INT32_MAX;
}

static bool is_complex(cudaDataType type) {
    return type == CUDA_C_16F || type == CUDA_C_16BF || type == CUDA_C_32F || type == CUDA_C_64F ||
           type == CUDA_C_8I || type == CUDA_C_8U;
}

GEMM_INLINE struct lt_matrix add_matrix(const struct lt_reader *reader, enum access access,
                                        const void *address, cublasLtMatrixLayout_t layout) {
    struct gemm *gemm = reader->gemm;
    struct lt_matrix matrix = {
        .type = (cudaDataType)LT_LAYOUT(layout, TYPE),
        .rows = LT_LAYOUT(layout, ROWS),
        .columns = LT_LAYOUT(layout, COLS),
        .order = LT_LAYOUT(layout, ORDER),
        .plane_offset = LT_LAYOUT(layout, PLANE_OFFSET),
        .stored = {.address = address,
                   .leading = LT_LAYOUT(layout, LD),
                   .batch_stride = LT_LAYOUT(layout, STRIDED_BATCH_OFFSET)},
    };
    bool planar = matrix.plane_offset != 0;
    matrix.stored.element_bits = data_type_bits(matrix.type) / (planar ? 2 : 1);
    if (LT_LAYOUT(layout, BATCH_MODE) != CUBLASLT_BATCH_MODE_STRIDED ||
        LT_LAYOUT(layout, BATCH_COUNT) != gemm->batch || (planar && !is_complex(matrix.type))) {
        gemm_doubt(gemm, INLINE_UNSUPPORTED);
    } else if (!is_size(matrix.rows) || !is_size(matrix.columns)) {
        gemm_doubt(gemm, INLINE_ARGUMENTS);
    } else {
        lay_out(gemm, &matrix);
        gemm_add_matrix(gemm, access, matrix.stored);
    }
    return matrix;
}

GEMM_INLINE void add_imaginary_plane(struct gemm *gemm, enum access access,
                                     struct lt_matrix matrix) {
    if (matrix.plane_offset != 0) {
        matrix.stored.address =
            (const void *)((uintptr_t)matrix.stored.address + (uintptr_t)matrix.plane_offset);
        gemm_add_any_matrix(gemm, access, &matrix.stored);
    }
}

GEMM_INLINE struct lt_product add_matrices(const struct lt_reader *reader,
                                           const struct lt_arguments *call) {
    struct gemm *gemm = reader->gemm;
    gemm->batch = LT_LAYOUT(call->d_layout, BATCH_COUNT);
    struct lt_matrix a = add_matrix(reader, ACCESS_READ, call->a, call->a_layout);
    struct lt_matrix b = add_matrix(reader, ACCESS_READ, call->b, call->b_layout);
    struct lt_matrix d = add_matrix(reader, ACCESS_WRITE, call->d, call->d_layout);
    add_imaginary_plane(gemm, ACCESS_READ, a);
    add_imaginary_plane(gemm, ACCESS_READ, b);
    add_imaginary_plane(gemm, ACCESS_WRITE, d);
    if (lt_c_is_apart(call)) {
        add_imaginary_plane(gemm, ACCESS_READ,
                            add_matrix(reader, ACCESS_READ, call->c, call->c_layout));
    }
    return (struct lt_product){
        .m = d.rows,
        .n = d.columns,
        .k = LT_OPERATION(TRANSA) == CUBLAS_OP_N ? a.columns : a.rows,
        .a_type = a.type,
        .d_type = d.type,
        .d_by_columns = d.order == CUBLASLT_ORDER_COL,
    };
}

/* Most programs make their layouts and set nothing more. With that known, this copy of the code
 * loses its orders, planes and batches. */
static struct lt_product add_plain_matrices(struct lt_reader reader,
                                            const struct lt_arguments *call) {
    reader.layout_set = 0;
    return add_matrices(&reader, call);
}

void lt_measure(const struct lt_arguments *arguments, const struct library *library,
                struct policy_gemm *shape) {
    const struct lt_reader made = lt_reader_of(&library->blas, arguments->operation, NULL);
    const struct lt_reader *reader = &made;
    cublasLtMatrixLayout_t a = arguments->a_layout;
    cublasLtMatrixLayout_t d = arguments->d_layout;
    shape->entry = POLICY_ENTRY_LT;
    if (!lt_can_read(reader->api) || reader->operation == NULL || a == NULL || d == NULL) {
        shape->m = shape->n = shape->k = shape->batch = shape->weight_bytes = 0;
        shape->dtype = POLICY_DTYPE_OTHER;
        shape->transposes = POLICY_TRANSPOSES_NN;
        return;
    }
    int64_t transa = LT_OPERATION(TRANSA);
    shape->m = (uint64_t)LT_LAYOUT(d, ROWS);
    shape->n = (uint64_t)LT_LAYOUT(d, COLS);
    shape->k = (uint64_t)(transa == CUBLAS_OP_N ? LT_LAYOUT(a, COLS) : LT_LAYOUT(a, ROWS));
    shape->batch = (uint64_t)LT_LAYOUT(d, BATCH_COUNT);
    gemm_measure_operands(shape, (cudaDataType)LT_LAYOUT(a, TYPE), transa, LT_OPERATION(TRANSB));
}

CUstream lt_find_stream(const struct lt_arguments *arguments) {
    return arguments->stream != NULL ? arguments->stream : CU_STREAM_LEGACY;
}

bool lt_describe(const struct lt_arguments *arguments, const struct library *library,
                 struct gemm *gemm) {
    gemm_begin_footprint(gemm);
    gemm->stream = lt_find_stream(arguments);
    gemm->has_handle = false;
    gemm->scratch = scratch_from_workspace(arguments->workspace, arguments->workspace_size);
    if (arguments->handle == NULL || arguments->operation == NULL || arguments->alpha == NULL ||
        arguments->a_layout == NULL || arguments->b_layout == NULL || arguments->d_layout == NULL ||
        (arguments->c != NULL && arguments->c_layout == NULL) ||
        gemm->scratch.kind == SCRATCH_UNKNOWN) {
        return gemm_doubt(gemm, INLINE_ARGUMENTS);
    }
    const struct lt_reader reader = lt_reader_of(&library->blas, arguments->operation, gemm);
    /* An emulation descriptor may name a place for each call to write its mantissa's length. */
    if (!lt_can_read(reader.api) || lt_operation_attribute(&reader, LT_EMULATION_DESCRIPTOR) != 0) {
        return gemm_doubt(gemm, INLINE_UNSUPPORTED);
    }
    struct lt_product product = reader.layout_set == 0 ? add_plain_matrices(reader, arguments)
                                                       : add_matrices(&reader, arguments);
    gemm->a_type = product.a_type;
    if (gemm->doubt == GEMM_MOVES) {
        lt_add_extras(&reader, &product, arguments->alpha, arguments->beta);
    }
    return gemm->doubt == GEMM_MOVES;
}
