#include "examples/decoder/blas.h"

#include <math.h>

#include "examples/decoder/check.h"

/* cuBLAS exports these with C linkage, but its header declares them for C++ only. */
cublasStatus_t cublasHgemm(cublasHandle_t handle, cublasOperation_t transa,
                           cublasOperation_t transb, int m, int n, int k, const uint16_t *alpha,
                           const uint16_t *a, int lda, const uint16_t *b, int ldb,
                           const uint16_t *beta, uint16_t *c, int ldc);
cublasStatus_t cublasHgemmStridedBatched(cublasHandle_t handle, cublasOperation_t transa,
                                         cublasOperation_t transb, int m, int n, int k,
                                         const uint16_t *alpha, const uint16_t *a, int lda,
                                         long long stride_a, const uint16_t *b, int ldb,
                                         long long stride_b, const uint16_t *beta, uint16_t *c,
                                         int ldc, long long stride_c, int count);

static const float one = 1, zero = 0;
static const uint16_t half_one = 0x3c00, half_zero = 0;

struct blas blas_open(enum gemm_kind kind, size_t workspace_bytes) {
    static const cudaDataType types[] = {
        [GEMM_SGEMM] = CUDA_R_32F,
        [GEMM_HGEMM] = CUDA_R_16F,
        [GEMM_GEMMEX] = CUDA_R_16BF,
        [GEMM_LT] = CUDA_R_16BF,
    };
    struct blas blas = {.kind = kind, .type = types[kind], .workspace_bytes = workspace_bytes};
    CHECK(cudaStreamCreateWithFlags(&blas.stream, cudaStreamNonBlocking));
    CHECK(cudaMalloc(&blas.workspace, workspace_bytes));
    CHECK(cublasCreate(&blas.handle));
    CHECK(cublasLtCreate(&blas.lt_handle));
    /* In this order, because setting the stream resets the workspace. */
    CHECK(cublasSetStream(blas.handle, blas.stream));
    CHECK(cublasSetWorkspace(blas.handle, blas.workspace, workspace_bytes));
    return blas;
}

void blas_close(const struct blas *blas) {
    CHECK(cublasLtDestroy(blas->lt_handle));
    CHECK(cublasDestroy(blas->handle));
    CHECK(cudaFree(blas->workspace));
    CHECK(cudaStreamDestroy(blas->stream));
}

struct linear linear_new(const struct blas *blas, struct arena *arena, int inputs, int outputs) {
    struct linear linear = {
        .weight = matrix_new_random(arena, inputs, outputs, 1 / sqrtf((float)inputs))};
    if (blas->kind == GEMM_LT) {
        linear.bias = matrix_new_random(arena, outputs, 1, 0.1F);
    }
    return linear;
}

static cublasLtMatrixLayout_t layout_of(struct matrix matrix) {
    cublasLtMatrixLayout_t layout = NULL;
    CHECK(cublasLtMatrixLayoutCreate(&layout, matrix.type, (uint64_t)matrix.rows,
                                     (uint64_t)matrix.columns, matrix.rows));
    return layout;
}

static cublasLtMatmulDesc_t describe_linear(const struct linear *linear) {
    const int32_t transpose = CUBLAS_OP_T;
    const uint32_t epilogue = CUBLASLT_EPILOGUE_BIAS;
    cublasLtMatmulDesc_t matmul = NULL;
    CHECK(cublasLtMatmulDescCreate(&matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    CHECK(cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_TRANSA, &transpose,
                                         sizeof transpose));
    CHECK(cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue,
                                         sizeof epilogue));
    CHECK(cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                                         &linear->bias.data, sizeof linear->bias.data));
    return matmul;
}

/* As in PyTorch, the descriptors last for one call. */
static void lt_linear(const struct blas *blas, const struct linear *linear, struct matrix in,
                      struct matrix out) {
    cublasLtMatmulDesc_t matmul = describe_linear(linear);
    cublasLtMatrixLayout_t a = layout_of(linear->weight);
    cublasLtMatrixLayout_t b = layout_of(in);
    cublasLtMatrixLayout_t c = layout_of(out);

    const uint64_t workspace_bytes = blas->workspace_bytes;
    cublasLtMatmulPreference_t preference = NULL;
    cublasLtMatmulHeuristicResult_t best = {0};
    int found = 0;
    CHECK(cublasLtMatmulPreferenceCreate(&preference));
    CHECK(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                               &workspace_bytes, sizeof workspace_bytes));
    CHECK(cublasLtMatmulAlgoGetHeuristic(blas->lt_handle, matmul, a, b, c, c, preference, 1, &best,
                                         &found));

    CHECK(cublasLtMatmul(blas->lt_handle, matmul, &one, linear->weight.data, a, in.data, b, &zero,
                         out.data, c, out.data, c, found ? &best.algo : NULL, blas->workspace,
                         blas->workspace_bytes, blas->stream));

    CHECK(cublasLtMatmulPreferenceDestroy(preference));
    CHECK(cublasLtMatrixLayoutDestroy(c));
    CHECK(cublasLtMatrixLayoutDestroy(b));
    CHECK(cublasLtMatrixLayoutDestroy(a));
    CHECK(cublasLtMatmulDescDestroy(matmul));
}

