/* A server's fused layers, for the guard to search on. The kernels between the GEMMs have no
 * bodies, and their names tell the simulator how long they last: so this is for the simulator
 * alone. */
#include "tests/scenarios/scenarios.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    LAYERS = 3,
    ROWS = 4 * M, /* so that a weight is more than any gap can load */
    WEIGHT_STEP = ROWS / M,
};

/* The variable GAPS names the norm, attention, the activation, and a collective if there is one. */
static char names[4][64] = {"rms_norm", "flash_fwd_kernel", "silu_and_mul", ""};
static CUfunction gap_kernels[4];
static uint32_t layer_count = LAYERS;

static struct rig begin(void) {
    const char *chosen = getenv("GAPS");
    CHECK(chosen != NULL &&
          sscanf(chosen, "%63s %63s %63s %63s", names[0], names[1], names[2], names[3]) < 3);
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    for (size_t i = 0; i < 4 && names[i][0] != '\0'; i++) {
        gap_kernels[i] = empty_kernel(names[i]);
    }
    return rig;
}

static void run_kernel(const struct rig *rig, size_t index) {
    if (gap_kernels[index] != NULL) {
        launch_empty(gap_kernels[index], rig->stream);
    }
}

/* With a short k, no sum is split. */
static void linear(const struct rig *rig, size_t index) {
    const float one = 1, zero = 0;
    const int k = getenv("SPLITS") != NULL ? K : K / 8;
    CHECK(cublasSgemm(rig->handle, CUBLAS_OP_T, CUBLAS_OP_N, ROWS * (K / k) / 2, 1, k, &one,
                      weight(rig, index * WEIGHT_STEP), k, rig->input, k, &zero, rig->results,
                      ROWS * (K / k) / 2));
}

static void step(const struct rig *rig) {
    run_kernel(rig, 0); /* as the embedding */
    for (size_t layer = 0; layer < layer_count; layer++) {
        run_kernel(rig, 0);
        linear(rig, 4 * layer);
        run_kernel(rig, 1);
        linear(rig, 4 * layer + 1);
        run_kernel(rig, 3);
        run_kernel(rig, 0);
        linear(rig, 4 * layer + 2);
        run_kernel(rig, 2);
        linear(rig, 4 * layer + 3);
    }
}

/* A variable such as BEFORE_30 holds a shell command to run before that launch. */
static void run_command_before(uint64_t launch) {
    char variable[32];
    snprintf(variable, sizeof variable, "BEFORE_%" PRIu64, launch);
    const char *command = getenv(variable);
    CHECK(command != NULL ? system(command) : 0);
}

/* With TIMED, it prints the virtual time of all its launches. */
static void decode(const struct rig *rig, cudaGraphExec_t exec) {
    cudaEvent_t start = NULL, stop = NULL;
    float milliseconds = 0;
    bool waits = getenv("QUEUED") == NULL;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&stop));
    CHECK(cudaEventRecord(start, rig->stream));
    exec = exec != NULL ? exec : instantiate(capture(rig, step));
    for (uint64_t launch = 0; launch < program_seed; launch++) {
        run_command_before(launch);
        CHECK(cudaGraphLaunch(exec, rig->stream));
        CHECK(waits ? cudaStreamSynchronize(rig->stream) : cudaSuccess);
    }
    CHECK(cudaEventRecord(stop, rig->stream));
    print_results("fused", rig);
    CHECK(cudaEventElapsedTime(&milliseconds, start, stop));
    if (getenv("TIMED") != NULL) {
        fprintf(stderr, "time_us %.1f\n", 1000.0 * milliseconds);
    }
}

/* The seed counts its launches. */
void fused_layers(void) {
    struct rig rig = begin();
    layer_count = getenv("ONE_LAYER") != NULL ? 1 : LAYERS;
    decode(&rig, NULL);
}

/* As a server does, it instantiates both graphs first, and destroys what it captured. */
void fused_layers_of_two_sizes(void) {
    struct rig rig = begin();
    cudaGraphExec_t execs[2];
    for (uint32_t i = 0; i < 2; i++) {
        layer_count = LAYERS - i;
        cudaGraph_t graph = capture(&rig, step);
        execs[i] = instantiate(graph);
        CHECK(cudaGraphDestroy(graph));
    }
    decode(&rig, execs[0]);
    decode(&rig, execs[1]);
}
