/* Loops over experts that all use the same temporaries, as under a caching allocator. */
#include "tests/scenarios/scenarios.h"

enum {
    EXPERTS = 8,
    FIRST_TEMPORARY = 16, /* among the results */
    MIB_OF_FLOATS = (1 << 20) / sizeof(float),
    TEMPORARY_BYTES = 3 * RESULT_BYTES,
};

static float *temporaries;

/* Each has three values: from a GEMM, from a memset and then an update, and from a copy. */
static void experts(const struct rig *rig) {
    float *up = temporaries, *down = up + RESULT_FLOATS, *copy = down + RESULT_FLOATS;
    struct rig into_temporaries = *rig;
    into_temporaries.results = up;
    const float half = 0.5F;
    for (size_t expert = 0; expert < EXPERTS; expert++) {
        project(&into_temporaries, expert, 0, 0);
        CHECK(cudaMemsetAsync(down, 0x3F, RESULT_BYTES, rig->stream));
        CHECK(cublasSgemm(rig->handle, CUBLAS_OP_N, CUBLAS_OP_N, M, N, M, &half,
                          weight(rig, EXPERTS + expert), M, up, M, &half, down, M));
        CHECK(cudaMemcpyAsync(copy, down, RESULT_BYTES, cudaMemcpyDeviceToDevice, rig->stream));
        mix(rig, expert, copy, result(rig, expert));
    }
}

void reused_buffers(const struct rig *rig) {
    temporaries = result(rig, FIRST_TEMPORARY);
    experts(rig);
}

static cudaGraphExec_t experts_at(const struct rig *rig, float *place) {
    temporaries = place;
    return instantiate(capture(rig, experts));
}

void reused_buffers_default_pool(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    CHECK(cublasSetStream(rig.handle, rig.stream));
    replay("default pool", capture(&rig, reused_buffers), &rig);
}

/* Three graphs replay at once from one allocation: side by side in it, and far apart. */
void reused_buffers_at_once(void) {
    static const size_t places[] = {0, TEMPORARY_BYTES / sizeof(float), MIB_OF_FLOATS};
    float *heap = new_floats((size_t)2 * MIB_OF_FLOATS, 4);
    struct rig rigs[3];
    cudaGraphExec_t execs[3];
    for (size_t i = 0; i < 3; i++) {
        rigs[i] = rig_on(new_stream(cudaStreamNonBlocking));
        fill_floats(rigs[i].input, (size_t)K * N, 5 + i);
        execs[i] = experts_at(&rigs[i], heap + places[i]);
    }
    for (size_t i = 0; i < 6; i++) {
        CHECK(cudaGraphLaunch(execs[i % 3], rigs[i % 3].stream));
    }
    for (size_t i = 0; i < 3; i++) {
        print_results("at once", &rigs[i]);
        print_device("temporaries", heap + places[i], TEMPORARY_BYTES, rigs[i].stream);
    }
}

/* Prints where each copy and memset writes. Returns the first copy. */
static cudaGraphNode_t print_targets(cudaGraph_t graph) {
    cudaGraphNode_t nodes[MOST_NODES];
    cudaGraphNode_t first = NULL;
    size_t count = MOST_NODES;
    CHECK(cudaGraphGetNodes(graph, nodes, &count));
    for (size_t i = 0; i < count; i++) {
        enum cudaGraphNodeType type = cudaGraphNodeTypeEmpty;
        struct cudaMemcpy3DParms copy;
        struct cudaMemsetParams fill;
        CHECK(cudaGraphNodeGetType(nodes[i], &type));
        if (type == cudaGraphNodeTypeMemcpy) {
            CHECK(cudaGraphMemcpyNodeGetParams(nodes[i], &copy));
            printf("copy %d\n", copy.dstPtr.ptr == temporaries + (size_t)2 * RESULT_FLOATS);
            first = first != NULL ? first : nodes[i];
        } else if (type == cudaGraphNodeTypeMemset) {
            CHECK(cudaGraphMemsetNodeGetParams(nodes[i], &fill));
            printf("memset %d\n", fill.dst == temporaries + RESULT_FLOATS);
        }
    }
    return first;
}

