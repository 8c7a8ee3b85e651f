/* The GEMMs of the classic API. Each packs its arguments, and knows how to make the same call
 * again. A form is written once, and defined for each data type and both widths of integer. */
#include "shim/describe/blas.h"
#include "shim/intercept/gemm_entry.h"

/* cuBLAS declares these types, and the functions that take them, for C++ alone. */
struct half;
struct bfloat;

struct blas_call {
    struct gemm_call call;
    const struct binding *binding;
    const struct blas_arguments *arguments;
};

static void measure(const struct gemm_call *call, struct policy_gemm *shape) {
    blas_measure(((const struct blas_call *)call)->arguments, shape);
}

static CUstream find_stream(const struct gemm_call *call) {
    return blas_find_stream(((const struct blas_call *)call)->arguments);
}

static bool describe(const struct gemm_call *call, struct gemm *gemm) {
    const struct blas_call *blas = (const struct blas_call *)call;
    return blas_describe(blas->arguments, blas->binding->library, gemm);
}

struct saved_blas_call {
    struct saved_gemm saved;
    gemm_issue *issue;
    const struct binding *binding;
    struct blas_arguments arguments;
};

static cublasStatus_t issue_saved(const struct saved_gemm *saved,
                                  const uint64_t shifts[GEMM_OPERANDS],
                                  const struct placement *placement) {
    const struct saved_blas_call *copy = (const struct saved_blas_call *)saved;
    struct blas_arguments arguments = copy->arguments;
    arguments.a.address = gemm_shift(arguments.a.address, shifts[0]);
    arguments.b.address = gemm_shift(arguments.b.address, shifts[1]);
    arguments.c.address = gemm_shift(arguments.c.address, shifts[2]);
    struct blas_call again = {.binding = copy->binding, .arguments = &arguments};
    return copy->issue(&again.call, placement);
}

static struct saved_gemm *save(const struct gemm_call *call, gemm_issue *issue) {
    const struct blas_call *blas = (const struct blas_call *)call;
    struct saved_blas_call *copy = malloc(sizeof *copy);
    if (copy != NULL) {
        *copy = (struct saved_blas_call){
            {issue_saved, .users = 1}, issue, blas->binding, *blas->arguments};
        blas_save(&copy->arguments, &copy->saved);
    }
    return (struct saved_gemm *)copy;
}

/* Not constant, so that each call copies it, which costs less than making it anew. */
struct gemm_call blas_functions = {
    .measure = measure, .find_stream = find_stream, .describe = describe, .save = save};

static cublasStatus_t enter(gemm_issue *issue, struct blas_arguments *arguments,
                            const void *caller) {
    VISIT();
    blas_note_algorithm(arguments);
    struct blas_call call = {blas_functions, visit.binding, arguments};
    call.call.issue = issue;
    call.call.a = arguments->a.address;
    call.call.b = arguments->b.address;
    return enter_gemm(&call.call, &arguments->handle, caller);
}

/* `fields` fill a blas_arguments from the parameters that follow the handle. `again` passes them
 * on from such a struct, `x`. Declaring the function holds the parameters to NVIDIA's prototype. */
#define DEFINE(function, parameters, fields, again)                                                \
    cublasStatus_t function(cublasHandle_t handle, LIST parameters);                               \
    static cublasStatus_t issue_##function(const struct gemm_call *call,                           \
                                           const struct placement *placement) {                    \
        const struct blas_call *blas = (const struct blas_call *)call;                             \
        const struct blas_arguments *x = blas->arguments;                                          \
        return TARGET(blas->binding, function)(placement != NULL ? placement->handle : x->handle,  \
                                               LIST again);                                        \
    }                                                                                              \
    DECLARE_WRAPPER(function);                                                                     \
    cublasStatus_t wrap_##function(cublasHandle_t handle, LIST parameters) {                       \
        return enter(issue_##function, &(struct blas_arguments){handle, LIST fields},              \
                     __builtin_return_address(0));                                                 \
    }

