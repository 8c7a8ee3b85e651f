/* Building graphs node by node, and reading and setting their parameters. */
#include "support.h"

#include <unistd.h>

static cudaGraphNode_t add(cudaGraph_t graph, cudaGraphNode_t after,
                           struct cudaGraphNodeParams *params) {
    cudaGraphNode_t node;
    OK(cudaGraphAddNode(&node, graph, &after, NULL, after != NULL, params));
    return node;
}

/* An initializer need not zero the bytes past a union's member. */
static struct cudaGraphNodeParams *blank(enum cudaGraphNodeType type) {
    static struct cudaGraphNodeParams store[64];
    static size_t taken;
    store[taken].type = type;
    return &store[taken++];
}

static struct cudaGraphNodeParams *filling(void *buffer, unsigned int value) {
    struct cudaGraphNodeParams *params = blank(cudaGraphNodeTypeMemset);
    params->memset = (struct cudaMemsetParamsV2){buffer, 0, value, 1, BYTES, 1};
    return params;
}

static struct cudaGraphNodeParams *copying(void *to, void *from) {
    struct cudaGraphNodeParams *params = blank(cudaGraphNodeTypeMemcpy);
    params->memcpy.copyParams = (struct cudaMemcpy3DParms){
        .srcPtr.ptr = from, .dstPtr.ptr = to, .extent = {BYTES, 1, 1}, .kind = cudaMemcpyDefault};
    return params;
}

static struct cudaGraphNodeParams *allocating(void) {
    struct cudaGraphNodeParams *params = blank(cudaGraphNodeTypeMemAlloc);
    params->alloc.poolProps.allocType = cudaMemAllocationTypePinned;
    params->alloc.poolProps.location.type = cudaMemLocationTypeDevice;
    params->alloc.bytesize = BYTES;
    return params;
}

static void count_call(void *calls) {
    ++*(int *)calls;
}

RULE(tagged_nodes_run_in_the_order_of_their_edges, "race") {
    void *x = device_buffer(BYTES), *y = device_buffer(BYTES);
    int calls = 0;
    cudaGraph_t graph = new_graph();
    struct cudaGraphNodeParams *host = blank(cudaGraphNodeTypeHost);
    host->host = (struct cudaHostNodeParamsV2){count_call, &calls};
    cudaGraphNode_t first = add(graph, NULL, filling(x, 3));
    cudaGraphNode_t empty = add(graph, wrong ? NULL : first, blank(cudaGraphNodeTypeEmpty));
    add(graph, add(graph, empty, copying(y, x)), host);
    cudaGraphExec_t exec = instantiate(graph);
    CHECK(result_of(exec, y) == 3 && calls == 1);
    OK(cudaGraphNodeSetParams(first, filling(x, 4)));
    OK(cudaGraphExecNodeSetParams(exec, first, filling(x, 5)));
    CHECK(result_of(instantiate(graph), y) == 4 && result_of(exec, y) == 5);
}

CASE(tagged_parameters_are_checked) {
    void *x = device_buffer(BYTES), *y = device_buffer(BYTES);
    cudaGraph_t graph = new_graph();
    cudaGraphNode_t node = add(graph, NULL, filling(x, 1)), other;
    CHECK(cudaGraphNodeSetParams(node, copying(y, x)) == cudaErrorInvalidValue);
    for (size_t word = sizeof(struct cudaMemsetParamsV2) / 8; word < 29; word++) {
        struct cudaGraphNodeParams *params = filling(x, 1);
        params->reserved1[word] = 1;
        CHECK(cudaGraphNodeSetParams(node, params) == cudaErrorInvalidValue);
    }
    cudaGraphEdgeData early = {.type = cudaGraphDependencyTypeProgrammatic};
    CHECK(cudaGraphAddNode(&other, graph, &node, &early, 1, filling(y, 1)) ==
          cudaErrorInvalidValue);
    CHECK(cudaGraphNodeSetParams(add(graph, NULL, allocating()), allocating()) ==
          cudaErrorNotSupported);
}

CASE(kernel_nodes_take_edge_data_and_each_others_attributes) {
    static CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_KERNEL};
    params.kernel = (CUDA_KERNEL_NODE_PARAMS_v3){.func = load_kernel("k"), 1, 1, 1, 32, 1, 1};
    CUgraph graph = new_graph();
    CUgraphNode first, second, from;
    CUgraphEdgeData data = {.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                            .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC},
                    found;
    size_t count = 1;
    OK(cuGraphAddNode(&first, graph, NULL, NULL, 0, &params));
    OK(cuGraphAddNode(&second, graph, &first, &data, 1, &params));
    OK(cuGraphNodeGetDependencies(second, &from, &found, &count));
    CHECK(from == first && found.type == data.type);
    cudaKernelNodeAttrValue value = {.priority = -2};
    OK(cudaGraphKernelNodeSetAttribute(first, cudaLaunchAttributePriority, &value));
    OK(cudaGraphKernelNodeCopyAttributes(second, first));
    value.priority = 0;
    OK(cudaGraphKernelNodeGetAttribute(second, cudaLaunchAttributePriority, &value));
    CHECK(value.priority == -2);
}

