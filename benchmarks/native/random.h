// Seeded values that the host and the device can both make.
#ifndef BENCHMARKS_RANDOM_H
#define BENCHMARKS_RANDOM_H

#include <cuda_runtime.h>

#include <cstdint>

// Uniform, with mean 0 and variance 1.
inline __host__ __device__ float random_value(uint32_t seed, uint64_t index) {
    uint64_t bits = (index + (uint64_t{seed} << 40) + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    auto top = static_cast<uint32_t>(bits >> 40);
    return (static_cast<float>(top) / (1 << 23) - 1) * 1.7320508F;
}

#endif
