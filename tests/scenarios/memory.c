/* Programs that free, unmap and alias memory under work that is still queued. */
#include "tests/scenarios/mappings.h"
#include "tests/scenarios/scenarios.h"

#include <unistd.h>

static const size_t input_bytes = sizeof(float) * K * N;

void frees(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    struct rig temporary = rig;
    for (uint32_t round = 0; round < 3; round++) {
        CHECK(cudaMallocAsync((void **)&temporary.input, input_bytes, rig.stream));
        CHECK(cudaMemcpyAsync(temporary.input, weight(&rig, round), input_bytes,
                              cudaMemcpyDeviceToDevice, rig.stream));
        project_many(&temporary, 4);
        CHECK(cudaFreeAsync(temporary.input, rig.stream));
    }
    project_many(&rig, 4);
    CHECK(cudaFree(rig.weights));
    print_results("frees", &rig);
}

static float *second_view;

static void write_one_view_and_read_the_other(const struct rig *rig) {
    project(rig, 0, 0, 0);
    project(rig, 1, 1, 0);
    mix(rig, 2, second_view + RESULT_FLOATS, result(rig, 2));
}

static struct rig rig_with_mapped_results(CUmemGenericAllocationHandle *allocation) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    *allocation = new_allocation();
    rig.results = map(*allocation);
    fill_floats(rig.results, (size_t)RESULT_COUNT * RESULT_FLOATS, 4);
    return rig;
}

void aliases(void) {
    CUmemGenericAllocationHandle allocation = 0;
    struct rig rig = rig_with_mapped_results(&allocation);
    second_view = map(allocation);
    write_one_view_and_read_the_other(&rig);
    print_results("aliases", &rig);
}

/* The two views are separate memory at capture, and the same by the second launch. */
void graph_alias_later(void) {
    CUmemGenericAllocationHandle allocation = 0;
    struct rig rig = rig_with_mapped_results(&allocation);
    second_view = map(new_allocation());
    fill_floats(second_view, (size_t)2 * RESULT_FLOATS, 5);
    cudaGraphExec_t exec = instantiate(capture(&rig, write_one_view_and_read_the_other));
    CHECK(cudaGraphLaunch(exec, rig.stream));
    print_results("apart", &rig);
    unmap(second_view);
    map_at(second_view, allocation);
    CHECK(cudaGraphLaunch(exec, rig.stream));
    print_results("aliased", &rig);
}

static struct rig rig_with_mapped_weights(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    rig.weights = map(new_allocation());
    fill_floats(rig.weights, (size_t)8 * WEIGHT_FLOATS, 6);
    return rig;
}

/* As vLLM's sleep mode does. */
void graph_sleep_and_wake(void) {
    struct rig rig = rig_with_mapped_weights();
    cudaGraphExec_t exec = instantiate(capture(&rig, layers));
    CHECK(cudaGraphLaunch(exec, rig.stream));
    print_results("before", &rig);
    unmap(rig.weights);
    map_at(rig.weights, new_allocation());
    fill_floats(rig.weights, (size_t)8 * WEIGHT_FLOATS, 7);
    CHECK(cudaGraphLaunch(exec, rig.stream));
    print_results("after", &rig);
}

static cudaEvent_t weights_unused;

static void layers_then_signal(const struct rig *rig) {
    layers(rig);
    CHECK(cudaEventRecordWithFlags(weights_unused, rig->stream, cudaEventRecordExternal));
    gap(rig);
}

/* The graph says midway that it is done with the weights. A prefetch of them may not be. */
void graph_free_midway(void) {
    struct rig rig = rig_with_mapped_weights();
    CHECK(cudaEventCreate(&weights_unused));
    cudaGraphExec_t exec = instantiate(capture(&rig, layers_then_signal));
    CHECK(cudaGraphLaunch(exec, rig.stream));
    CHECK(cudaGraphExecDestroy(exec));
    CHECK(cudaEventSynchronize(weights_unused));
    unmap(rig.weights);
    print_results("midway", &rig);
}