#define BOTH_WIDTHS(FORM, function, ...)                                                           \
    FORM(function, int, __VA_ARGS__)                                                               \
    FORM(function##_64, int64_t, __VA_ARGS__)

/* NOLINTBEGIN(bugprone-macro-parentheses): most of these arguments are types */
#define SHAPE(I) cublasOperation_t transa, cublasOperation_t transb, I m, I n, I k
#define SHAPE_AGAIN(I) x->transa, x->transb, (I)x->m, (I)x->n, (I)x->k

#define GEMM(function, I, T, type)                                                                 \
    DEFINE(function,                                                                               \
           (SHAPE(I), const T *alpha, const T *a, I lda, const T *b, I ldb, const T *beta, T *c,   \
            I ldc),                                                                                \
           (transa, transb, m, n, k, alpha, beta, {a, type, lda, 0}, {b, type, ldb, 0},            \
            {c, type, ldc, 0}, .batch = 1, .scalar_type = type, .entry = POLICY_ENTRY_GEMM),       \
           (SHAPE_AGAIN(I), x->alpha, x->a.address, (I)x->a.leading, x->b.address,                 \
            (I)x->b.leading, x->beta, (T *)x->c.address, (I)x->c.leading))

#define STRIDED_GEMM(function, I, T, type)                                                         \
    DEFINE(function,                                                                               \
           (SHAPE(I), const T *alpha, const T *a, I lda, long long stride_a, const T *b, I ldb,    \
            long long stride_b, const T *beta, T *c, I ldc, long long stride_c, I batch),          \
           (transa, transb, m, n, k, alpha, beta, {a, type, lda, stride_a},                        \
            {b, type, ldb, stride_b}, {c, type, ldc, stride_c}, .batch = batch,                    \
            .scalar_type = type, .entry = POLICY_ENTRY_GEMM_BATCHED),                              \
           (SHAPE_AGAIN(I), x->alpha, x->a.address, (I)x->a.leading, x->a.stride, x->b.address,    \
            (I)x->b.leading, x->b.stride, x->beta, (T *)x->c.address, (I)x->c.leading,             \
            x->c.stride, (I)x->batch))

#define TYPED_OPERANDS(I, T)                                                                       \
    const T *alpha, const void *a, cudaDataType a_type, I lda, const void *b, cudaDataType b_type, \
        I ldb, const T *beta, void *c, cudaDataType c_type, I ldc
#define TYPED_OPERAND_FIELDS                                                                       \
    alpha, beta, {a, a_type, lda, 0}, {b, b_type, ldb, 0}, {c, c_type, ldc, 0}, .batch = 1
#define TYPED_OPERANDS_AGAIN(I)                                                                    \
    x->alpha, x->a.address, x->a.type, (I)x->a.leading, x->b.address, x->b.type, (I)x->b.leading,  \
        x->beta, (void *)x->c.address, x->c.type, (I)x->c.leading

/* The name gives only the type of alpha and beta. */
#define MIXED_GEMM(function, I, T, type)                                                           \
    DEFINE(function, (SHAPE(I), TYPED_OPERANDS(I, T)),                                             \
           (transa, transb, m, n, k, TYPED_OPERAND_FIELDS, .scalar_type = type,                    \
            .entry = POLICY_ENTRY_GEMM),                                                           \
           (SHAPE_AGAIN(I), TYPED_OPERANDS_AGAIN(I)))

#define METHOD cublasComputeType_t compute, cublasGemmAlgo_t algorithm
#define METHOD_FIELDS                                                                              \
    .scalar_type = blas_scalar_type(compute, c_type), .compute = compute, .algorithm = algorithm

#define GEMM_EX(function, I, T)                                                                    \
    DEFINE(function, (SHAPE(I), TYPED_OPERANDS(I, T), METHOD),                                     \
           (transa, transb, m, n, k, TYPED_OPERAND_FIELDS, METHOD_FIELDS,                          \
            .entry = POLICY_ENTRY_GEMM_EX),                                                        \
           (SHAPE_AGAIN(I), TYPED_OPERANDS_AGAIN(I), x->compute, x->algorithm))

#define STRIDED_GEMM_EX(function, I, T)                                                            \
    DEFINE(function,                                                                               \
           (SHAPE(I), const T *alpha, const T *a, cudaDataType a_type, I lda, long long stride_a,  \
            const T *b, cudaDataType b_type, I ldb, long long stride_b, const T *beta, T *c,       \
            cudaDataType c_type, I ldc, long long stride_c, I batch, METHOD),                      \
           (transa, transb, m, n, k, alpha, beta, {a, a_type, lda, stride_a},                      \
            {b, b_type, ldb, stride_b}, {c, c_type, ldc, stride_c}, .batch = batch, METHOD_FIELDS, \
            .entry = POLICY_ENTRY_GEMM_BATCHED_EX),                                                \
           (SHAPE_AGAIN(I), x->alpha, x->a.address, x->a.type, (I)x->a.leading, x->a.stride,       \
            x->b.address, x->b.type, (I)x->b.leading, x->b.stride, x->beta, (T *)x->c.address,     \
            x->c.type, (I)x->c.leading, x->c.stride, (I)x->batch, x->compute, x->algorithm))

#define GEMV(function, I, T, type)                                                                 \
    DEFINE(function,                                                                               \
           (cublasOperation_t trans, I m, I n, const T *alpha, const T *a, I lda, const T *b,      \
            I step_b, const T *beta, T *c, I step_c),                                              \
           (trans, CUBLAS_OP_N, m, n, 0, alpha, beta, {a, type, lda, 0}, {b, type, step_b, 0},     \
            {c, type, step_c, 0}, .batch = 1, .scalar_type = type, .entry = POLICY_ENTRY_GEMV),    \
           (x->transa, (I)x->m, (I)x->n, x->alpha, x->a.address, (I)x->a.leading, x->b.address,    \
            (I)x->b.leading, x->beta, (T *)x->c.address, (I)x->c.leading))

/* It takes A and x in one type, and may give y and take its scalars in others. */
#define STRIDED_GEMV(function, I, T, type, Y, y_type, S, s_type)                                   \
    DEFINE(function,                                                                               \
           (cublasOperation_t trans, I m, I n, const S *alpha, const T *a, I lda,                  \
            long long stride_a, const T *b, I step_b, long long stride_b, const S *beta, Y *c,     \
            I step_c, long long stride_c, I batch),                                                \
           (trans, CUBLAS_OP_N, m, n, 0, alpha, beta, {a, type, lda, stride_a},                    \
            {b, type, step_b, stride_b}, {c, y_type, step_c, stride_c}, .batch = batch,            \
            .scalar_type = s_type, .entry = POLICY_ENTRY_GEMV_BATCHED),                            \
           (x->transa, (I)x->m, (I)x->n, x->alpha, x->a.address, (I)x->a.leading, x->a.stride,     \
            x->b.address, (I)x->b.leading, x->b.stride, x->beta, (Y *)x->c.address,                \
            (I)x->c.leading, x->c.stride, (I)x->batch))
/* NOLINTEND(bugprone-macro-parentheses) */

#define SINGLE float, CUDA_R_32F
#define DOUBLE double, CUDA_R_64F
#define HALF struct half, CUDA_R_16F
#define BFLOAT struct bfloat, CUDA_R_16BF
#define COMPLEX cuComplex, CUDA_C_32F
#define DOUBLE_COMPLEX cuDoubleComplex, CUDA_C_64F

BOTH_WIDTHS(GEMM, cublasSgemm_v2, SINGLE)
BOTH_WIDTHS(GEMM, cublasDgemm_v2, DOUBLE)
BOTH_WIDTHS(GEMM, cublasHgemm, HALF)
BOTH_WIDTHS(GEMM, cublasCgemm_v2, COMPLEX)
BOTH_WIDTHS(GEMM, cublasCgemm3m, COMPLEX)
BOTH_WIDTHS(GEMM, cublasZgemm_v2, DOUBLE_COMPLEX)
BOTH_WIDTHS(GEMM, cublasZgemm3m, DOUBLE_COMPLEX)

BOTH_WIDTHS(STRIDED_GEMM, cublasSgemmStridedBatched, SINGLE)
BOTH_WIDTHS(STRIDED_GEMM, cublasDgemmStridedBatched, DOUBLE)
BOTH_WIDTHS(STRIDED_GEMM, cublasHgemmStridedBatched, HALF)
BOTH_WIDTHS(STRIDED_GEMM, cublasCgemmStridedBatched, COMPLEX)
BOTH_WIDTHS(STRIDED_GEMM, cublasCgemm3mStridedBatched, COMPLEX)
BOTH_WIDTHS(STRIDED_GEMM, cublasZgemmStridedBatched, DOUBLE_COMPLEX)

BOTH_WIDTHS(MIXED_GEMM, cublasSgemmEx, SINGLE)
BOTH_WIDTHS(MIXED_GEMM, cublasCgemmEx, COMPLEX)
BOTH_WIDTHS(MIXED_GEMM, cublasCgemm3mEx, COMPLEX)
BOTH_WIDTHS(GEMM_EX, cublasGemmEx, void)
BOTH_WIDTHS(STRIDED_GEMM_EX, cublasGemmStridedBatchedEx, void)

BOTH_WIDTHS(GEMV, cublasSgemv_v2, SINGLE)
BOTH_WIDTHS(GEMV, cublasDgemv_v2, DOUBLE)
BOTH_WIDTHS(GEMV, cublasCgemv_v2, COMPLEX)
BOTH_WIDTHS(GEMV, cublasZgemv_v2, DOUBLE_COMPLEX)

BOTH_WIDTHS(STRIDED_GEMV, cublasSgemvStridedBatched, SINGLE, SINGLE, SINGLE)
BOTH_WIDTHS(STRIDED_GEMV, cublasDgemvStridedBatched, DOUBLE, DOUBLE, DOUBLE)
BOTH_WIDTHS(STRIDED_GEMV, cublasCgemvStridedBatched, COMPLEX, COMPLEX, COMPLEX)
BOTH_WIDTHS(STRIDED_GEMV, cublasZgemvStridedBatched, DOUBLE_COMPLEX, DOUBLE_COMPLEX, DOUBLE_COMPLEX)
BOTH_WIDTHS(STRIDED_GEMV, cublasHSHgemvStridedBatched, HALF, HALF, SINGLE)
BOTH_WIDTHS(STRIDED_GEMV, cublasHSSgemvStridedBatched, HALF, SINGLE, SINGLE)
BOTH_WIDTHS(STRIDED_GEMV, cublasTSTgemvStridedBatched, BFLOAT, BFLOAT, SINGLE)
BOTH_WIDTHS(STRIDED_GEMV, cublasTSSgemvStridedBatched, BFLOAT, SINGLE, SINGLE)
