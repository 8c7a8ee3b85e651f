/* A seeded workload of strided GEMMs, copies and barriers, whose operands overlap by chance. */
#include "tests/random.h"
#include "tests/scenarios/scenarios.h"

enum {
    HALF = RESULT_COUNT * RESULT_FLOATS / 2,
    LARGEST_BLOCK = 8 * 24 * 3,
};

struct block {
    float *first;
    int32_t leading;
    int64_t stride;
};

/* Room for three matrices of up to 8 by 8. */
static struct block random_block(uint64_t *seed, float *half) {
    int32_t leading = 8 * (1 + (int32_t)random_below(seed, 3));
    return (struct block){half + (size_t)4 * random_below(seed, (HALF - LARGEST_BLOCK) / 4),
                          leading, (int64_t)8 * leading};
}

void random_calls(const struct rig *rig) {
    const float alpha = 0.25F;
    const float beta = 0.5F;
    uint64_t seed = program_seed;
    for (uint32_t call = 0; call < 120; call++) {
        /* One call never reads what it writes. */
        size_t side = random_below(&seed, 2);
        struct block in = random_block(&seed, rig->results + side * HALF);
        struct block out = random_block(&seed, rig->results + (1 - side) * HALF);
        int32_t rows = 1 + (int32_t)random_below(&seed, 8);
        int32_t columns = 1 + (int32_t)random_below(&seed, 8);
        int32_t depth = 1 + (int32_t)random_below(&seed, 8);
        int32_t batch = 1 + (int32_t)random_below(&seed, 3);
        cublasOperation_t operation = random_below(&seed, 2) ? CUBLAS_OP_N : CUBLAS_OP_T;
        size_t out_pitch = sizeof(float) * (size_t)out.leading;
        size_t width = sizeof(float) * (size_t)rows;
        uint32_t kind = random_below(&seed, 20);
        if (kind == 0) {
            CHECK(cublasSscal(rig->handle, rows, &beta, out.first, 1));
        } else if (kind < 3) {
            CHECK(
                cudaMemset2DAsync(out.first, out_pitch, 0x3e, width, (size_t)columns, rig->stream));
        } else if (kind < 6) {
            CHECK(cudaMemcpy2DAsync(out.first, out_pitch, in.first,
                                    sizeof(float) * (size_t)in.leading, width, (size_t)columns,
                                    cudaMemcpyDeviceToDevice, rig->stream));
        } else {
            CHECK(cublasSgemmStridedBatched(rig->handle, CUBLAS_OP_N, operation, rows, columns,
                                            depth, &alpha, weight(rig, call % WEIGHT_COUNT), 8, 64,
                                            in.first, in.leading, in.stride, &beta, out.first,
                                            out.leading, out.stride, batch));
        }
    }
}
