#include "shim/graph/rebuild.h"
#include "shim/real/driver.h"

/* Those that cuBLAS may choose. The rest come from the stream, and the clone keeps the program's.
 */
static const CUkernelNodeAttrID launch_attributes[] = {
    CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
    CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
    CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
    CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION,
    CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
};

static bool have_same_attributes(CUgraphNode one, CUgraphNode other) {
    for (size_t i = 0; i < LENGTH(launch_attributes); i++) {
        CUkernelNodeAttrValue values[2] = {0};
        /* An older driver refuses some for both. */
        if (driver.cuGraphKernelNodeGetAttribute(one, launch_attributes[i], &values[0]) !=
                driver.cuGraphKernelNodeGetAttribute(other, launch_attributes[i], &values[1]) ||
            memcmp(values[0].pad, values[1].pad, sizeof values[0].pad) != 0) {
            return false;
        }
    }
    return true;
}

static bool replace_kernel(CUgraphNode node, CUgraphNode issued) {
    CUDA_KERNEL_NODE_PARAMS old = {0};
    CUDA_KERNEL_NODE_PARAMS fresh = {0};
    return driver.cuGraphKernelNodeGetParams_v2(node, &old) == CUDA_SUCCESS &&
           driver.cuGraphKernelNodeGetParams_v2(issued, &fresh) == CUDA_SUCCESS &&
           old.func == fresh.func &&
           (old.func != NULL || (old.kern == fresh.kern && old.ctx == fresh.ctx)) &&
           old.gridDimX == fresh.gridDimX && old.gridDimY == fresh.gridDimY &&
           old.gridDimZ == fresh.gridDimZ && old.blockDimX == fresh.blockDimX &&
           old.blockDimY == fresh.blockDimY && old.blockDimZ == fresh.blockDimZ &&
           old.sharedMemBytes == fresh.sharedMemBytes && have_same_attributes(node, issued) &&
           driver.cuGraphKernelNodeSetParams_v2(node, &fresh) == CUDA_SUCCESS;
}

static bool replace_memset(CUgraphNode node, CUgraphNode issued) {
    CUDA_MEMSET_NODE_PARAMS old = {0};
    CUDA_MEMSET_NODE_PARAMS fresh = {0};
    return driver.cuGraphMemsetNodeGetParams(node, &old) == CUDA_SUCCESS &&
           driver.cuGraphMemsetNodeGetParams(issued, &fresh) == CUDA_SUCCESS &&
           old.value == fresh.value && old.elementSize == fresh.elementSize &&
           old.width == fresh.width && old.height == fresh.height &&
           (old.height == 1 || old.pitch == fresh.pitch) &&
           driver.cuGraphMemsetNodeSetParams(node, &fresh) == CUDA_SUCCESS;
}

static bool replace_node(CUgraphNode node, CUgraphNode issued) {
    CUgraphNodeType old = CU_GRAPH_NODE_TYPE_EMPTY;
    CUgraphNodeType fresh = CU_GRAPH_NODE_TYPE_EMPTY;
    if (node == NULL || driver.cuGraphNodeGetType(node, &old) != CUDA_SUCCESS ||
        driver.cuGraphNodeGetType(issued, &fresh) != CUDA_SUCCESS || old != fresh) {
        return false;
    }
    return old == CU_GRAPH_NODE_TYPE_KERNEL
               ? replace_kernel(node, issued)
               : old == CU_GRAPH_NODE_TYPE_MEMSET && replace_memset(node, issued);
}

static bool replace_call(CUgraph clone, const struct note *note, const struct call_nodes *issued) {
    const CUgraphNode *nodes = &note->nodes.from_last[note->hashes];
    /* The edge into the first node is the plan's to decide. */
    bool replaced = issued->count != 0 && issued->count + note->hashes == note->nodes.count &&
                    memcmp(issued->edge_into, &note->nodes.edge_into[note->hashes],
                           (issued->count - 1) * sizeof *issued->edge_into) == 0;
    for (uint32_t i = 0; replaced && i < issued->count; i++) {
        replaced = replace_node(driver_node_in_clone(clone, nodes[i]), issued->from_last[i]);
    }
    return replaced;
}

