/* Footprints of descriptors that NVIDIA's real cuBLASLt holds. */
#include "shim/describe/lt.h"
#include "tests/unit/unit.h"

enum {
    A = 1 << 20,
    B = 2 << 20,
    D = 3 << 20,
    BIAS = 4 << 20,
    C = 5 << 20,
};

static cublasLtMatrixLayout_t layout(uint64_t rows, uint64_t columns, int64_t leading) {
    cublasLtMatrixLayout_t made = NULL;
    assert_int_equal(cublasLtMatrixLayoutCreate(&made, CUDA_R_16BF, rows, columns, leading), 0);
    return made;
}

#define SET(call, name, type, value)                                                               \
    assert_int_equal(cublasLtMatmulDescSetAttribute((call).operation, CUBLASLT_MATMUL_DESC_##name, \
                                                    &(type){value}, sizeof(type)),                 \
                     0)
#define SET_LAYOUT(layout, name, type, value)                                                      \
    assert_int_equal(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_##name,       \
                                                      &(type){value}, sizeof(type)),               \
                     0)

/* 64 by 8 = (128 by 64) transposed, times 128 by 8. The columns of D are 96 elements apart. */
static struct lt_arguments linear(void) {
    static const float scale = 1;
    struct lt_arguments call = {
        .handle = (cublasLtHandle_t)&scale,
        .alpha = &scale,
        .beta = &scale,
        .a = (void *)A,
        .a_layout = layout(128, 64, 128),
        .b = (void *)B,
        .b_layout = layout(128, 8, 128),
        .d = (void *)D,
        .d_layout = layout(64, 8, 96),
    };
    assert_int_equal(cublasLtMatmulDescCreate(&call.operation, CUBLAS_COMPUTE_32F, CUDA_R_32F), 0);
    SET(call, TRANSA, int32_t, CUBLAS_OP_T);
    return call;
}

static enum stat_counter describe(const struct lt_arguments *call, struct gemm *gemm) {
    struct library library = {0};
    assert_true(object_at((void *)cublasLtGetStatusName(0), &library.object));
    blas_api_load(&library.blas, &library.object);
    *gemm = (struct gemm){0};
    return lt_describe(call, &library, gemm);
}

static void assert_span(const struct gemm *gemm, uint32_t index, uint64_t begin, uint64_t bytes,
                        uint64_t extent) {
    assert_true(index < gemm->footprint.count);
    assert_int_equal(gemm->footprint.span[index].begin, begin);
    assert_int_equal(span_bytes(&gemm->footprint.span[index]), bytes);
    assert_int_equal(gemm->footprint.span[index].end - begin, extent);
}

TEST(a_linear_layer_reads_a_b_c_and_bias_and_writes_d) {
    struct lt_arguments call = linear();
    call.c = (void *)C;
    call.c_layout = call.d_layout;
    SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_GELU_BIAS);
    SET(call, BIAS_POINTER, void *, (void *)BIAS);
    struct gemm gemm;
    assert_int_equal(describe(&call, &gemm), STAT_NONE);
    assert_true(gemm.shape.m == 64 && gemm.shape.n == 8 && gemm.shape.k == 128);
    assert_int_equal(gemm.shape.dtype, POLICY_DTYPE_BF16);
    assert_int_equal(gemm.footprint.count, 5);
    assert_int_equal(gemm.footprint.written, 1 << 2);
    assert_span(&gemm, 0, A, 16384, 16384);
    assert_span(&gemm, 1, B, 2048, 2048);
    assert_span(&gemm, 2, D, 1024, 1472);
    assert_span(&gemm, 3, C, 1024, 1472);
    assert_span(&gemm, 4, BIAS, 128, 128);

    SET(call, BIAS_DATA_TYPE, int32_t, CUDA_R_32F);
    assert_int_equal(describe(&call, &gemm), STAT_NONE);
    assert_span(&gemm, 4, BIAS, 256, 256);
}

TEST(rows_batches_and_device_scalars_are_honoured) {
    struct lt_arguments call = linear();
    SET_LAYOUT(call.d_layout, ORDER, int32_t, CUBLASLT_ORDER_ROW);
    SET_LAYOUT(call.a_layout, BATCH_COUNT, int32_t, 2);
    SET_LAYOUT(call.b_layout, BATCH_COUNT, int32_t, 2);
    SET_LAYOUT(call.d_layout, BATCH_COUNT, int32_t, 2);
    SET_LAYOUT(call.d_layout, STRIDED_BATCH_OFFSET, int64_t, 10000);
    SET(call, POINTER_MODE, int32_t, CUBLASLT_POINTER_MODE_DEVICE);
    struct gemm gemm;
    assert_int_equal(describe(&call, &gemm), STAT_NONE);
    assert_span(&gemm, 0, A, 16384, 16384);
    assert_span(&gemm, 2, D, 2048, 20000 + 63 * 192 + 16);
    assert_span(&gemm, 3, (uintptr_t)call.alpha, 4, 4);
}

TEST(what_cannot_be_described_is_refused) {
    struct gemm gemm;
    struct lt_arguments call = linear();
    SET(call, A_SCALE_POINTER, void *, (void *)BIAS);
    assert_int_equal(describe(&call, &gemm), STAT_INLINE_UNSUPPORTED);
    call = linear();
    SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_GELU_AUX_BIAS);
    assert_int_equal(describe(&call, &gemm), STAT_INLINE_UNSUPPORTED);
    call = linear();
    SET(call, POINTER_MODE, int32_t, CUBLASLT_POINTER_MODE_DEVICE_VECTOR);
    assert_int_equal(describe(&call, &gemm), STAT_INLINE_UNSUPPORTED);
    call = linear();
    SET_LAYOUT(call.b_layout, ORDER, int32_t, CUBLASLT_ORDER_COL32);
    assert_int_equal(describe(&call, &gemm), STAT_INLINE_UNSUPPORTED);
    call = linear();
    call.workspace = (void *)(BIAS + 16);
    call.workspace_size = 1024;
    assert_int_equal(describe(&call, &gemm), STAT_INLINE_ARGUMENTS);

    /* Last, since it lasts. */
    call = linear();
    lt_note_matmul_attribute(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE);
    assert_int_equal(describe(&call, &gemm), STAT_NONE);
    lt_note_layout_attribute(CUBLASLT_MATRIX_LAYOUT_BATCH_MODE);
    assert_int_equal(describe(&call, &gemm), STAT_INLINE_UNSUPPORTED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_linear_layer_reads_a_b_c_and_bias_and_writes_d),
        cmocka_unit_test(rows_batches_and_device_scalars_are_honoured),
        cmocka_unit_test(what_cannot_be_described_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
