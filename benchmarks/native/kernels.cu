#include "benchmarks/native/kernels.h"

#include "benchmarks/native/intrinsics.h"
#include "benchmarks/native/random.h"

#include <algorithm>
#include <cstring>

constexpr int warp_size = 32;
constexpr unsigned whole_warp = 0xffffffff;
constexpr int block_threads = 256;
constexpr uint32_t prefetch_piece_bytes = 4096;
constexpr size_t prefetch_blocks = 128;

struct alignas(16) Pack {
    bf16 at[pack_size];
};

static size_t blocks_for(size_t count) {
    return (count + block_threads - 1) / block_threads;
}

// A small kernel gets blocks that only prefetch, so that nearly every SM issues a share.
static size_t widened(size_t blocks, Prefetch ahead) {
    return ahead.rows == 0 ? blocks : std::max(blocks, prefetch_blocks);
}

static __device__ size_t thread_index() {
    return size_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

static __device__ float wide(bf16 value) {
    return __bfloat162float(value);
}

static __device__ bf16 narrow(float value) {
    return __float2bfloat16(value);
}

// Through an integer vector, which nvcc is sure to move in one instruction.
static __device__ Pack load(const bf16 *vector, size_t pack) {
    const uint4 bits = reinterpret_cast<const uint4 *>(vector)[pack];
    Pack values;
    memcpy(static_cast<void *>(&values), &bits, sizeof values);
    return values;
}

static __device__ void store(bf16 *vector, size_t pack, const Pack &values) {
    uint4 bits;
    memcpy(&bits, &values, sizeof bits);
    reinterpret_cast<uint4 *>(vector)[pack] = bits;
}

static __device__ float dot(const Pack &a, const Pack &b) {
    float sum = 0;
    for (int i = 0; i < pack_size; i++) {
        sum += wide(a.at[i]) * wide(b.at[i]);
    }
    return sum;
}

static __device__ float silu_of(float x) {
    return x / (1 + expf(-x));
}

template <class T> static __device__ T warp_sum(T value) {
    for (int distance = warp_size / 2; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(whole_warp, value, distance);
    }
    return value;
}

// Every thread of the block calls this, once in a kernel, and gets the sum.
static __device__ float block_sum(float value) {
    __shared__ float sums[block_threads / warp_size];
    value = warp_sum(value);
    if (threadIdx.x % warp_size == 0) {
        sums[threadIdx.x / warp_size] = value;
    }
    __syncthreads();
    float total = 0;
    for (float sum : sums) {
        total += sum;
    }
    return total;
}

// Neighbouring pieces go to different blocks.
static __device__ void start(Prefetch ahead) {
    uint32_t in_row = (ahead.row_bytes + prefetch_piece_bytes - 1) / prefetch_piece_bytes;
    for (uint32_t piece = threadIdx.x * gridDim.x + blockIdx.x; piece < ahead.rows * in_row;
         piece += gridDim.x * blockDim.x) {
        uint32_t offset = piece % in_row * prefetch_piece_bytes;
        uint32_t left = ahead.row_bytes - offset;
        prefetch_to_l2(ahead.start + size_t{piece / in_row} * ahead.pitch + offset,
                       left < prefetch_piece_bytes ? left : prefetch_piece_bytes);
    }
}

template <class Body> __global__ void for_each_kernel(size_t count, Body body, Prefetch ahead) {
    start(ahead);
    if (thread_index() < count) {
        body(thread_index());
    }
}

template <class Body> static void for_each(size_t count, Body body, Prefetch ahead = {}) {
    launch(home().stream, for_each_kernel<Body>, widened(blocks_for(count), ahead), block_threads,
           count, body, ahead);
}

__global__ void prefetch_kernel(Prefetch ahead) {
    start(ahead);
}

void prefetch_on(cudaStream_t stream, Prefetch ahead) {
    launch(stream, prefetch_kernel, prefetch_blocks, warp_size, ahead);
}

void number_words(uint32_t *words, size_t count) {
    for_each(count, [=] __device__(size_t i) { words[i] = static_cast<uint32_t>(i); });
}

bool kernels_run() {
    Memory memory;
    uint32_t found[2] = {};
    uint32_t *words = memory.take<uint32_t>(2);
    copy_to_device(words, found, sizeof found);
    number_words(words, 2);
    copy_to_host(found, words, sizeof found);
    return found[1] == 1;
}

void fill_random(bf16 *out, size_t count, uint32_t seed, float scale, float mean) {
    for_each(count,
             [=] __device__(size_t i) { out[i] = narrow(mean + scale * random_value(seed, i)); });
}

void next_input(bf16 *state, bf16 *out, size_t count) {
    for_each(count, [=] __device__(size_t i) {
        bf16 value = narrow(random_value(__bfloat16_as_ushort(state[i]), i));
        state[i] = value;
        out[i] = value;
    });
}

// One block for each token. A thread reads back only what it wrote itself.
__global__ void add_and_norm_kernel(bf16 *residual, const bf16 *delta, const bf16 *weight,
                                    bf16 *out, int width, unsigned tokens, Prefetch ahead) {
    start(ahead);
    if (blockIdx.x >= tokens) {
        return;
    }
    const int packs = width / pack_size;
    const size_t first = size_t{blockIdx.x} * packs;
    float squares = 0;
    for (int pack = threadIdx.x; pack < packs; pack += block_threads) {
        Pack x = load(residual, first + pack);
        if (delta != nullptr) {
            Pack term = load(delta, first + pack);
            for (int i = 0; i < pack_size; i++) {
                x.at[i] = narrow(wide(x.at[i]) + wide(term.at[i]));
            }
            store(residual, first + pack, x);
        }
        squares += dot(x, x);
    }
    const float scale = 1 / sqrtf(block_sum(squares) / width + norm_epsilon);
    for (int pack = threadIdx.x; pack < packs; pack += block_threads) {
        Pack x = load(residual, first + pack), factor = load(weight, pack);
        for (int i = 0; i < pack_size; i++) {
            x.at[i] = narrow(wide(x.at[i]) * scale * wide(factor.at[i]));
        }
        store(out, first + pack, x);
    }
}

void add_and_norm(bf16 *residual, const bf16 *delta_or_null, const bf16 *weight, bf16 *out,
                  int width, int tokens, Prefetch ahead) {
    launch(home().stream, add_and_norm_kernel, widened(tokens, ahead), block_threads, residual,
           delta_or_null, weight, out, width, static_cast<unsigned>(tokens), ahead);
}

static __device__ size_t last_place(const Attention &a, int kv_head) {
    return (static_cast<size_t>(kv_head) * a.context + a.context - 1) * a.head_size;
}

// One thread for each pair of elements that turn together.
void rotate_and_store(const Attention &attention, Prefetch ahead) {
    const Attention a = attention;
    const int half = a.head_size / 2;
    auto turn_pair = [=] __device__(size_t pair) {
        const int head = static_cast<int>(pair) / half, i = static_cast<int>(pair) % half;
        bf16 *x = a.qkv + head * a.head_size + i;
        if (head < a.heads + a.kv_heads) {
            float low = wide(x[0]), high = wide(x[half]);
            x[0] = narrow(low * a.turns[i] - high * a.turns[half + i]);
            x[half] = narrow(high * a.turns[i] + low * a.turns[half + i]);
        }
        if (head >= a.heads) {
            bf16 *cache = head < a.heads + a.kv_heads ? a.keys : a.values;
            bf16 *place = cache + last_place(a, (head - a.heads) % a.kv_heads) + i;
            place[0] = x[0];
            place[half] = x[half];
        }
    };
    for_each(static_cast<size_t>(a.heads + 2 * a.kv_heads) * half, turn_pair, ahead);
}

// One block for each head and chunk, and one thread for each token of the chunk. It leaves the
// weighted sum of the values, the largest score and the sum of the weights.
__global__ void attend_to_chunk_kernel(Attention a) {
    __shared__ float scores[chunk_tokens], weights[chunk_tokens];
    const int chunks = a.context / chunk_tokens, token = threadIdx.x;
    const int head = blockIdx.x / chunks, chunk = blockIdx.x % chunks;
    const size_t kv_head = head / (a.heads / a.kv_heads);
    const size_t first = (kv_head * a.context + chunk * chunk_tokens) * a.head_size;

    float score = 0;
#pragma unroll 8
    for (int pack = 0; pack < a.head_size / pack_size; pack++) {
        score += dot(load(a.qkv + head * a.head_size, pack),
                     load(a.keys + first + token * a.head_size, pack));
    }
    scores[token] = score / sqrtf(static_cast<float>(a.head_size));
    __syncthreads();
    float largest = scores[0];
    for (float other : scores) {
        largest = fmaxf(largest, other);
    }
    weights[token] = expf(scores[token] - largest);
    __syncthreads();

    float *partial = a.partial + size_t{blockIdx.x} * (a.head_size + 2);
    for (int i = threadIdx.x; i < a.head_size; i += chunk_tokens) {
        float sum = 0;
#pragma unroll
        for (int other = 0; other < chunk_tokens; other++) {
            sum += weights[other] * wide(a.values[first + other * a.head_size + i]);
        }
        partial[i] = sum;
    }
    if (token == 0) {
        float total = 0;
        for (float weight : weights) {
            total += weight;
        }
        partial[a.head_size] = largest;
        partial[a.head_size + 1] = total;
    }
}

void attend(const Attention &attention, Prefetch ahead) {
    const Attention a = attention;
    const int chunks = a.context / chunk_tokens, stride = a.head_size + 2;
    launch(home().stream, attend_to_chunk_kernel, static_cast<size_t>(a.heads) * chunks,
           chunk_tokens, a);
    auto join_chunks = [=] __device__(size_t element) {
        const int head = static_cast<int>(element) / a.head_size;
        const int i = static_cast<int>(element) % a.head_size;
        const float *first = a.partial + head * chunks * stride;
        float largest = first[a.head_size], sum = 0, total = 0;
#pragma unroll 8
        for (int chunk = 0; chunk < chunks; chunk++) {
            largest = fmaxf(largest, first[chunk * stride + a.head_size]);
        }
#pragma unroll 8
        for (int chunk = 0; chunk < chunks; chunk++) {
            const float *partial = first + chunk * stride;
            float share = expf(partial[a.head_size] - largest);
            sum += share * partial[i];
            total += share * partial[a.head_size + 1];
        }
        a.out[element] = narrow(sum / total);
    };
    for_each(static_cast<size_t>(a.heads) * a.head_size, join_chunks, ahead);
}

void silu_and_multiply(const bf16 *gate, const bf16 *up, bf16 *out, size_t count, Prefetch ahead) {
    auto one_pack = [=] __device__(size_t pack) {
        Pack x = load(gate, pack), factor = load(up, pack);
        for (int i = 0; i < pack_size; i++) {
            x.at[i] = narrow(silu_of(wide(x.at[i])) * wide(factor.at[i]));
        }
        store(out, pack, x);
    };
    for_each(count / pack_size, one_pack, ahead);
}

// One block for each row.
__global__ void multiply_vector_kernel(const bf16 *__restrict__ weight, const bf16 *__restrict__ in,
                                       bf16 *__restrict__ out, int columns) {
    const bf16 *row = weight + size_t{blockIdx.x} * columns;
    float sum = 0;
#pragma unroll 4
    for (int pack = threadIdx.x; pack < columns / pack_size; pack += block_threads) {
        sum += dot(load(row, pack), load(in, pack));
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) {
        out[blockIdx.x] = narrow(sum);
    }
}

void multiply_vector(Matrix weight, const bf16 *in, bf16 *out) {
    launch(home().stream, multiply_vector_kernel, weight.rows, block_threads, weight.data, in, out,
           weight.columns);
}

void add(bf16 *sum, const bf16 *term, int count) {
    for_each(count, [=] __device__(size_t i) { sum[i] = narrow(wide(sum[i]) + wide(term[i])); });
}

void multiply(bf16 *product, const bf16 *factor, int count) {
    for_each(count,
             [=] __device__(size_t i) { product[i] = narrow(wide(product[i]) * wide(factor[i])); });
}

void silu(bf16 *values, int count) {
    for_each(count, [=] __device__(size_t i) { values[i] = narrow(silu_of(wide(values[i]))); });
}

__global__ void mean_kernel(const float *values, int count, float *mean) {
    float sum = 0;
#pragma unroll 8
    for (int i = threadIdx.x; i < count; i += block_threads) {
        sum += values[i];
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) {
        *mean = sum / count;
    }
}

void norm_in_steps(const bf16 *in, const bf16 *weight, bf16 *out, int width, float *scratch) {
    float *x = scratch, *squares = x + width, *scale = squares + width;
    for_each(width, [=] __device__(size_t i) { x[i] = wide(in[i]); });
    for_each(width, [=] __device__(size_t i) { squares[i] = x[i] * x[i]; });
    launch(home().stream, mean_kernel, 1, block_threads, squares, width, scale);
    for_each(1, [=] __device__(size_t) { *scale += norm_epsilon; });
    for_each(1, [=] __device__(size_t) { *scale = 1 / sqrtf(*scale); });
    for_each(width, [=] __device__(size_t i) { x[i] *= *scale; });
    for_each(width, [=] __device__(size_t i) { out[i] = narrow(x[i]); });
    multiply(out, weight, width);
}

// x = x * cos + concatenate(-high, low) * sin
void rotate_in_steps(bf16 *x, size_t count, size_t half, const float *turns, float *scratch) {
    float *straight = scratch, *negated = straight + count, *crossed = negated + count;
    for_each(count, [=] __device__(size_t i) { straight[i] = wide(x[i]) * turns[i % half]; });
    for_each(count, [=] __device__(size_t i) { negated[i] = -wide(x[i]); });
    for_each(count, [=] __device__(size_t i) {
        crossed[i] = i % (2 * half) < half ? negated[i + half] : wide(x[i - half]);
    });
    for_each(count, [=] __device__(size_t i) { crossed[i] *= turns[half + i % half]; });
    for_each(count, [=] __device__(size_t i) { x[i] = narrow(straight[i] + crossed[i]); });
}

void store_in_cache(Attention a, const bf16 *x, bf16 *cache) {
    for_each(static_cast<size_t>(a.kv_heads) * a.head_size, [=] __device__(size_t i) {
        cache[last_place(a, static_cast<int>(i) / a.head_size) + i % a.head_size] = x[i];
    });
}

void rotate_and_store_in_steps(const Attention &a, float *scratch) {
    const int q_width = a.heads * a.head_size, kv_width = a.kv_heads * a.head_size;
    bf16 *k = a.qkv + q_width;
    rotate_in_steps(a.qkv, q_width, a.head_size / 2, a.turns, scratch);
    rotate_in_steps(k, kv_width, a.head_size / 2, a.turns, scratch);
    store_in_cache(a, k, a.keys);
    store_in_cache(a, k + kv_width, a.values);
}

__global__ void sum_words_kernel(const uint4 *__restrict__ quads, size_t count,
                                 unsigned long long *total) {
    constexpr int in_flight = 4;
    const size_t stride = size_t{gridDim.x} * blockDim.x;
    unsigned long long sum = 0;
    for (size_t first = thread_index(); first < count; first += in_flight * stride) {
        uint4 loaded[in_flight];
        for (int i = 0; i < in_flight; i++) {
            loaded[i] = first + i * stride < count ? quads[first + i * stride] : uint4{0, 0, 0, 0};
        }
        for (const uint4 &quad : loaded) {
            sum += 0ULL + quad.x + quad.y + quad.z + quad.w;
        }
    }
    sum = warp_sum(sum);
    if (threadIdx.x % warp_size == 0) {
        atomicAdd(total, sum);
    }
}

void sum_words(const uint32_t *words, size_t count, int blocks, unsigned long long *total) {
    CHECK(cudaMemsetAsync(total, 0, sizeof *total, home().stream));
    launch(home().stream, sum_words_kernel, blocks, block_threads,
           reinterpret_cast<const uint4 *>(words), count / 4, total);
}
