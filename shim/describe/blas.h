/* Describes the GEMMs of the classic cuBLAS API. */
#ifndef SIDESTREAM_DESCRIBE_BLAS_H
#define SIDESTREAM_DESCRIBE_BLAS_H

#include "shim/describe/gemm.h"

/* The arguments of cublasGemmStridedBatchedEx, of which every other form takes a part. */
struct blas_arguments {
    cublasHandle_t handle;
    cublasOperation_t transa, transb;
    int32_t m, n, k;
    const void *alpha;
    const void *a;
    cudaDataType a_type;
    int32_t lda;
    int64_t stride_a;
    const void *b;
    cudaDataType b_type;
    int32_t ldb;
    int64_t stride_b;
    const void *beta;
    void *c;
    cudaDataType c_type;
    int32_t ldc;
    int64_t stride_c;
    int32_t batch;
    cublasComputeType_t compute;
    cublasGemmAlgo_t algorithm;
};

/* As a gemm_call's `describe`. `library` is the one that the call is bound for. */
enum stat_counter blas_describe(const struct blas_arguments *arguments,
                                const struct library *library, struct gemm *gemm);

#endif
