/* cublasSetMatrix and its kin, which are copies of rows. */
#include "kernels/launch.h"

static cublasStatus_t transfer(int rows, int columns, int element_bytes, const void *from,
                               int from_leading, void *to, int to_leading,
                               const CUstream *stream_or_blocking) {
    REQUIRE(rows >= 0 && columns >= 0 && element_bytes > 0 && from_leading > 0 && to_leading > 0,
            CUBLAS_STATUS_INVALID_VALUE);
    CUcontext context;
    REQUIRE(ensure_context(&context) == CUDA_SUCCESS, CUBLAS_STATUS_NOT_INITIALIZED);
    size_t element = (size_t)element_bytes;
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .srcDevice = (CUdeviceptr)from,
                          .srcPitch = (size_t)from_leading * element,
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = (CUdeviceptr)to,
                          .dstPitch = (size_t)to_leading * element,
                          .WidthInBytes = (size_t)rows * element,
                          .Height = (size_t)columns};
    CUresult result = stream_or_blocking ? driver()->cuMemcpy2DAsync(&copy, *stream_or_blocking)
                                         : driver()->cuMemcpy2DUnaligned(&copy);
    return result == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_MAPPING_ERROR;
}

/* Addresses say which way a copy goes, so Set and Get are the same. */
#define TRANSFERS(verb)                                                                            \
    cublasStatus_t cublas##verb##Matrix(int rows, int columns, int bytes, const void *a, int lda,  \
                                        void *b, int ldb) {                                        \
        return transfer(rows, columns, bytes, a, lda, b, ldb, NULL);                               \
    }                                                                                              \
    cublasStatus_t cublas##verb##MatrixAsync(int rows, int columns, int bytes, const void *a,      \
                                             int lda, void *b, int ldb, cudaStream_t stream) {     \
        return transfer(rows, columns, bytes, a, lda, b, ldb, &stream);                            \
    }                                                                                              \
    cublasStatus_t cublas##verb##Vector(int n, int bytes, const void *x, int incx, void *y,        \
                                        int incy) {                                                \
        return transfer(1, n, bytes, x, incx, y, incy, NULL);                                      \
    }                                                                                              \
    cublasStatus_t cublas##verb##VectorAsync(int n, int bytes, const void *x, int incx, void *y,   \
                                             int incy, cudaStream_t stream) {                      \
        return transfer(1, n, bytes, x, incx, y, incy, &stream);                                   \
    }

TRANSFERS(Set)
TRANSFERS(Get)
