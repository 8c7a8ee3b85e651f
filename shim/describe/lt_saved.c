#include "shim/describe/lt_saved.h"
#include "shim/describe/lt_attributes.h"

static cublasLtMatrixLayout_t *layout_of(struct lt_arguments *arguments, uint32_t matrix) {
    return (cublasLtMatrixLayout_t *[]){&arguments->a_layout, &arguments->b_layout,
                                        &arguments->c_layout, &arguments->d_layout}[matrix];
}

/* False if their type is not known. */
static bool save_scalars(struct lt_saved *copy, struct saved_gemm *saved) {
    struct lt_arguments *call = &copy->arguments;
    int64_t mode = copy->operation[CUBLASLT_MATMUL_DESC_POINTER_MODE];
    cudaDataType type = (cudaDataType)copy->operation[CUBLASLT_MATMUL_DESC_SCALE_TYPE];
    if (mode == CUBLASLT_POINTER_MODE_HOST ||
        mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST) {
        call->beta = gemm_copy_scalar(saved->beta, call->beta, type);
    }
    if (mode == CUBLASLT_POINTER_MODE_HOST) {
        call->alpha = gemm_copy_scalar(saved->alpha, call->alpha, type);
        saved->factors = gemm_host_factors(call->alpha, call->beta, type);
        saved->factors.accumulates &= call->c == call->d;
    }
    return data_type_bits(type) != 0;
}

/* Tiles have padding, and planes make two spans of one operand. */
static uint16_t movable_operands(const struct lt_saved *copy) {
    uint32_t operands = lt_c_is_apart(&copy->arguments) ? GEMM_OPERANDS : GEMM_OPERANDS - 1;
    for (uint32_t matrix = 0; matrix < LT_MATRICES; matrix++) {
        const int64_t *layout = copy->layouts[matrix];
        int64_t order = layout[CUBLASLT_MATRIX_LAYOUT_ORDER];
        if ((order != CUBLASLT_ORDER_COL && order != CUBLASLT_ORDER_ROW) ||
            layout[CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET] != 0) {
            return 0;
        }
    }
    return (uint16_t)((1U << operands) - 1);
}

bool lt_save(const struct lt_arguments *arguments, const struct blas_api *api,
             struct lt_saved *copy, struct saved_gemm *saved) {
    struct gemm doubts;
    gemm_begin_footprint(&doubts);
    const struct lt_reader reader = lt_reader_of(api, arguments->operation, &doubts);
    copy->arguments = *arguments;
    for (uint32_t i = 0; i < LT_OPERATION_VALUES; i++) {
        copy->operation[i] = lt_operation_attribute(&reader, i);
    }
    for (uint32_t matrix = 0; matrix < LT_MATRICES; matrix++) {
        cublasLtMatrixLayout_t layout = *layout_of(&copy->arguments, matrix);
        for (uint32_t i = 0; i < LT_LAYOUT_VALUES; i++) {
            copy->layouts[matrix][i] = layout != NULL ? lt_layout_attribute(&reader, layout, i) : 0;
        }
    }
    if (arguments->algorithm != NULL) {
        copy->algorithm = *arguments->algorithm;
        copy->arguments.algorithm = &copy->algorithm;
    }
    saved->movable = movable_operands(copy);
    saved->lt_handle = (cublasHandle_t)arguments->handle;
    handles_find(saved->lt_handle, &saved->handle);
    return doubts.doubt == GEMM_MOVES && save_scalars(copy, saved);
}

static bool must_be_set(const struct lt_attribute *attribute, int64_t value) {
    return !attribute->from_creation && value != attribute->initial;
}

static bool restore_layout(const struct blas_api *api, const int64_t *values,
                           cublasLtMatrixLayout_t *layout) {
    cublasStatus_t status = api->cublasLtMatrixLayoutCreate(
        layout, (cudaDataType)values[CUBLASLT_MATRIX_LAYOUT_TYPE],
        (uint64_t)values[CUBLASLT_MATRIX_LAYOUT_ROWS],
        (uint64_t)values[CUBLASLT_MATRIX_LAYOUT_COLS], values[CUBLASLT_MATRIX_LAYOUT_LD]);
    for (uint32_t i = 0; status == CUBLAS_STATUS_SUCCESS && i < LT_LAYOUT_VALUES; i++) {
        if (must_be_set(&lt_layout_attributes[i], values[i])) {
            status = api->cublasLtMatrixLayoutSetAttribute(*layout, i, &values[i],
                                                           lt_layout_attributes[i].size);
        }
    }
    return status == CUBLAS_STATUS_SUCCESS;
}

static bool restore_operation(const struct blas_api *api, const int64_t *values,
                              cublasLtMatmulDesc_t *operation) {
    cublasStatus_t status = api->cublasLtMatmulDescCreate(
        operation, (cublasComputeType_t)values[CUBLASLT_MATMUL_DESC_COMPUTE_TYPE],
        (cudaDataType)values[CUBLASLT_MATMUL_DESC_SCALE_TYPE]);
    for (uint32_t i = 0; status == CUBLAS_STATUS_SUCCESS && i < LT_OPERATION_VALUES; i++) {
        if (must_be_set(&lt_matmul_attributes[i], values[i])) {
            status = api->cublasLtMatmulDescSetAttribute(*operation, i, &values[i],
                                                         lt_matmul_attributes[i].size);
        }
    }
    return status == CUBLAS_STATUS_SUCCESS;
}

bool lt_restore(const struct lt_saved *copy, const uint64_t shifts[GEMM_OPERANDS],
                const struct blas_api *api, struct lt_arguments *arguments) {
    *arguments = copy->arguments;
    arguments->a = gemm_shift(arguments->a, shifts[0]);
    arguments->b = gemm_shift(arguments->b, shifts[1]);
    arguments->d = gemm_shift(arguments->d, shifts[2]);
    arguments->c = lt_c_is_apart(&copy->arguments) ? gemm_shift(arguments->c, shifts[3])
                   : arguments->c != NULL          ? arguments->d
                                                   : NULL;
    arguments->operation = NULL;
    bool restored = restore_operation(api, copy->operation, &arguments->operation);
    for (uint32_t matrix = 0; matrix < LT_MATRICES; matrix++) {
        cublasLtMatrixLayout_t *layout = layout_of(arguments, matrix);
        bool had_one = *layout != NULL;
        *layout = NULL;
        restored = restored && (!had_one || restore_layout(api, copy->layouts[matrix], layout));
    }
    /* cuBLAS allows C to be D only if their descriptors are one. */
    if (restored && copy->arguments.c_layout == copy->arguments.d_layout) {
        api->cublasLtMatrixLayoutDestroy(arguments->c_layout);
        arguments->c_layout = arguments->d_layout;
    }
    return restored;
}

void lt_discard(const struct blas_api *api, struct lt_arguments *arguments) {
    arguments->c_layout = arguments->c_layout != arguments->d_layout ? arguments->c_layout : NULL;
    for (uint32_t matrix = 0; matrix < LT_MATRICES; matrix++) {
        if (*layout_of(arguments, matrix) != NULL) {
            api->cublasLtMatrixLayoutDestroy(*layout_of(arguments, matrix));
        }
    }
    if (arguments->operation != NULL) {
        api->cublasLtMatmulDescDestroy(arguments->operation);
    }
}
