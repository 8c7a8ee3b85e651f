/* A program for `sidestream diff` to examine. Its workers replay a graph, print nothing of the
 * results, and are killed. Words on the command line change it:
 *   wrong    one worker's GEMM goes wrong in one replay of the shimmed run
 *   short    the shimmed run leaves out the last step
 *   eager    there is no graph
 *   ranks    each worker has a RANK
 *   alike    the workers do the same work
 *   swapped  they trade their work in the shimmed run, as ranks
 *   random   the inputs differ in every run
 *   padding  the bytes between the results' columns and matrices differ in every run
 *   reset    each worker first uses a context and resets it
 *   hidden   there is also a GEMM whose addresses are in device memory */
#include "tests/scenarios/kit.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WORKERS = 2,
    STEPS = 5,
    WRONG_WORKER = 1,
    WRONG_STEP = 2,
    NARROW_M = M - 3, /* so that its columns have padding, and end in part of a word */
    BATCH = 2,
};

static char **words;

static bool has(const char *word) {
    char **at = words;
    while (*at != NULL && strcmp(*at, word) != 0) {
        at++;
    }
    return *at != NULL;
}

static bool is_shimmed(void) {
    const char *role = getenv("SIDESTREAM_DIFF_ROLE");
    return role != NULL && strcmp(role, "shimmed") == 0;
}

static void project_narrowly(const struct rig *rig) {
    const float alpha = 1;
    const float beta = 0;
    CHECK(cublasSgemmStridedBatched(rig->handle, CUBLAS_OP_T, CUBLAS_OP_N, NARROW_M, N, K, &alpha,
                                    weight(rig, 4), K, WEIGHT_FLOATS, rig->input, K, 0, &beta,
                                    result(rig, 4) + 1, M, 2LL * RESULT_FLOATS, BATCH));
}

/* The last GEMM reads the third's result, and so goes wrong with it. */
static void step(const struct rig *rig) {
    project(rig, 0, 0, 0);
    project(rig, 1, 1, 0);
    project_narrowly(rig);
    const float alpha = 1;
    const float beta = 0;
    CHECK(cublasSgemm(rig->handle, CUBLAS_OP_N, CUBLAS_OP_N, M, N, NARROW_M, &alpha, weight(rig, 2),
                      M, result(rig, 6) + 1, M, &beta, result(rig, 2), M));
}

static void project_through_pointers(const struct rig *rig) {
    const float alpha = 1;
    const float beta = 0;
    float *on_host[] = {weight(rig, 9), rig->input, result(rig, 9)};
    float **pointers = NULL;
    CHECK(cudaMalloc((void **)&pointers, sizeof on_host));
    CHECK(cudaMemcpyAsync(pointers, on_host, sizeof on_host, cudaMemcpyHostToDevice, rig->stream));
    CHECK(cublasSgemmBatched(rig->handle, CUBLAS_OP_T, CUBLAS_OP_N, M, N, K, &alpha,
                             (const float *const *)pointers, K, (const float *const *)pointers + 1,
                             K, &beta, pointers + 2, M, 1));
}

static void work(uint64_t worker) {
    if (has("reset")) {
        struct rig old = rig_on(new_stream(cudaStreamNonBlocking));
        step(&old);
        CHECK(cudaDeviceSynchronize());
        CHECK(cudaDeviceReset());
    }
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    uint64_t task = has("alike") ? 0 : has("swapped") && is_shimmed() ? 1 - worker : worker;
    uint64_t seed = has("random") ? (uint64_t)getpid() : task;
    fill_floats(rig.results, (size_t)RESULT_COUNT * RESULT_FLOATS, has("padding") ? getpid() : 3);
    cudaGraphExec_t exec = has("eager") ? NULL : instantiate(capture(&rig, step));
    uint64_t steps = has("short") && is_shimmed() ? STEPS - 1 : STEPS;
    for (uint64_t i = 0; i < steps; i++) {
        bool is_wrong = has("wrong") && is_shimmed() && worker == WRONG_WORKER && i == WRONG_STEP;
        /* It reaches the last row of the batch's last matrix alone. */
        fill_floats(weight(&rig, 5) + (size_t)(NARROW_M - 1) * K, 1, is_wrong ? 5 : 4);
        fill_floats(rig.input, (size_t)K * N, (seed + 1) * STEPS + i);
        if (exec != NULL) {
            CHECK(cudaGraphLaunch(exec, rig.stream));
        } else {
            step(&rig);
        }
        CHECK(cudaStreamSynchronize(rig.stream));
    }
    if (has("hidden")) {
        project_through_pointers(&rig);
        CHECK(cudaStreamSynchronize(rig.stream));
    }
}

int main(int argc, char **argv) {
    words = argv + (argc > 0);
    for (uint64_t worker = 0; worker < WORKERS; worker++) {
        if (has("ranks") || has("swapped")) {
            setenv("RANK", worker == 0 ? "0" : "1", 1);
        }
        if (fork() == 0) {
            work(worker);
            raise(SIGKILL);
        }
    }
    for (int status = 0; wait(&status) > 0;) {
        printf("a worker %s\n", WIFSIGNALED(status) ? "was killed" : "failed");
    }
    return 0;
}
