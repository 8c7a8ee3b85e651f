/* The GEMM entry points. Each packs its arguments, and knows how to make the same call again. */
#include "shim/describe/blas.h"
#include "shim/describe/lt.h"
#include "shim/intercept/imports.h"
#include "shim/intercept/visit.h"
#include "shim/route.h"

/* cuBLAS declares these two for C++ alone. */
struct half_bits {
    uint16_t bits;
};
typedef struct half_bits __half;
cublasStatus_t cublasHgemm(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                           const __half *, const __half *, int, const __half *, int, const __half *,
                           __half *, int);
cublasStatus_t cublasHgemmStridedBatched(cublasHandle_t, cublasOperation_t, cublasOperation_t, int,
                                         int, int, const __half *, const __half *, int, long long,
                                         const __half *, int, long long, const __half *, __half *,
                                         int, long long, int);

struct blas_call {
    struct gemm_call call;
    const struct binding *binding;
    struct blas_arguments arguments;
};

struct lt_call {
    struct gemm_call call;
    const struct binding *binding;
    struct lt_arguments arguments;
};

static cublasStatus_t audit_and_route(const struct gemm_call *call) {
    if (route_may_act()) {
        imports_audit();
    }
    return route_gemm(call);
}

static enum stat_counter describe_blas(const struct gemm_call *call, struct gemm *gemm) {
    const struct blas_call *blas = (const struct blas_call *)call;
    return blas_describe(&blas->arguments, blas->binding->library, gemm);
}

static cublasStatus_t route_blas(cublasStatus_t (*issue)(const struct gemm_call *,
                                                         const struct placement *),
                                 struct blas_arguments arguments) {
    VISIT();
    struct blas_call call = {{describe_blas, issue}, visit.binding, arguments};
    return audit_and_route(&call.call);
}

/* Defines issue_<function>. The arguments that follow k are given in terms of `x`. */
#define DEFINE_ISSUE(function, ...)                                                                \
    static cublasStatus_t issue_##function(const struct gemm_call *call,                           \
                                           const struct placement *placement) {                    \
        const struct blas_call *blas = (const struct blas_call *)call;                             \
        const struct blas_arguments *x = &blas->arguments;                                         \
        return TARGET(blas->binding, function)(placement != NULL ? placement->handle : x->handle,  \
                                               x->transa, x->transb, x->m, x->n, x->k,             \
                                               __VA_ARGS__);                                       \
    }                                                                                              \
    DECLARE_WRAPPER(function)

#define LEADING_PARAMETERS                                                                         \
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k
#define LEADING_ARGUMENTS handle, transa, transb, m, n, k

/* NOLINTBEGIN(bugprone-macro-parentheses): `element` is a type */
#define DEFINE_TYPED_GEMMS(single, batched, element, type, compute)                                \
    DEFINE_ISSUE(single, x->alpha, x->a, x->lda, x->b, x->ldb, x->beta, x->c, x->ldc);             \
    cublasStatus_t wrap_##single(LEADING_PARAMETERS, const element *alpha, const element *a,       \
                                 int lda, const element *b, int ldb, const element *beta,          \
                                 element *c, int ldc) {                                            \
        return route_blas(issue_##single,                                                          \
                          (struct blas_arguments){LEADING_ARGUMENTS, alpha, a, type, lda, 0, b,    \
                                                  type, ldb, 0, beta, c, type, ldc, 0, 1, compute, \
                                                  CUBLAS_GEMM_DEFAULT});                           \
    }                                                                                              \
    DEFINE_ISSUE(batched, x->alpha, x->a, x->lda, x->stride_a, x->b, x->ldb, x->stride_b, x->beta, \
                 x->c, x->ldc, x->stride_c, x->batch);                                             \
    cublasStatus_t wrap_##batched(LEADING_PARAMETERS, const element *alpha, const element *a,      \
                                  int lda, long long stride_a, const element *b, int ldb,          \
                                  long long stride_b, const element *beta, element *c, int ldc,    \
                                  long long stride_c, int batch) {                                 \
        return route_blas(issue_##batched, (struct blas_arguments){                                \
                                               LEADING_ARGUMENTS, alpha, a, type, lda, stride_a,   \
                                               b, type, ldb, stride_b, beta, c, type, ldc,         \
                                               stride_c, batch, compute, CUBLAS_GEMM_DEFAULT});    \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_TYPED_GEMMS(cublasSgemm_v2, cublasSgemmStridedBatched, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)
