/* An ordinary cuBLAS program: runs each model eagerly and as a graph, and prints the results. */
#include <inttypes.h>
#include <math.h>

#include "examples/decoder/check.h"
#include "examples/decoder/options.h"

enum {
    WEIGHT_SEED = 1,
    STEPS_BEFORE_TIMING = 100, /* enough for whatever tunes itself to have settled */
};

struct session {
    const struct options *options;
    const struct blas *blas;
    const struct model *model;
    void *state;
    struct arena arena;
    struct matrix input;
    cudaGraphExec_t graph; /* NULL while running eagerly */
};

static void step(const struct session *session) {
    if (session->graph) {
        CHECK(cudaGraphLaunch(session->graph, session->blas->stream));
    } else {
        session->model->step(session->state, session->blas, session->input);
    }
}

static void capture(struct session *session) {
    cudaGraph_t graph = NULL;
    CHECK(cudaStreamBeginCapture(session->blas->stream, cudaStreamCaptureModeGlobal));
    step(session);
    CHECK(cudaStreamEndCapture(session->blas->stream, &graph));
    CHECK(cudaGraphInstantiate(&session->graph, graph, 0));
    CHECK(cudaGraphDestroy(graph));
}

static double microseconds_per_step(const struct session *session) {
    cudaEvent_t start = NULL;
    cudaEvent_t end = NULL;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    for (int i = 0; i < STEPS_BEFORE_TIMING && i < session->options->timed_steps; i++) {
        step(session);
    }
    CHECK(cudaStreamSynchronize(session->blas->stream));
    step(session);
    CHECK(cudaEventRecord(start, session->blas->stream));
    for (int i = 0; i < session->options->timed_steps; i++) {
        step(session);
    }
    CHECK(cudaEventRecord(end, session->blas->stream));
    CHECK(cudaEventSynchronize(end));
    float milliseconds = 0;
    CHECK(cudaEventElapsedTime(&milliseconds, start, end));
    CHECK(cudaEventDestroy(start));
    CHECK(cudaEventDestroy(end));
    return 1000.0 * milliseconds / session->options->timed_steps;
}

static void run_and_report(struct session *session) {
    const char *name = session->model->name;
    const char *mode = session->graph ? "graph" : "eager";
    const char *gemm = session->options->gemm_name;
    /* With a new input for each step, a value left over from the step before changes the hash. */
    struct digest digest = DIGEST_EMPTY;
    session->arena.random_state = (uint64_t)session->options->input_seed;
    for (int i = 0; i < session->options->steps; i++) {
        matrix_randomize(&session->arena, session->input, 1);
        step(session);
        session->model->digest(session->state, &digest, session->blas->stream);
    }
    double rms = sqrt(digest.sum_of_squares / (double)digest.count);
    printf("%-7s %s %s  hash %016" PRIx64 "  rms %.6f\n", name, mode, gemm, digest.hash, rms);
    if (!isnormal(rms)) {
        fputs("decoder: the results are all zero, or not all finite\n", stderr);
        exit(EXIT_FAILURE);
    }
    if (session->options->timed_steps > 0) {
        fprintf(stderr, "time_us %s %s %s %.3f\n", name, mode, gemm,
                microseconds_per_step(session));
    }
}

static void run_model(const struct model *model, const struct blas *blas,
                      const struct options *options) {
    struct session session = {
        .options = options,
        .blas = blas,
        .model = model,
        .arena = {.stream = blas->stream, .type = blas->type, .random_state = WEIGHT_SEED},
    };
    session.state = model->create(blas, &session.arena, &options->size);
    session.input =
        matrix_new_random(&session.arena, options->size.hidden, options->size.tokens, 1);

    /* As frameworks do, warm up first, so that cuBLAS loads nothing during a capture. */
    step(&session);
    CHECK(cudaDeviceSynchronize());

    if (options->eager) {
        run_and_report(&session);
    }
    if (options->graph) {
        capture(&session);
        run_and_report(&session);
        CHECK(cudaGraphExecDestroy(session.graph));
    }
    arena_free(&session.arena);
    free(session.state);
}

static void describe_device(const struct blas *blas, int devices) {
    struct cudaDeviceProp device;
    int driver = 0;
    int runtime = 0;
    int cublas = 0;
    CHECK(cudaGetDeviceProperties(&device, 0));
    CHECK(cudaDriverGetVersion(&driver));
    CHECK(cudaRuntimeGetVersion(&runtime));
    CHECK(cublasGetVersion(blas->handle, &cublas));
    printf("gpu: %s\ncompute_capability: %d.%d\nl2_bytes: %d\n", device.name, device.major,
           device.minor, device.l2CacheSize);
    printf("memory_bytes: %zu\ndevices: %d\n", device.totalGlobalMem, devices);
    printf("driver_api: %d\nruntime: %d\ncublas: %d\n", driver, runtime, cublas);
}

int main(int argc, char **argv) {
    struct options options = options_parse(argc, argv);
    int devices = 0;
    cudaError_t status = cudaGetDeviceCount(&devices);
    if (status != cudaSuccess) {
        fprintf(stderr, "decoder: no usable GPU: %s\n", cudaGetErrorString(status));
        return EXIT_FAILURE;
    }
    struct blas blas = blas_open(options.gemm, options.size.workspace_bytes);
    if (options.describe_device) {
        describe_device(&blas, devices);
    } else {
        if (options.layers) {
            run_model(&layers_model, &blas, &options);
        }
        if (options.experts) {
            run_model(&experts_model, &blas, &options);
        }
    }
    blas_close(&blas);
    return EXIT_SUCCESS;
}
