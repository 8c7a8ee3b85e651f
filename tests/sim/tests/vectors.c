/* cuBLAS's vector calls, on numbers that are exact in every type. */
#include "support.h"

#define ON_DEVICE(type, ...) device_copy((type[]){__VA_ARGS__}, sizeof(type[]){__VA_ARGS__})
#define HOLDS(device, type, ...) holds(device, (type[]){__VA_ARGS__}, sizeof(type[]){__VA_ARGS__})

static bool holds(const void *device, const void *expected, size_t bytes) {
    unsigned char found[BYTES];
    OK(cudaMemcpy(found, device, bytes, cudaMemcpyDeviceToHost));
    return memcmp(found, expected, bytes) == 0;
}

CASE(scal_and_axpy_take_half_precision) {
    cublasHandle_t handle = new_handle(NULL);
    /* 1, 2 and 4 */
    uint16_t *x = ON_DEVICE(uint16_t, 0x3c00, 0x4000, 0x4400),
             *y = ON_DEVICE(uint16_t, 0x3c00, 0x3c00);
    const float two = 2;
    OK(cublasScalEx(handle, 2, &two, CUDA_R_32F, x, CUDA_R_16F, 2, CUDA_R_32F));
    CHECK(HOLDS(x, uint16_t, 0x4000, 0x4000, 0x4800));
    OK(cublasAxpyEx(handle, 2, &two, CUDA_R_32F, x + 1, CUDA_R_16F, 1, y, CUDA_R_16F, 1,
                    CUDA_R_32F));
    CHECK(HOLDS(y, uint16_t, 0x4500, 0x4c40)); /* 5 and 17 */
    CHECK(cublasScalEx(handle, 2, &two, CUDA_R_32F, x, CUDA_R_64F, 1, CUDA_R_32F) ==
          CUBLAS_STATUS_NOT_SUPPORTED);
    CHECK(cublasAxpyEx(handle, 1, &two, CUDA_R_32F, x, CUDA_R_16F, 1, y, CUDA_R_32F, 1,
                       CUDA_R_32F) == CUBLAS_STATUS_NOT_SUPPORTED);
}

CASE(reductions_reach_the_host) {
    cublasHandle_t handle = new_handle(new_stream(0));
    float *x = ON_DEVICE(float, 3, 1, -4, 4), norm, sum, empty;
    int largest, smallest, none;
    OK(cublasSnrm2(handle, 2, x, 2, &norm));
    OK(cublasSasum(handle, 4, x, 1, &sum));
    OK(cublasSasum(handle, 4, x, -1, &empty));
    OK(cublasIsamax(handle, 4, x, 1, &largest));
    OK(cublasIsamin(handle, 4, x, 1, &smallest));
    OK(cublasIsamax(handle, 0, x, 1, &none));
    CHECK(norm == 5 && sum == 12 && empty == 0 && largest == 3 && smallest == 2 && none == 0);
}

RULE(a_reduction_on_the_device_does_not_wait, "race") {
    cublasHandle_t handle = new_handle(new_stream(wrong ? cudaStreamNonBlocking : 0));
    double *x = ON_DEVICE(double, 0x3p600, -0x4p600), *norm = device_buffer(sizeof *norm);
    int *index = device_buffer(sizeof *index);
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    OK(cublasDnrm2(handle, 2, x, 1, norm));
    OK(cublasIdamax(handle, 2, x, 1, index));
    CHECK(HOLDS(norm, double, 0x5p600) && HOLDS(index, int, 2));
}

RULE(a_swap_writes_both_vectors, "race") {
    float *x = ON_DEVICE(float, 1, 2), *y = ON_DEVICE(float, 3, 4);
    OK(cublasSswap(new_handle(new_stream(wrong ? cudaStreamNonBlocking : 0)), 2, x, 1, y, -1));
    CHECK(HOLDS(x, float, 4, 3) && HOLDS(y, float, 2, 1));
}

CASE(ger_and_dgmm_compute) {
    cublasHandle_t handle = new_handle(NULL);
    double *a = ON_DEVICE(double, 1, 1, 9, 1, 1, 9), *x = ON_DEVICE(double, 1, 2, 3),
           *c = device_buffer(BYTES);
    OK(cublasDger(handle, 2, 2, &(double){2}, x, 1, x, 2, a, 3));
    CHECK(HOLDS(a, double, 3, 5, 9, 7, 13, 9));
    OK(cublasDdgmm(handle, CUBLAS_SIDE_LEFT, 2, 2, a, 3, x, 1, c, 2));
    CHECK(HOLDS(c, double, 3, 10, 7, 26));
    OK(cublasDdgmm(handle, CUBLAS_SIDE_RIGHT, 2, 2, c, 2, x, -2, c, 2));
    CHECK(HOLDS(c, double, 9, 30, 7, 26));
    CHECK(cublasDger(handle, 2, 2, &(double){2}, x, 0, x, 1, a, 3) == CUBLAS_STATUS_INVALID_VALUE);
    CHECK(cublasDdgmm(handle, CUBLAS_SIDE_LEFT, 2, 2, a, 1, x, 1, c, 2) ==
          CUBLAS_STATUS_INVALID_VALUE);
}
