/* A program built for per-thread default streams: it links the _ptsz and _ptds symbols. */
#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include "tests/scenarios/scenarios.h"

#include <inttypes.h>

static void copy_and_project(const struct rig *rig) {
    project_many(rig, 3);
    CHECK(cudaMemcpyAsync(result(rig, 4), result(rig, 1), sizeof(float) * RESULT_FLOATS,
                          cudaMemcpyDeviceToDevice, NULL));
    project(rig, 4, 4, 1);
}

void per_thread_symbols(void) {
    struct rig rig = rig_on(cudaStreamPerThread);
    cudaGraph_t graph = NULL;
    CHECK(cudaStreamBeginCapture(NULL, cudaStreamCaptureModeGlobal));
    copy_and_project(&rig);
    CHECK(cudaStreamEndCapture(NULL, &graph));
    cudaGraphExec_t exec = instantiate(graph);

    copy_and_project(&rig);
    CHECK(cudaGraphLaunch(exec, NULL));
    copy_and_project(&rig);
    float host[8 * RESULT_FLOATS];
    CHECK(cudaMemcpy(host, rig.results, sizeof host, cudaMemcpyDeviceToHost));
    printf("per-thread %016" PRIx64 "\n", hash_bytes(host, sizeof host));
}
