// What the kernels need from nvcc. tests/benchmarks has the same for the CPU.
#ifndef BENCHMARKS_INTRINSICS_H
#define BENCHMARKS_INTRINSICS_H

#include "benchmarks/native/device.h"

template <class... Parameters, class... Arguments>
void launch(cudaStream_t stream, void (*kernel)(Parameters...), size_t blocks, int threads,
            Arguments... arguments) {
    kernel<<<static_cast<unsigned>(blocks), threads, 0, stream>>>(arguments...);
    CHECK(cudaGetLastError());
}

static __device__ void prefetch_to_l2(const char *start, uint32_t bytes) {
#if __CUDA_ARCH__ >= 900
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(start), "r"(bytes));
#else
    for (uint32_t offset = 0; offset < bytes; offset += 128) {
        asm volatile("prefetch.global.L2 [%0];" ::"l"(start + offset));
    }
#endif
}

#endif
