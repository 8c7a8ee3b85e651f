// A program as nvcc builds it. The kernel is foreign, so it is launched and does not run.
#include <cstdio>

__global__ void set_flag(int *flag) {
    *flag = 1;
}

int main() {
    int *flag, seen = -1;
    cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, 0);
    cudaMalloc(&flag, sizeof *flag);
    set_flag<<<1, 1>>>(flag);
    cudaMemcpy(&seen, flag, sizeof seen, cudaMemcpyDeviceToHost);
    printf("%s %d %s\n", properties.name, seen, cudaGetErrorName(cudaGetLastError()));
}