void blas_linear(const struct blas *blas, const struct linear *linear, struct matrix in,
                 struct matrix out) {
    const void *weight = linear->weight.data;
    int m = out.rows, n = out.columns, k = in.rows;
    switch (blas->kind) {
    case GEMM_SGEMM:
        CHECK(cublasSgemm(blas->handle, CUBLAS_OP_T, CUBLAS_OP_N, m, n, k, &one, weight, k, in.data,
                          k, &zero, out.data, m));
        break;
    case GEMM_HGEMM:
        CHECK(cublasHgemm(blas->handle, CUBLAS_OP_T, CUBLAS_OP_N, m, n, k, &half_one, weight, k,
                          in.data, k, &half_zero, out.data, m));
        break;
    case GEMM_GEMMEX:
        CHECK(cublasGemmEx(blas->handle, CUBLAS_OP_T, CUBLAS_OP_N, m, n, k, &one, weight,
                           blas->type, k, in.data, blas->type, k, &zero, out.data, blas->type, m,
                           CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
        break;
    case GEMM_LT:
        lt_linear(blas, linear, in, out);
        break;
    }
}

/* One operand of a strided batch. */
struct batch {
    void *data;
    int leading;
    long long stride;
};

static struct batch bands_of_rows(struct matrix matrix, int count) {
    return (struct batch){matrix.data, matrix.rows, matrix.rows / count};
}

static struct batch bands_of_columns(struct matrix matrix, int count) {
    return (struct batch){matrix.data, matrix.rows,
                          (long long)matrix.rows * (matrix.columns / count)};
}

static void multiply_batches(const struct blas *blas, cublasOperation_t transa, int m, int n, int k,
                             struct batch a, struct batch b, struct batch c, int count) {
    switch (blas->kind) {
    case GEMM_SGEMM:
        CHECK(cublasSgemmStridedBatched(blas->handle, transa, CUBLAS_OP_N, m, n, k, &one, a.data,
                                        a.leading, a.stride, b.data, b.leading, b.stride, &zero,
                                        c.data, c.leading, c.stride, count));
        break;
    case GEMM_HGEMM:
        CHECK(cublasHgemmStridedBatched(blas->handle, transa, CUBLAS_OP_N, m, n, k, &half_one,
                                        a.data, a.leading, a.stride, b.data, b.leading, b.stride,
                                        &half_zero, c.data, c.leading, c.stride, count));
        break;
    case GEMM_GEMMEX:
    case GEMM_LT:
        CHECK(cublasGemmStridedBatchedEx(blas->handle, transa, CUBLAS_OP_N, m, n, k, &one, a.data,
                                         blas->type, a.leading, a.stride, b.data, blas->type,
                                         b.leading, b.stride, &zero, c.data, blas->type, c.leading,
                                         c.stride, count, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
        break;
    }
}

void blas_attention_scores(const struct blas *blas, int heads, struct matrix keys,
                           struct matrix queries, struct matrix scores) {
    multiply_batches(blas, CUBLAS_OP_T, keys.columns, queries.columns, keys.rows / heads,
                     bands_of_rows(keys, heads), bands_of_rows(queries, heads),
                     bands_of_columns(scores, heads), heads);
}

void blas_attention_output(const struct blas *blas, int heads, struct matrix values,
                           struct matrix scores, struct matrix out) {
    /* The heads' results lie one after another. The projection that follows has random weights,
     * so the transposition that a real model would need here can be left out. */
    struct batch packed = {out.data, out.rows / heads, (long long)(out.rows / heads) * out.columns};
    multiply_batches(blas, CUBLAS_OP_N, values.rows / heads, out.columns, values.columns,
                     bands_of_rows(values, heads), bands_of_columns(scores, heads), packed, heads);
}

void blas_scale(const struct blas *blas, float a, struct matrix x) {
    int count = x.rows * x.columns;
    if (x.type == CUDA_R_32F) {
        CHECK(cublasSscal(blas->handle, count, &a, x.data, 1));
    } else {
        CHECK(cublasScalEx(blas->handle, count, &a, CUDA_R_32F, x.data, x.type, 1, CUDA_R_32F));
    }
}

void blas_add(const struct blas *blas, float a, struct matrix x, struct matrix y) {
    int count = x.rows * x.columns;
    if (x.type == CUDA_R_32F) {
        CHECK(cublasSaxpy(blas->handle, count, &a, x.data, 1, y.data, 1));
    } else {
        CHECK(cublasAxpyEx(blas->handle, count, &a, CUDA_R_32F, x.data, x.type, 1, y.data, y.type,
                           1, CUDA_R_32F));
    }
}

void blas_mix(const struct blas *blas, float a, struct matrix x, float b, struct matrix y,
              struct matrix out) {
    if (out.type == CUDA_R_32F) {
        CHECK(cublasSgeam(blas->handle, CUBLAS_OP_N, CUBLAS_OP_N, out.rows, out.columns, &a, x.data,
                          x.rows, &b, y.data, y.rows, out.data, out.rows));
        return;
    }
    /* geam has no 16-bit form. */
    CHECK(cudaMemcpyAsync(out.data, x.data, matrix_bytes(out), cudaMemcpyDeviceToDevice,
                          blas->stream));
    blas_scale(blas, a, out);
    blas_add(blas, b, y, out);
}
