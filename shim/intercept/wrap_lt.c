/* cublasLtMatmul: packs its arguments, and knows how to make the same call again. */
#include "shim/describe/lt_saved.h"
#include "shim/intercept/gemm_entry.h"

struct lt_call {
    struct gemm_call call;
    const struct binding *binding;
    struct lt_arguments arguments;
};

static void measure_lt(const struct gemm_call *call, struct policy_gemm *shape) {
    const struct lt_call *lt = (const struct lt_call *)call;
    lt_measure(&lt->arguments, lt->binding->library, shape);
}

static CUstream find_lt_stream(const struct gemm_call *call) {
    return lt_find_stream(&((const struct lt_call *)call)->arguments);
}

static bool describe_lt(const struct gemm_call *call, struct gemm *gemm) {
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

struct saved_lt_call {
    struct saved_gemm saved;
    const struct binding *binding;
    struct lt_saved arguments;
};

static cublasStatus_t issue_saved_lt(const struct saved_gemm *saved,
                                     const uint64_t shifts[GEMM_OPERANDS],
                                     const struct placement *placement) {
    const struct saved_lt_call *copy = (const struct saved_lt_call *)saved;
    const struct blas_api *api = &copy->binding->library->blas;
    struct lt_call again = {.binding = copy->binding};
    cublasStatus_t status = lt_restore(&copy->arguments, shifts, api, &again.arguments)
                                ? issue_lt(&again.call, placement)
                                : CUBLAS_STATUS_ALLOC_FAILED;
    lt_discard(api, &again.arguments);
    return status;
}

static struct saved_gemm *save_lt(const struct gemm_call *call, gemm_issue *issue) {
    (void)issue;
    const struct lt_call *lt = (const struct lt_call *)call;
    struct saved_lt_call *copy = malloc(sizeof *copy);
    if (copy == NULL) {
        return NULL;
    }
    *copy = (struct saved_lt_call){{issue_saved_lt, .users = 1}, .binding = lt->binding};
    if (!lt_save(&lt->arguments, &lt->binding->library->blas, &copy->arguments, &copy->saved)) {
        free(copy);
        return NULL;
    }
    return &copy->saved;
}

DEFINE_WRAPPER(cublasStatus_t, cublasLtMatmul, cublasLtHandle_t handle,
               cublasLtMatmulDesc_t operation, const void *alpha, const void *a,
               cublasLtMatrixLayout_t a_layout, const void *b, cublasLtMatrixLayout_t b_layout,
               const void *beta, const void *c, cublasLtMatrixLayout_t c_layout, void *d,
               cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t *algorithm,
               void *workspace, size_t workspace_size, cudaStream_t stream) {
    VISIT();
    struct lt_call call = {{measure_lt, find_lt_stream, describe_lt, save_lt, issue_lt, a, b},
                           visit.binding,
                           {handle, operation, alpha, a, a_layout, b, b_layout, beta, c, c_layout,
                            d, d_layout, algorithm, workspace, workspace_size, stream}};
    return enter_gemm(&call.call, NULL, __builtin_return_address(0));
}
