// The benchmarks' own kernels. Each function queues its work on the home stream, and every vector
// must be aligned to 16 bytes.
#ifndef BENCHMARKS_KERNELS_H
#define BENCHMARKS_KERNELS_H

#include "benchmarks/native/device.h"

constexpr int pack_size = 8;     // elements in one load; every width is a multiple
constexpr int chunk_tokens = 64; // of the cache, for one block; the context is a multiple
constexpr float norm_epsilon = 1e-5F;

// Bytes to pull into the L2: the same stretch of each row. All are multiples of 16.
struct Prefetch {
    const char *start = nullptr;
    uint32_t rows = 0, pitch = 0, row_bytes = 0;
};

// The new token takes the cache's last place, so that every step does the same work.
struct Attention {
    int heads, kv_heads, head_size, context;
    bf16 *qkv;           // the new token's; q and k are rotated in place
    bf16 *keys, *values; // [kv_heads][context][head_size]
    const float *turns;  // head_size / 2 cosines, and then the sines
    float *partial;      // [heads][context / chunk_tokens][head_size + 2]
    bf16 *out;
};

// False on the simulator, which runs no kernel of ours.
bool kernels_run();

void fill_random(bf16 *out, size_t count, uint32_t seed, float scale, float mean = 0);
// Replaces `state` with values that are drawn from it, and copies them to `out`.
void next_input(bf16 *state, bf16 *out, size_t count);
void prefetch_on(cudaStream_t stream, Prefetch ahead);

// Fused, as servers have them. Each also starts `ahead`.
void add_and_norm(bf16 *residual, const bf16 *delta_or_null, const bf16 *weight, bf16 *out,
                  int width, int tokens, Prefetch ahead = {});
void rotate_and_store(const Attention &attention, Prefetch ahead = {});
void attend(const Attention &attention, Prefetch ahead = {});
void silu_and_multiply(const bf16 *gate, const bf16 *up, bf16 *out, size_t count,
                       Prefetch ahead = {});
void multiply_vector(Matrix weight, const bf16 *in, bf16 *out);

// One kernel for each operator, as transformers has them.
void add(bf16 *sum, const bf16 *term, int count);
void multiply(bf16 *product, const bf16 *factor, int count);
void silu(bf16 *values, int count);
// `scratch` holds three times the width of a vector, or of q.
void norm_in_steps(const bf16 *in, const bf16 *weight, bf16 *out, int width, float *scratch);
void rotate_and_store_in_steps(const Attention &attention, float *scratch);

// For the bandwidth: numbers the words from 0, and sums them. The count is a multiple of 4.
void number_words(uint32_t *words, size_t count);
void sum_words(const uint32_t *words, size_t count, int blocks, unsigned long long *total);

#endif
