// The benchmarks' kernels, with the CPU in place of benchmarks/native/intrinsics.h.
#include "tests/benchmarks/cpu_device.h"

#include <cmath>
#include <cstring>

#define BENCHMARKS_INTRINSICS_H
#undef __shared__
#define __shared__ static
#define __syncthreads wait_for_block

template <class... Parameters, class... Arguments>
void launch(cudaStream_t stream, void (*kernel)(Parameters...), size_t blocks, int threads,
            Arguments... arguments) {
    queue_on_cpu(stream, blocks, threads, [=] { kernel(arguments...); });
}

template <class T> T __shfl_xor_sync(unsigned, T value, int lane_mask) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = exchange_in_warp(bits, lane_mask);
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void atomicAdd(unsigned long long *total, unsigned long long term) {
    *total += term;
}

// benchmarks/native/kernels.cu, by way of plant_faults.py
#include "kernels_with_faults.inc"
