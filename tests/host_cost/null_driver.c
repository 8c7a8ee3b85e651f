/* A driver that does no work and keeps two bits for each node. One capture may be open at a time. A
 * graph is straight lines of kernels, and its handle holds their numbers. */
#include "tests/host_cost/null_driver.h"

#include <stdatomic.h>

#define CONTEXT ((CUcontext)0x1000)

enum {
    COUNT_BITS = 24,
    STILL_OPEN = (1 << COUNT_BITS) - 1, /* in place of a count */
    ROOT_WORDS = 1 << 22,
};

static _Atomic uintptr_t last_name = 0x2000;
static _Atomic CUdeviceptr next_address = FIRST_ADDRESS;
static _Thread_local uint64_t event_calls __attribute__((tls_model("initial-exec")));

static bool capturing;
static uintptr_t first_node, next_node = 1;
static CUgraphNode capture_end; /* NULL if the next node begins a line */
static uint64_t roots[ROOT_WORDS], launched[ROOT_WORDS];

static void *new_name(void) {
    return (void *)atomic_fetch_add(&last_name, 16);
}

static CUgraphNode node_of(uintptr_t number) {
    return (CUgraphNode)(number * NODE_SPACING);
}

static size_t node_count(CUgraph graph) {
    size_t count = (uintptr_t)graph % (1 << COUNT_BITS);
    return count == STILL_OPEN ? next_node - first_node : count;
}

static CUgraphNode nth_node(CUgraph graph, size_t index) {
    return node_of(((uintptr_t)graph >> COUNT_BITS) + index);
}

static bool is_root(CUgraphNode node) {
    uintptr_t number = (uintptr_t)node / NODE_SPACING;
    return roots[number / 64 % ROOT_WORDS] >> number % 64 & 1;
}

bool null_is_a_gemms(CUgraphNode node) {
    uintptr_t number = (uintptr_t)node / NODE_SPACING;
    return !(launched[number / 64 % ROOT_WORDS] >> number % 64 & 1);
}

void null_launch(void) {
    if (capturing) {
        roots[next_node / 64 % ROOT_WORDS] |= (uint64_t)(capture_end == NULL) << next_node % 64;
        capture_end = node_of(next_node++);
    }
}

uint64_t null_event_calls(void) {
    return event_calls;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define ANSWER(place, value) return *(place) = (value), CUDA_SUCCESS
#define TELL(place, value) ((place) != NULL ? (void)(*(place) = (value)) : (void)0)

CUresult cuCtxGetCurrent(CUcontext *context) {
    ANSWER(context, CONTEXT);
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
    ANSWER(context, CONTEXT);
}

CUresult cuStreamGetFlags(CUstream stream, unsigned int *flags) {
    ANSWER(flags, CU_STREAM_NON_BLOCKING);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    ANSWER(value, attribute == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE               ? 50 << 20
                  : attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT      ? 132
                  : attribute == CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS ? 1
                  : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR  ? 9
                                                                               : 0);
}

CUresult cuMemGetInfo(size_t *free_bytes, size_t *total) {
    ANSWER(total, *free_bytes = (size_t)80 << 30);
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    ANSWER(address, atomic_fetch_add(&next_address, (size + 511) / 512 * 512));
}

/* Downward, as mmap hands them out. */
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned int flags) {
    static _Atomic CUdeviceptr lowest = FIRST_ADDRESS << 6;
    size = (size + 511) / 512 * 512;
    ANSWER(address, atomic_fetch_sub(&lowest, size) - size);
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned int flags, int priority) {
    ANSWER(stream, new_name());
}

CUresult cuStreamCreate(CUstream *stream, unsigned int flags) {
    ANSWER(stream, new_name());
}

CUresult cuEventCreate(CUevent *event, unsigned int flags) {
    ANSWER(event, new_name());
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ANSWER(module, new_name());
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    ANSWER(function, new_name());
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    ANSWER(&event_calls, event_calls + 1);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned int flags) {
    ANSWER(&event_calls, event_calls + 1);
}

CUresult cuLaunchKernel(CUfunction function, unsigned int x, unsigned int y, unsigned int z,
                        unsigned int block_x, unsigned int block_y, unsigned int block_z,
                        unsigned int shared, CUstream stream, void **arguments, void **extra) {
    if (capturing) {
        launched[next_node / 64 % ROOT_WORDS] |= UINT64_C(1) << next_node % 64;
    }
    null_launch();
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    first_node = next_node;
    capture_end = NULL;
    ANSWER(&capturing, true);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    capturing = false;
    ANSWER(graph, (CUgraph)(first_node << COUNT_BITS | (next_node - first_node)));
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    ANSWER(status, capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                CUgraph *graph, const CUgraphNode **ends,
                                const CUgraphEdgeData **edge_data, size_t *count) {
    static const CUgraphEdgeData full;
    TELL(id, first_node);
    TELL(graph, (CUgraph)(first_node << COUNT_BITS | STILL_OPEN));
    TELL(ends, &capture_end);
    TELL(edge_data, &full);
    TELL(count, capture_end != NULL);
    return cuStreamIsCapturing(stream, status);
}

CUresult cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode *ends,
                                           const CUgraphEdgeData *edge_data, size_t count,
                                           unsigned int flags) {
    ANSWER(&capture_end, count != 0 ? ends[0] : NULL);
}

CUresult cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode *earlier,
                                    CUgraphEdgeData *edge_data, size_t *count) {
    TELL(earlier, node_of((uintptr_t)node / NODE_SPACING - 1));
    TELL(edge_data, (CUgraphEdgeData){0});
    ANSWER(count, !is_root(node));
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    for (size_t i = 0; nodes != NULL && i < node_count(graph); i++) {
        nodes[i] = nth_node(graph, i);
    }
    ANSWER(count, node_count(graph));
}

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode *from, CUgraphNode *to,
                         CUgraphEdgeData *edge_data, size_t *count) {
    size_t edges = 0;
    for (size_t i = 1; i < node_count(graph); i++) {
        if (from != NULL && !is_root(nth_node(graph, i))) {
            from[edges] = nth_node(graph, i - 1);
            to[edges] = nth_node(graph, i);
            TELL(edge_data != NULL ? &edge_data[edges] : NULL, (CUgraphEdgeData){0});
        }
        edges += !is_root(nth_node(graph, i));
    }
    ANSWER(count, edges);
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) {
    ANSWER(type, CU_GRAPH_NODE_TYPE_KERNEL);
}

CUresult cuGraphClone(CUgraph *clone, CUgraph graph) {
    ANSWER(clone, graph);
}

CUresult cuGraphNodeFindInClone(CUgraphNode *found, CUgraphNode node, CUgraph clone) {
    ANSWER(found, node);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags) {
    ANSWER(exec, new_name());
}

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *earlier,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS *launch) {
    ANSWER(node, new_name());
}
