// Runs CUDA kernels on the CPU, as host functions of the simulator. Each thread is a coroutine.
#ifndef TESTS_CPU_DEVICE_H
#define TESTS_CPU_DEVICE_H

#include "benchmarks/native/device.h"

#include <functional>

extern uint3 threadIdx, blockIdx, blockDim, gridDim;

void queue_on_cpu(cudaStream_t stream, size_t blocks, int threads, std::function<void()> thread);
void wait_for_block();
uint64_t exchange_in_warp(uint64_t value, int lane_mask);
// Aborts unless the range is aligned and inside an allocation.
void prefetch_to_l2(const char *start, uint32_t bytes);

#endif
