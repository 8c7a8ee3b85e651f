#include "tests/scenarios/kit.h"

#include "tests/random.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

void check_status(int32_t status, const char *call) {
    if (status != 0) {
        fprintf(stderr, "status %" PRId32 " from %s\n", status, call);
        exit(1);
    }
}

void *driver_function(const char *name) {
    void *function = NULL;
    CHECK(cudaGetDriverEntryPointByVersion(name, &function, 12080, cudaEnableDefault, NULL));
    CHECK(function == NULL);
    return function;
}

void fill_floats(float *device, size_t count, uint64_t seed) {
    float *host = malloc(count * sizeof *host);
    if (host == NULL) {
        abort();
    }
    for (size_t i = 0; i < count; i++) {
        host[i] = (float)random_below(&seed, 2000001) / 1e6F - 1;
    }
    CHECK(cudaMemcpy(device, host, count * sizeof *host, cudaMemcpyHostToDevice));
    CHECK(cudaStreamSynchronize(cudaStreamLegacy));
    free(host);
}

float *new_floats(size_t count, uint64_t seed) {
    void *device = NULL;
    CHECK(cudaMalloc(&device, count * sizeof(float)));
    fill_floats(device, count, seed);
    return device;
}

cudaStream_t new_stream(uint32_t flags) {
    cudaStream_t stream = NULL;
    CHECK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

struct rig rig_on(cudaStream_t stream) {
    struct rig rig = {.stream = stream};
    rig.weights = new_floats((size_t)WEIGHT_COUNT * WEIGHT_FLOATS, 1);
    rig.input = new_floats((size_t)K * N, 2);
    rig.results = new_floats((size_t)RESULT_COUNT * RESULT_FLOATS, 3);
    CHECK(cudaMalloc(&rig.workspace, WORKSPACE_BYTES));
    CHECK(cublasCreate(&rig.handle));
    CHECK(cublasSetStream(rig.handle, stream));
    CHECK(cublasSetWorkspace(rig.handle, rig.workspace, WORKSPACE_BYTES));
    return rig;
}

float *weight(const struct rig *rig, size_t index) {
    return rig->weights + index * WEIGHT_FLOATS;
}

float *result(const struct rig *rig, size_t index) {
    return rig->results + index * RESULT_FLOATS;
}

void project(const struct rig *rig, size_t index, size_t out, float beta) {
    const float alpha = 0.0625F;
    CHECK(cublasSgemm(rig->handle, CUBLAS_OP_T, CUBLAS_OP_N, M, N, K, &alpha, weight(rig, index), K,
                      rig->input, K, &beta, result(rig, out), M));
}

void project_many(const struct rig *rig, size_t count) {
    for (size_t i = 0; i < count; i++) {
        project(rig, i, i, 0.5F);
    }
}

void mix(const struct rig *rig, size_t index, const float *in, float *out) {
    const float alpha = 0.5F;
    const float beta = 0;
    CHECK(cublasSgemm(rig->handle, CUBLAS_OP_N, CUBLAS_OP_N, M, N, M, &alpha, weight(rig, index), M,
                      in, M, &beta, out, M));
}

void gap(const struct rig *rig) {
    const float shrink = 0.75F;
    const float feedback = 0.125F;
    CHECK(cublasSscal(rig->handle, K * N, &shrink, rig->input, 1));
    CHECK(cublasSaxpy(rig->handle, K * N, &feedback, rig->results, 1, rig->input, 1));
}

uint64_t hash_bytes(const void *bytes, size_t count) {
    uint64_t hash = UINT64_C(14695981039346656037);
    for (size_t i = 0; i < count; i++) {
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(1099511628211);
    }
    return hash;
}

void print_device(const char *label, const void *device, size_t bytes, cudaStream_t stream) {
    void *host = malloc(bytes);
    if (host == NULL) {
        abort();
    }
    CHECK(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaStreamSynchronize(stream));
    printf("%s %016" PRIx64 "\n", label, hash_bytes(host, bytes));
    free(host);
}

void print_results(const char *label, const struct rig *rig) {
    print_device(label, rig->results, sizeof(float) * RESULT_COUNT * RESULT_FLOATS, rig->stream);
}

cudaGraph_t capture(const struct rig *rig, workload *work) {
    cudaGraph_t graph = NULL;
    CHECK(cudaStreamBeginCapture(rig->stream, cudaStreamCaptureModeGlobal));
    work(rig);
    CHECK(cudaStreamEndCapture(rig->stream, &graph));
    return graph;
}

cudaGraphExec_t instantiate(cudaGraph_t graph) {
    cudaGraphExec_t exec = NULL;
    CHECK(cudaGraphInstantiate(&exec, graph, 0));
    return exec;
}

void replay(const char *label, cudaGraph_t graph, const struct rig *rig) {
    CHECK(cudaGraphLaunch(instantiate(graph), rig->stream));
    print_results(label, rig);
}

struct rig moved_to(struct rig rig, cudaStream_t stream) {
    rig.stream = stream;
    CHECK(cublasSetStream(rig.handle, stream));
    CHECK(cublasSetWorkspace(rig.handle, rig.workspace, WORKSPACE_BYTES));
    return rig;
}

void in_threads(void *(*work)(void *), void *items, size_t count, size_t size) {
    pthread_t threads[MOST_THREADS];
    CHECK(count > MOST_THREADS);
    for (size_t i = 0; i < count; i++) {
        CHECK(pthread_create(&threads[i], NULL, work, (char *)items + i * size));
    }
    for (size_t i = 0; i < count; i++) {
        CHECK(pthread_join(threads[i], NULL));
    }
}

CUfunction empty_kernel(const char *name) {
    char ptx[192];
    CUmodule module = NULL;
    CUfunction kernel = NULL;
    snprintf(ptx, sizeof ptx,
             ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry %.63s() { ret; }\n",
             name);
    CHECK(DRIVER(cuModuleLoadData)(&module, ptx));
    CHECK(DRIVER(cuModuleGetFunction)(&kernel, module, name));
    return kernel;
}

void launch_empty(CUfunction kernel, cudaStream_t stream) {
    CHECK(DRIVER(cuLaunchKernel)(kernel, 1, 1, 1, 32, 1, 1, 0, stream, NULL, NULL));
}