struct repeated_call {
    struct gemm_call call;
    const struct saved_gemm *saved;
    uint64_t shifts[FOOTPRINT_MAX_SPANS];
};

static cublasStatus_t issue_again(const struct gemm_call *call, const struct placement *placement) {
    const struct repeated_call *again = (const struct repeated_call *)call;
    return again->saved->issue(again->saved, again->shifts, placement);
}

/* It leaves no nodes if it fails. */
static void issue(const struct context *context, const struct repeated_call *again,
                  struct stand_in stand_in, struct call_nodes *nodes) {
    const struct saved_gemm *saved = again->saved;
    CUstream stream = context->private_capture_stream;
    struct stream_ends before;
    cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
    /* An Lt call goes to the program's own handle, which holds no state. */
    bool has_handle =
        saved->has_handle || (saved->handle.context == context->cuda &&
                              handles_serial_of(saved->lt_handle) == saved->handle.serial);
    if (!has_handle || !stream_ends_read(stream, &before) ||
        !stand_in_issue(stand_in, saved->has_handle ? &saved->handle : NULL, saved->scratch,
                        &again->call, stream, &status) ||
        status != CUBLAS_STATUS_SUCCESS || !call_nodes_find(stream, &before, nodes)) {
        nodes->count = 0;
    }
}

/* NULL if there can be no capture. It does not wait for a thread that is waiting for the device. */
static CUgraph capture_gemms(const struct outline *outline, const struct plan *plan,
                             const CUdeviceptr *windows, const reissue_list *gemms,
                             struct call_nodes *issued) {
    struct context *context = outline->context;
    HOLD(&context->private_capture_lock);
    struct shared_lock *const alone __attribute__((cleanup(shared_lock_leave))) =
        shared_lock_try_alone(&context->whole_device) ? &context->whole_device : NULL;
    if (alone == NULL || !driver_provide_stream(&context->private_capture_stream) ||
        driver.cuStreamBeginCapture_v2(context->private_capture_stream,
                                       CU_STREAM_CAPTURE_MODE_RELAXED) != CUDA_SUCCESS) {
        return NULL;
    }
    FOR_EACH_IN (gemm, gemms) {
        struct repeated_call again = {{.issue = issue_again},
                                      .saved = outline->nodes[gemm->op].note->saved};
        shifts_of(outline, plan, windows, gemm->op, again.shifts);
        issue(context, &again, gemm->stand_in, issued++);
    }
    CUgraph graph = NULL;
    return INSIST(driver.cuStreamEndCapture(context->private_capture_stream, &graph)) ? graph
                                                                                      : NULL;
}

bool reissue_gemms(struct outline *outline, const struct plan *plan, const CUdeviceptr *windows,
                   const reissue_list *gemms, CUgraph clone) {
    if (gemms->count == 0) {
        return true;
    }
    struct call_nodes *issued = calloc(gemms->count, sizeof *issued);
    CUgraph graph = issued != NULL ? capture_gemms(outline, plan, windows, gemms, issued) : NULL;
    bool all_match = true;
    for (uint32_t i = 0; i < gemms->count; i++) {
        uint32_t op = gemms->items[i].op;
        if (graph != NULL && replace_call(clone, outline->nodes[op].note, &issued[i])) {
            continue;
        }
        if (graph == NULL || plan->ops[op].renamed == 0) {
            outline->ops[op].lanes = lane_bit(OWN_LANE);
            outline->ops[op].outcome = INLINE_CAPTURE;
        }
        outline->ops[op].movable = 0;
        all_match = false;
    }
    if (graph != NULL) {
        driver.cuGraphDestroy(graph);
    }
    free(issued);
    return all_match;
}
