// Pulls ranges of device memory into the L2 cache. It loads nothing into registers, so it never
// waits for the data. A burst would lose bytes, so each piece waits for its turn. A block that
// lingered would keep the next GEMM off its SM, so there is a deadline.
#include "shim/plan/prefetch_ranges.h"

#if __CUDA_ARCH__ >= 900
// A warp issues its threads' pieces one by one, so smaller ones would not reach the rate.
static constexpr uint32_t piece_bytes = 8192;

static __device__ void prefetch_piece(uint64_t address, uint32_t bytes, bool evicts_last) {
    if (evicts_last) {
        asm volatile(
            "{ .reg .b64 policy; createpolicy.fractional.L2::evict_last.b64 policy;"
            "cp.async.bulk.prefetch.L2.global.L2::cache_hint [%0], %1, policy; }" ::"l"(address),
            "r"(bytes));
    } else {
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
    }
}
#else
static constexpr uint32_t piece_bytes = 512;
static constexpr uint32_t line_bytes = 128;

static __device__ void prefetch_piece(uint64_t address, uint32_t bytes, bool evicts_last) {
#pragma unroll 1
    for (uint64_t line = address; line < address + bytes; line += line_bytes) {
#if __CUDA_ARCH__ >= 800
        if (evicts_last) {
            asm volatile("prefetch.global.L2::evict_last [%0];" ::"l"(line));
            continue;
        }
#endif
        asm volatile("prefetch.global.L2 [%0];" ::"l"(line));
    }
}
#endif

// The SM's own, which wraps around. The global timer ticks too seldom on some cards.
static __device__ uint32_t cycles() {
    uint32_t now;
    asm volatile("mov.u32 %0, %%clock;" : "=r"(now));
    return now;
}

extern "C" __global__ void sidestream_prefetch_l2(const __grid_constant__ prefetch_ranges ranges) {
    const uint32_t began = cycles();
    const uint32_t threads = blockDim.x * gridDim.x;
    uint32_t piece = blockIdx.x * blockDim.x + threadIdx.x;
    float range_due = 0;
#pragma unroll 1
    for (uint32_t i = 0; i < ranges.count; i++) {
        const prefetch_range &range = ranges.range[i];
        const auto in_a_row = static_cast<uint32_t>((range.bytes + piece_bytes - 1) / piece_bytes);
        const uint32_t pieces = in_a_row * (range.further_rows + 1);
        const float per_piece = __fdividef(ranges.cycles_per_byte * range.bytes, in_a_row);
#pragma unroll 1
        for (; piece < pieces; piece += threads) {
            const uint32_t row = range.further_rows != 0 ? piece / in_a_row : 0;
            const uint64_t offset = static_cast<uint64_t>(piece - row * in_a_row) * piece_bytes;
            const auto due = static_cast<uint32_t>(range_due + piece * per_piece);
            uint32_t elapsed;
            do {
                elapsed = cycles() - began;
            } while (static_cast<int32_t>(due - elapsed) > 0);
            if (ranges.deadline_cycles != 0 && elapsed > ranges.deadline_cycles) {
                return;
            }
            prefetch_piece(range.address + static_cast<uint64_t>(row) * range.pitch + offset,
                           min(range.bytes - offset, static_cast<uint64_t>(piece_bytes)),
                           ranges.evicts_last != 0);
        }
        piece -= pieces;
        range_due += pieces * per_piece;
    }
}