/* The launch is of a twin that an update has since replaced. */
void graph_free_after_update(void) {
    struct rig rig = rig_with_mapped_weights();
    float *old_weights = rig.weights;
    CHECK(cudaEventCreate(&weights_unused));
    cudaGraphExec_t exec = instantiate(capture(&rig, layers_then_signal));
    rig.weights = new_floats((size_t)8 * WEIGHT_FLOATS, 7);
    cudaGraph_t with_new_weights = capture(&rig, layers_then_signal);
    cudaGraphExecUpdateResultInfo outcome;
    CHECK(cudaGraphLaunch(exec, rig.stream));
    CHECK(cudaGraphExecUpdate(exec, with_new_weights, &outcome));
    CHECK(cudaEventSynchronize(weights_unused));
    unmap(old_weights);
    print_results("after update", &rig);
}

static CUdeviceptr peers_flag;

static void signal_then_wait_for_peer(const struct rig *rig) {
    layers_then_signal(rig);
    CHECK(DRIVER(cuStreamWaitValue32)(rig->stream, peers_flag, 1, CU_STREAM_WAIT_VALUE_EQ));
}

static void layers_then_answer(const struct rig *rig) {
    layers(rig);
    CHECK(DRIVER(cuStreamWriteValue32)(rig->stream, peers_flag, 1, 0));
}

struct peer {
    struct rig rig;
    cudaGraphExec_t exec;
};

static void *unmap_or_launch(void *argument) {
    const struct peer *peer = argument;
    CHECK(cudaSetDevice(0));
    if (peer->exec == NULL) {
        unmap(peer->rig.weights);
    } else {
        usleep(200000); /* so that the other thread is most likely first */
        CHECK(cudaGraphLaunch(peer->exec, peer->rig.stream));
    }
    return NULL;
}

/* One thread unmaps under a graph that cannot end before another thread has launched its own. */
void unmap_beside_collective(void) {
    struct peer peers[] = {{rig_with_mapped_weights(), NULL},
                           {rig_on(new_stream(cudaStreamNonBlocking)), NULL}};
    peers_flag = (CUdeviceptr)new_floats(1, 0);
    CHECK(cudaEventCreate(&weights_unused));
    peers[1].exec = instantiate(capture(&peers[1].rig, layers_then_answer));
    CHECK(cudaGraphLaunch(instantiate(capture(&peers[0].rig, signal_then_wait_for_peer)),
                          peers[0].rig.stream));
    CHECK(cudaEventSynchronize(weights_unused));
    in_threads(unmap_or_launch, peers, 2, sizeof *peers);
    print_results("unmapper", &peers[0].rig);
    print_results("peer", &peers[1].rig);
}

/* Managed memory may be on the host, where an L2 prefetch would fault it over page by page. */
void managed_weights(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    const size_t count = (size_t)8 * WEIGHT_FLOATS;
    CHECK(cudaMallocManaged((void **)&rig.weights, count * sizeof(float), cudaMemAttachGlobal));
    fill_floats(rig.weights, count, 8);
    replay("managed", capture(&rig, layers), &rig);
}

/* Graphs and weights go with work still queued, and their successors may get their addresses. */
void address_reuse(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    for (uint64_t life = 0; life < 3; life++) {
        cudaGraphExec_t exec = instantiate(capture(&rig, layers));
        CHECK(cudaGraphLaunch(exec, rig.stream));
        project_many(&rig, 3);
        CHECK(cudaFree(rig.weights));
        CHECK(cudaGraphExecDestroy(exec));
        size_t pitch = 0;
        CHECK(cudaMallocPitch((void **)&rig.weights, &pitch, sizeof(float) * WEIGHT_FLOATS,
                              WEIGHT_COUNT));
        fill_floats(rig.weights, (size_t)8 * WEIGHT_FLOATS, life);
    }
    print_results("reused", &rig);
}
