/* Makes NVIDIA's libraries look the driver's functions up, and prints what they then report. */
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <stdio.h>

int main(void) {
    int devices = 0;
    cublasHandle_t handle = NULL;
    cublasLtHandle_t lt = NULL;
    float scale = 1;
    printf("status count %d\n", cudaGetDeviceCount(&devices));
    printf("status synchronize %d\n", cudaStreamSynchronize(NULL));
    printf("status memset %d\n", cudaMemsetAsync(NULL, 0, 64, NULL));
    printf("status create %d\n", cublasCreate(&handle));
    printf("status create_lt %d\n", cublasLtCreate(&lt));
    printf("status gemm %d\n", cublasSgemm(NULL, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &scale, &scale,
                                           1, &scale, 1, &scale, &scale, 1));
    printf("status last %d\n", cudaGetLastError());
    return 0;
}