/* The program reads its graph, updates it to other temporaries, and edits a reader of them. */
void reused_buffers_edited(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    cudaGraphExecUpdateResultInfo outcome;
    cudaGraph_t graph = capture(&rig, reused_buffers);
    cudaGraphExec_t exec = instantiate(graph);
    CHECK(cudaGraphLaunch(exec, rig.stream));
    cudaGraphNode_t copy = print_targets(graph);
    temporaries += RESULT_FLOATS;
    CHECK(cudaGraphExecUpdate(exec, capture(&rig, experts), &outcome));
    CHECK(cudaGraphLaunch(exec, rig.stream));
    print_results("updated", &rig);
    CHECK(cudaGraphExecMemcpyNodeSetParams1D(exec, copy, result(&rig, RESULT_COUNT - 1),
                                             temporaries, RESULT_BYTES, cudaMemcpyDeviceToDevice));
    CHECK(cudaGraphLaunch(exec, rig.stream));
    print_results("edited", &rig);
}

/* The seed counts its launches. */
void reused_buffers_for_long(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    cudaGraphExec_t exec = instantiate(capture(&rig, reused_buffers));
    for (uint64_t step = 0; step < program_seed; step++) {
        CHECK(cudaGraphLaunch(exec, rig.stream));
        CHECK(cudaStreamSynchronize(rig.stream));
    }
    print_results("for long", &rig);
}

/* The seed counts the graphs, which all stay. */
void reused_buffers_in_many_graphs(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    for (uint64_t i = 0; i < program_seed; i++) {
        replay("one of many", capture(&rig, reused_buffers), &rig);
    }
}

static void large_experts(const struct rig *rig) {
    for (size_t expert = 0; expert < EXPERTS; expert++) {
        CHECK(cudaMemsetAsync(temporaries, 0x30 + (int)expert, 1 << 20, rig->stream));
        mix(rig, expert, temporaries + MIB_OF_FLOATS - RESULT_FLOATS, result(rig, expert));
    }
}

void reused_buffers_large(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    temporaries = new_floats(MIB_OF_FLOATS, 4);
    replay("large", capture(&rig, large_experts), &rig);
}

static void chained_experts(const struct rig *rig) {
    for (size_t expert = 0; expert < EXPERTS; expert++) {
        mix(rig, expert, rig->input, temporaries);
        mix(rig, expert, temporaries, result(rig, expert));
    }
}

/* A launch with temporaries that are managed, pinned, exported, its own, and exported since. */
void reused_buffers_watched(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    float *places[] = {NULL, NULL, new_floats(1024, 4), new_floats(1024, 5)};
    cudaIpcMemHandle_t handle;
    cudaGraphExec_t exec = NULL;
    CHECK(cudaMallocManaged((void **)&places[0], 4096, cudaMemAttachGlobal));
    CHECK(cudaMallocHost((void **)&places[1], 4096));
    CHECK(cudaIpcGetMemHandle(&handle, places[2]));
    for (size_t i = 0; i < 4; i++) {
        temporaries = places[i];
        exec = instantiate(capture(&rig, chained_experts));
        CHECK(cudaGraphLaunch(exec, rig.stream));
    }
    CHECK(cudaIpcGetMemHandle(&handle, temporaries));
    CHECK(cudaGraphLaunch(exec, rig.stream));
    print_results("watched", &rig);
}

static struct rig side;
static cudaEvent_t handover;

static void experts_beside_a_branch(const struct rig *rig) {
    CHECK(cudaEventRecord(handover, rig->stream));
    CHECK(cudaStreamWaitEvent(side.stream, handover, 0));
    if (program_seed == 1) {
        project(&side, 0, 0, 0);
    } else {
        gap(&side);
    }
    reused_buffers(rig);
    CHECK(cudaEventRecord(handover, side.stream));
    CHECK(cudaStreamWaitEvent(rig->stream, handover, 0));
}

/* With seed 1 the other branch has a footprint. */
void reused_buffers_beside_a_branch(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    side = rig_on(new_stream(cudaStreamNonBlocking));
    CHECK(cudaEventCreateWithFlags(&handover, cudaEventDisableTiming));
    replay("beside a branch", capture(&rig, experts_beside_a_branch), &rig);
}

/* It prints nothing of them. The seed reaches only the fourth expert's first result. */
void reused_buffers_on_seeded_data(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    fill_floats(weight(&rig, 3), WEIGHT_FLOATS, program_seed);
    CHECK(cudaGraphLaunch(instantiate(capture(&rig, reused_buffers)), rig.stream));
    CHECK(cudaStreamSynchronize(rig.stream));
}
