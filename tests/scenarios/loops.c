/* Eager programs that repeat for long enough to be learned. Where the seed is not said to be the
 * number of steps, there are STEPS. */
#include "tests/random.h"
#include "tests/scenarios/mappings.h"
#include "tests/scenarios/scenarios.h"

#include <stdlib.h>

enum {
    STEPS = 12,
    MANAGED_WEIGHTS = 6,
};

static void shrink_twice(const struct rig *rig) {
    const float shrink = 0.25F;
    for (size_t i = 0; i < 2; i++) {
        CHECK(cublasSscal(rig->handle, 4 * RESULT_FLOATS, &shrink, rig->results, 1));
    }
}

/* q, k and v, then a lone GEMM, then a chain of two. */
static void layer(const struct rig *rig) {
    shrink_twice(rig);
    for (size_t i = 0; i < 3; i++) {
        mix(rig, i, rig->input, result(rig, i));
    }
    shrink_twice(rig);
    mix(rig, 3, result(rig, 0), result(rig, 3));
    shrink_twice(rig);
    mix(rig, 4, result(rig, 3), result(rig, 4));
    mix(rig, 5, result(rig, 4), result(rig, 5));
}

static void decode(const struct rig *rig, uint64_t steps) {
    for (uint64_t step = 0; step < steps; step++) {
        layer(rig);
        CHECK(cudaStreamSynchronize(rig->stream));
    }
}

void eager_loop(void) {
    struct rig rig = rig_on(NULL);
    decode(&rig, STEPS);
    print_results("loop", &rig);
}

/* The seed is the number of steps. */
void eager_decode(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    decode(&rig, program_seed);
    print_results("decode", &rig);
}

/* Each of as many requests as the seed says has a prompt, and breaks off in a step. */
void eager_requests(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    for (uint64_t request = 0; request < program_seed; request++) {
        project(&rig, 8 + request % 32, 8, 0);
        decode(&rig, 40);
        mix(&rig, 0, rig.input, result(&rig, 0));
    }
    print_results("requests", &rig);
}

/* What was a run of independent GEMMs becomes a chain over the same weights. */
void eager_loop_changes(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    for (uint64_t step = 0; step < (uint64_t)3 * STEPS; step++) {
        shrink_twice(&rig);
        for (size_t i = 1; i < 4; i++) {
            mix(&rig, i, step < (uint64_t)2 * STEPS ? rig.input : result(&rig, i - 1),
                result(&rig, i));
        }
    }
    print_results("changed", &rig);
}

/* The last prefetch is for a step that never comes, and its weights go while it is queued. */
static void end_after_one_weight(const struct rig *rig, const struct rig *other) {
    for (uint64_t step = 0; step <= STEPS; step++) {
        shrink_twice(rig);
        mix(rig, 0, rig->input, result(rig, 0));
        if (step == STEPS) {
            break;
        }
        shrink_twice(rig);
        mix(other, 0, rig->input, result(rig, 1));
        CHECK(cudaStreamSynchronize(rig->stream));
    }
}

void eager_loop_unmapped(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    struct rig other = rig;
    other.weights = map(new_allocation());
    fill_floats(other.weights, WEIGHT_FLOATS, 7);
    end_after_one_weight(&rig, &other);
    unmap(other.weights);
    shrink_twice(&rig);
    mix(&rig, 0, rig.input, result(&rig, 0));
    print_results("unmapped", &rig);
}

void eager_loop_pooled(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    struct rig other = rig;
    const size_t bytes = sizeof(float) * WEIGHT_FLOATS;
    CHECK(cudaMallocAsync((void **)&other.weights, bytes, rig.stream));
    CHECK(cudaMemcpyAsync(other.weights, weight(&rig, 7), bytes, cudaMemcpyDeviceToDevice,
                          rig.stream));
    end_after_one_weight(&rig, &other);
    CHECK(cudaFreeAsync(other.weights, rig.stream));
    print_results("pooled", &rig);
}

static void *decode_in_thread(void *rig) {
    decode(rig, STEPS);
    return NULL;
}

/* The reset comes in the middle of a trial, and of loops whose threads have ended. */
void eager_loop_reset(void) {
    for (uint32_t life = 0; life < 2; life++) {
        struct rig rigs[] = {rig_on(NULL), rig_on(new_stream(cudaStreamNonBlocking))};
        decode(&rigs[0], (uint64_t)3 * STEPS);
        in_threads(decode_in_thread, &rigs[1], 1, sizeof *rigs);
        print_results("before a reset", &rigs[0]);
        CHECK(cudaDeviceReset());
    }
    /* Enough new loops to push the old ones out. */
    struct rig rig = rig_on(NULL);
    for (size_t call = 0; call < (size_t)8 * 64; call++) {
        mix(&rig, call / 64, rig.input, result(&rig, 0));
    }
    print_results("after the resets", &rig);
}

