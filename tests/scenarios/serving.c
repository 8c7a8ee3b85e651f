/* What inference servers use: batches of copies, conditional nodes, and memory that ranks share. */
#include "tests/scenarios/scenarios.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* One copy reads a pending result, and the other overwrites a pending GEMM's input. */
void batched_copies(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    project_many(&rig, 3);
    mix(&rig, 3, result(&rig, 8), result(&rig, 4));
    void *const to[] = {result(&rig, 5), result(&rig, 8)};
    const void *const from[] = {result(&rig, 2), rig.input};
    const size_t bytes[] = {RESULT_BYTES, RESULT_BYTES};
    struct cudaMemcpyAttributes in_order = {.srcAccessOrder = cudaMemcpySrcAccessOrderStream};
    CHECK(cudaMemcpyBatchAsync(to, from, bytes, 2, &in_order, &(size_t){0}, 1, rig.stream));
    mix(&rig, 4, result(&rig, 5), result(&rig, 6));
    mix(&rig, 5, result(&rig, 8), result(&rig, 7));
    print_results("batched copies", &rig);
}

static void three_projections(const struct rig *rig) {
    project_many(rig, 3);
}

/* As PyTorch captures `torch.cond`: the body on a second stream, while the first capture is open.
 */
static void projections_around_a_condition(const struct rig *rig) {
    enum cudaStreamCaptureStatus status;
    cudaGraph_t graph = NULL;
    const cudaGraphNode_t *tail = NULL;
    size_t count = 0;
    cudaGraphNode_t node = NULL;
    struct cudaGraphNodeParams params = {.type = cudaGraphNodeTypeConditional};
    params.conditional.type = cudaGraphCondTypeIf;
    params.conditional.size = 1;
    three_projections(rig);
    CHECK(cudaStreamGetCaptureInfo(rig->stream, &status, NULL, &graph, &tail, NULL, &count));
    CHECK(cudaGraphConditionalHandleCreate(&params.conditional.handle, graph, 1,
                                           cudaGraphCondAssignDefault));
    CHECK(cudaGraphAddNode(&node, graph, tail, NULL, count, &params));
    CHECK(cudaStreamUpdateCaptureDependencies(rig->stream, &node, NULL, 1,
                                              cudaStreamSetCaptureDependencies));
    struct rig inner = moved_to(*rig, new_stream(cudaStreamNonBlocking));
    CHECK(cudaStreamBeginCaptureToGraph(inner.stream, params.conditional.phGraph_out[0], NULL, NULL,
                                        0, cudaStreamCaptureModeRelaxed));
    three_projections(&inner);
    CHECK(cudaStreamEndCapture(inner.stream, &graph));
    struct rig outer = moved_to(inner, rig->stream);
    three_projections(&outer);
}

void graph_with_condition(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    replay("with a condition", capture(&rig, projections_around_a_condition), &rig);
}

static CUfunction collective;

/* Once a peer can see the results, the copy may be its signal, though a GEMM reads it too. */
static void layer_of_a_rank(const struct rig *rig) {
    three_projections(rig);
    CHECK(cudaMemcpyAsync(result(rig, 4), rig->input, RESULT_BYTES, cudaMemcpyDeviceToDevice,
                          rig->stream));
    project(rig, 3, 4, 1);
    launch_empty(collective, rig->stream);
    three_projections(rig);
}

/* NCCL exports a graph's buffers while it is captured, and vLLM once it is instantiated. */
static void replay_exported(bool is_instantiated_first) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    cudaIpcMemHandle_t handle;
    collective = empty_kernel("cross_device_reduce");
    cudaGraph_t graph = capture(&rig, layer_of_a_rank);
    cudaGraphExec_t exec = is_instantiated_first ? instantiate(graph) : NULL;
    CHECK(cudaIpcGetMemHandle(&handle, rig.results));
    exec = exec != NULL ? exec : instantiate(graph);
    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaGraphLaunch(exec, rig.stream));
    CHECK(cudaGraphLaunch(exec, rig.stream));
    print_results("exported", &rig);
}

void graph_exported_before_instantiating(void) {
    replay_exported(false);
}

void graph_exported_after_instantiating(void) {
    replay_exported(true);
}

static void serve(const char *label, const struct rig *rig) {
    layers(rig);
    replay(label, capture(rig, layers), rig);
    fflush(stdout);
}

/* It closes the weights with no wait but for its own stream. */
static void borrow_weights(int channel) {
    cudaIpcMemHandle_t handle;
    CHECK(read(channel, &handle, sizeof handle) != sizeof handle);
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    CHECK(cudaIpcOpenMemHandle((void **)&rig.weights, handle, cudaIpcMemLazyEnablePeerAccess));
    serve("borrower", &rig);
    CHECK(cudaIpcCloseMemHandle(rig.weights));
}

/* Two processes with one copy of the weights, and so with the same results. */
void shared_weights(void) {
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    pid_t child = fork();
    close(ends[child == 0]);
    if (child == 0) {
        borrow_weights(ends[0]);
        exit(0);
    }
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    cudaIpcMemHandle_t handle;
    fill_floats(rig.weights, (size_t)WEIGHT_COUNT * WEIGHT_FLOATS, 77);
    CHECK(cudaIpcGetMemHandle(&handle, rig.weights));
    serve("owner", &rig);
    CHECK(write(ends[1], &handle, sizeof handle) != sizeof handle);
    int status = 0;
    CHECK(waitpid(child, &status, 0) != child || status != 0);
}
