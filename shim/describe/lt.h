/* Describes cublasLtMatmul, by reading its descriptors during the call. */
#pragma once

#include "shim/describe/gemm.h"

struct lt_arguments {
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t operation;
    const void *alpha;
    const void *a;
    cublasLtMatrixLayout_t a_layout;
    const void *b;
    cublasLtMatrixLayout_t b_layout;
    const void *beta;
    const void *c;
    cublasLtMatrixLayout_t c_layout;
    void *d;
    cublasLtMatrixLayout_t d_layout;
    const cublasLtMatmulAlgo_t *algorithm;
    void *workspace;
    size_t workspace_size;
    CUstream stream;
};

/* Then it has a span of its own. It may be missing when beta is zero. */
static inline bool lt_c_is_apart(const struct lt_arguments *call) {
    return call->c != NULL && (call->c != call->d || call->c_layout != call->d_layout);
}

/* As a gemm_call's functions. `library` is the one that the call is bound for. */
void lt_measure(const struct lt_arguments *arguments, const struct library *library,
                struct policy_gemm *shape);
CUstream lt_find_stream(const struct lt_arguments *arguments);
bool lt_describe(const struct lt_arguments *arguments, const struct library *library,
                 struct gemm *gemm);