/* One allocation for each weight, filled by the host. */
void managed_loop(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    struct rig layers[MANAGED_WEIGHTS];
    for (size_t i = 0; i < MANAGED_WEIGHTS; i++) {
        layers[i] = rig;
        CHECK(cudaMallocManaged((void **)&layers[i].weights, sizeof(float) * WEIGHT_FLOATS,
                                cudaMemAttachGlobal));
        for (size_t j = 0; j < WEIGHT_FLOATS; j++) {
            layers[i].weights[j] = (float)((i + j) % 7) / 8;
        }
    }
    for (uint64_t step = 0; step < 5; step++) {
        for (size_t i = 0; i < MANAGED_WEIGHTS; i++) {
            project(&layers[i], 0, 0, 0.5F);
            shrink_twice(&rig);
        }
    }
    CHECK(cudaFree(layers[0].weights));
    print_results("managed", &rig);
}

/* The host never waits, and so is far ahead when the trial begins. The seed is the number of steps.
 */
void eager_experts(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    for (uint64_t step = 0; step < program_seed; step++) {
        shrink_twice(&rig);
        for (size_t i = 0; i < 16; i++) {
            mix(&rig, i, rig.input, result(&rig, i));
        }
        /* No barrier, as a library's private call would be none. */
        CHECK(DRIVER(cuDriverGetVersion)(&(int){0}));
    }
    print_results("experts", &rig);
}

/* A step's experts keep the GPU far behind the host. Each of two other streams then gets a small
 * job, whose wait goes to standard error. The seed is the number of streams that the program makes.
 */
void experts_beside_other_streams(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    cudaStream_t others[2] = {new_stream(cudaStreamNonBlocking), new_stream(cudaStreamNonBlocking)};
    for (uint64_t made = 3; made < program_seed; made++) {
        new_stream(cudaStreamNonBlocking);
    }
    cudaEvent_t start = NULL;
    cudaEvent_t stop = NULL;
    CHECK(cudaEventCreate(&start) || cudaEventCreate(&stop));
    float longest = 0;
    for (uint32_t step = 0; step < 110; step++) {
        shrink_twice(&rig);
        for (size_t i = 0; i < 16; i++) {
            mix(&rig, i, rig.input, result(&rig, i));
        }
        float milliseconds = 0;
        CHECK(cudaEventRecord(start, others[step % 2]));
        CHECK(cudaMemsetAsync(result(&rig, 32), 0, RESULT_BYTES, others[step % 2]));
        CHECK(cudaEventRecord(stop, others[step % 2]));
        CHECK(cudaDeviceSynchronize());
        CHECK(cudaEventElapsedTime(&milliseconds, start, stop));
        longest = step >= 100 && milliseconds > longest ? milliseconds : longest;
    }
    fprintf(stderr, "%.0f\n", 1000 * longest);
    print_results("experts", &rig);
}

/* As FastMoE runs them: each step routes its tokens anew, and an expert with none has no GEMM. The
 * variable FEWEST is the least that a step has of the others. The seed counts the steps. */
void ragged_experts(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    const float one = 1, zero = 0;
    const char *fewest = getenv("FEWEST");
    uint64_t seed = 7;
    for (uint64_t step = 0; step < program_seed; step++) {
        uint32_t least = fewest != NULL ? (uint32_t)strtoul(fewest, NULL, 10) : WEIGHT_COUNT;
        uint32_t experts = least + random_below(&seed, WEIGHT_COUNT - least + 1);
        CHECK(cublasSscal(rig.handle, RESULT_FLOATS, &one, rig.input, 1));
        for (size_t expert = 0; expert < experts; expert++) {
            int tokens = (int)random_below(&seed, 2 * N);
            if (tokens != 0) {
                CHECK(cublasSgemm(rig.handle, CUBLAS_OP_N, CUBLAS_OP_N, 2 * M, tokens, M, &one,
                                  weight(&rig, expert), 2 * M, rig.input, M, &zero,
                                  rig.weights + (expert + 1) * WEIGHT_FLOATS - WEIGHT_FLOATS / 2,
                                  2 * M));
            }
        }
    }
    print_device("ragged", rig.weights, sizeof(float) * WEIGHT_COUNT * WEIGHT_FLOATS, rig.stream);
}