RULE(event_nodes_can_be_pointed_at_other_events, "race") {
    void *x = device_buffer(BYTES);
    cudaEvent_t shared = new_event(), unrelated = new_event(), found;
    cudaGraph_t producer = new_graph(), consumer = new_graph();
    cudaGraphNode_t first = add(producer, NULL, filling(x, 1)), record, wait;
    OK(cudaGraphAddEventRecordNode(&record, producer, &first, 1, new_event()));
    OK(cudaGraphAddEventWaitNode(&wait, consumer, NULL, 0, new_event()));
    add(consumer, wait, filling(x, 2));
    OK(cudaGraphEventRecordNodeSetEvent(record, unrelated));
    OK(cudaGraphEventWaitNodeSetEvent(wait, unrelated));
    cudaGraphExec_t produce = instantiate(producer), consume = instantiate(consumer);
    OK(cudaGraphExecEventRecordNodeSetEvent(produce, record, shared));
    OK(cudaGraphExecEventWaitNodeSetEvent(consume, wait, wrong ? unrelated : shared));
    OK(cudaGraphEventRecordNodeGetEvent(record, &found));
    CHECK(found == unrelated);
    OK(cudaGraphEventWaitNodeGetEvent(wait, &found));
    CHECK(found == unrelated);
    CHECK(cudaGraphEventWaitNodeGetEvent(record, &found) == cudaErrorInvalidValue);
    OK(cudaGraphLaunch(produce, new_stream(0)));
    OK(cudaGraphLaunch(consume, new_stream(0)));
    CHECK(first_byte(x) == 2);
}

/* Passes the value to `result` through memory that the graph allocates and frees. */
static cudaGraph_t through_scratch(void *result, unsigned int value) {
    cudaGraph_t graph = new_graph();
    struct cudaGraphNodeParams *alloc = allocating(), *release = blank(cudaGraphNodeTypeMemFree);
    cudaGraphNode_t first = add(graph, NULL, alloc);
    void *scratch = release->free.dptr = alloc->alloc.dptr, *freed;
    cudaGraphNode_t last =
        add(graph, add(graph, add(graph, first, filling(scratch, value)), copying(result, scratch)),
            release);
    struct cudaMemAllocNodeParams found;
    OK(cudaGraphMemAllocNodeGetParams(first, &found));
    OK(cudaGraphMemFreeNodeGetParams(last, &freed));
    CHECK(found.dptr == scratch && found.bytesize == BYTES && freed == scratch);
    return graph;
}

static uint64_t graph_memory(enum cudaGraphMemAttributeType attribute) {
    uint64_t bytes;
    OK(cudaDeviceGraphMemTrim(0));
    OK(cudaDeviceGetGraphMemAttribute(0, attribute, &bytes));
    return bytes;
}

CASE(a_trim_spares_memory_that_a_graph_may_use) {
    void *x = device_buffer(BYTES);
    cudaGraph_t graph = through_scratch(x, 7);
    cudaGraphExec_t exec = instantiate(graph);
    OK(cudaGraphDestroy(graph));
    CHECK(graph_memory(cudaGraphMemAttrReservedMemCurrent) == BYTES);
    OK(cudaGraphLaunch(exec, NULL));
    OK(cudaGraphExecDestroy(exec));
    CHECK(graph_memory(cudaGraphMemAttrReservedMemCurrent) == BYTES && first_byte(x) == 7);
    CHECK(graph_memory(cudaGraphMemAttrReservedMemCurrent) == 0);
    CHECK(graph_memory(cudaGraphMemAttrUsedMemHigh) == BYTES);
    OK(cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrUsedMemHigh, &(uint64_t){0}));
    CHECK(graph_memory(cudaGraphMemAttrUsedMemHigh) == 0);
}

CASE(only_a_moved_child_may_allocate) {
    void *x = device_buffer(BYTES);
    cudaGraph_t graph = new_graph(), child = through_scratch(x, 8);
    cudaGraphNode_t node;
    cudaGraphExec_t exec;
    struct cudaGraphNodeParams *params = blank(cudaGraphNodeTypeGraph);
    params->graph.graph = child;
    CHECK(cudaGraphAddNode(&node, graph, NULL, NULL, 0, params) == cudaErrorNotSupported);
    params->graph.ownership = cudaGraphChildGraphOwnershipMove;
    add(graph, NULL, params);
    CHECK(cudaGraphInstantiate(&exec, child, 0) == cudaErrorInvalidValue);
    CHECK(cudaGraphDestroy(child) == cudaErrorInvalidValue);
    CHECK(result_of(instantiate(graph), x) == 8);
}

static const char *dot_of(cudaGraph_t graph, unsigned int flags) {
    static char text[BYTES];
    char path[] = "/tmp/sim-dot-XXXXXX";
    int file = mkstemp(path);
    OK(cudaGraphDebugDotPrint(graph, path, flags));
    memset(text, 0, sizeof text);
    CHECK(read(file, text, sizeof text - 1) > 0 && close(file) == 0 && unlink(path) == 0);
    return text;
}

CASE(a_graph_prints_as_dot) {
    cudaGraph_t graph = through_scratch(device_buffer(BYTES), 1);
    const char *text = dot_of(graph, 0);
    int edges = 0;
    for (const char *at = strstr(text, "->"); at; at = strstr(at + 1, "->")) {
        edges++;
    }
    CHECK(edges == 3 && strstr(text, "digraph") == text && strstr(text, "2 MEMCPY\\nDtoD"));
    CHECK(!strstr(text, "4096 bytes"));
    CHECK(strstr(dot_of(graph, cudaGraphDebugDotFlagsVerbose), "4096 bytes"));
    CHECK(cudaGraphDebugDotPrint(graph, "", 0) == cudaErrorOperatingSystem);
}