DEFINE_TYPED_GEMMS(cublasDgemm_v2, cublasDgemmStridedBatched, double, CUDA_R_64F,
                   CUBLAS_COMPUTE_64F)
DEFINE_TYPED_GEMMS(cublasHgemm, cublasHgemmStridedBatched, __half, CUDA_R_16F, CUBLAS_COMPUTE_16F)

DEFINE_ISSUE(cublasGemmEx, x->alpha, x->a, x->a_type, x->lda, x->b, x->b_type, x->ldb, x->beta,
             x->c, x->c_type, x->ldc, x->compute, x->algorithm);
cublasStatus_t wrap_cublasGemmEx(LEADING_PARAMETERS, const void *alpha, const void *a,
                                 cudaDataType a_type, int lda, const void *b, cudaDataType b_type,
                                 int ldb, const void *beta, void *c, cudaDataType c_type, int ldc,
                                 cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
    return route_blas(issue_cublasGemmEx,
                      (struct blas_arguments){LEADING_ARGUMENTS, alpha, a, a_type, lda, 0, b,
                                              b_type, ldb, 0, beta, c, c_type, ldc, 0, 1, compute,
                                              algorithm});
}

DEFINE_ISSUE(cublasGemmStridedBatchedEx, x->alpha, x->a, x->a_type, x->lda, x->stride_a, x->b,
             x->b_type, x->ldb, x->stride_b, x->beta, x->c, x->c_type, x->ldc, x->stride_c,
             x->batch, x->compute, x->algorithm);
cublasStatus_t wrap_cublasGemmStridedBatchedEx(LEADING_PARAMETERS, const void *alpha, const void *a,
                                               cudaDataType a_type, int lda, long long stride_a,
                                               const void *b, cudaDataType b_type, int ldb,
                                               long long stride_b, const void *beta, void *c,
                                               cudaDataType c_type, int ldc, long long stride_c,
                                               int batch, cublasComputeType_t compute,
                                               cublasGemmAlgo_t algorithm) {
    return route_blas(issue_cublasGemmStridedBatchedEx,
                      (struct blas_arguments){LEADING_ARGUMENTS, alpha, a, a_type, lda, stride_a, b,
                                              b_type, ldb, stride_b, beta, c, c_type, ldc, stride_c,
                                              batch, compute, algorithm});
}

static enum stat_counter describe_lt(const struct gemm_call *call, struct gemm *gemm) {
    const struct lt_call *lt = (const struct lt_call *)call;
    return lt_describe(&lt->arguments, lt->binding->library, gemm);
}

static cublasStatus_t issue_lt(const struct gemm_call *call, const struct placement *placement) {
    const struct lt_call *lt = (const struct lt_call *)call;
    const struct lt_arguments *x = &lt->arguments;
    return TARGET(lt->binding, cublasLtMatmul)(
        x->handle, x->operation, x->alpha, x->a, x->a_layout, x->b, x->b_layout, x->beta, x->c,
        x->c_layout, x->d, x->d_layout, x->algorithm,
        placement != NULL ? placement->workspace : x->workspace, x->workspace_size,
        placement != NULL ? placement->stream : x->stream);
}

DECLARE_WRAPPER(cublasLtMatmul);
cublasStatus_t wrap_cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                   const void *alpha, const void *a,
                                   cublasLtMatrixLayout_t a_layout, const void *b,
                                   cublasLtMatrixLayout_t b_layout, const void *beta, const void *c,
                                   cublasLtMatrixLayout_t c_layout, void *d,
                                   cublasLtMatrixLayout_t d_layout,
                                   const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                                   size_t workspace_size, cudaStream_t stream) {
    VISIT();
    struct lt_call call = {{describe_lt, issue_lt},
                           visit.binding,
                           {handle, operation, alpha, a, a_layout, b, b_layout, beta, c, c_layout,
                            d, d_layout, algorithm, workspace, workspace_size, stream}};
    /* Part of some other cuBLAS routine, which has been a barrier and may go on privately. */
    if (library_is_cublas_address(__builtin_return_address(0))) {
        homes_join(home_stream(visit.binding, stream));
        return issue_lt(&call.call, NULL);
    }
    return audit_and_route(&call.call);
}
