/* The calls that take any type of node, as a tagged union. */
#include "runtime/nodes.h"

_Static_assert(sizeof(struct cudaGraphNodeParams) == sizeof(CUgraphNodeParams), "one size");

/* Checks the bytes that the driver's member covers and the runtime's leaves unused. */
static int check_unused(const struct cudaGraphNodeParams *params, size_t used, size_t covered) {
    for (size_t i = used; i < covered; i++) {
        REQUIRE(!((const unsigned char *)params->reserved1)[i], cudaErrorInvalidValue);
    }
    return cudaSuccess;
}

static int describe_kernel(CUgraphNodeParams *node, const struct cudaGraphNodeParams *params) {
    const struct cudaKernelNodeParamsV2 *given = &params->kernel;
    CUDA_KERNEL_NODE_PARAMS kernel;
    _Static_assert(sizeof kernel == sizeof node->kernel, "one layout");
    TRY(check_unused(params, sizeof *given, sizeof kernel));
    TRY(describe_kernel_node(&kernel,
                             &(struct cudaKernelNodeParams){given->func, given->gridDim,
                                                            given->blockDim, given->sharedMemBytes,
                                                            given->kernelParams, given->extra}));
    memcpy(&node->kernel, &kernel, sizeof kernel);
    return cudaSuccess;
}

static int describe_copy(CUgraphNodeParams *node, const struct cudaGraphNodeParams *params) {
    TRY(check_unused(params, sizeof params->memcpy, sizeof node->memcpy));
    REQUIRE(!node->memcpy.copyCtx, cudaErrorInvalidValue); /* reserved in the runtime's member */
    node->memcpy.copyCtx = runtime_context();
    return describe_copy_node(&node->memcpy.copyParams, &params->memcpy.copyParams);
}

/* Starts from a copy, so that the driver sees the reserved bytes too. */
static int describe(CUgraphNodeParams *node, const struct cudaGraphNodeParams *params) {
    REQUIRE(params, cudaErrorInvalidValue);
    memcpy(node, params, sizeof *node);
    switch (params->type) {
    case cudaGraphNodeTypeKernel:
        return describe_kernel(node, params);
    case cudaGraphNodeTypeMemcpy:
        return describe_copy(node, params);
    case cudaGraphNodeTypeMemset:
        node->memset.ctx = runtime_context();
        return check_unused(params, sizeof params->memset, sizeof node->memset);
    case cudaGraphNodeTypeConditional:
        node->conditional.ctx = runtime_context();
        return check_unused(params, sizeof params->conditional, sizeof node->conditional);
    default:
        return cudaSuccess;
    }
}

int model_cudaGraphAddNode(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after,
                           const cudaGraphEdgeData *data, size_t count,
                           struct cudaGraphNodeParams *params) {
    CUgraphNodeParams described;
    TRY(describe(&described, params));
    TRY(driver()->cuGraphAddNode(node, graph, after, (const CUgraphEdgeData *)data, count,
                                 &described));
    if (params->type == cudaGraphNodeTypeMemAlloc) {
        params->alloc.dptr = (void *)described.alloc.dptr;
    } else if (params->type == cudaGraphNodeTypeConditional) {
        params->conditional.phGraph_out = described.conditional.phGraph_out;
    }
    return cudaSuccess;
}

int model12_cudaGraphAddNode(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after,
                             size_t count, struct cudaGraphNodeParams *params) {
    return model_cudaGraphAddNode(node, graph, after, NULL, count, params);
}

int model_cudaGraphNodeSetParams(cudaGraphNode_t node, struct cudaGraphNodeParams *params) {
    CUgraphNodeParams described;
    TRY(describe(&described, params));
    return driver()->cuGraphNodeSetParams(node, &described);
}

int model_cudaGraphExecNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node,
                                     struct cudaGraphNodeParams *params) {
    CUgraphNodeParams described;
    TRY(describe(&described, params));
    return driver()->cuGraphExecNodeSetParams(exec, node, &described);
}

int model_cudaGraphConditionalHandleCreate(cudaGraphConditionalHandle *handle, cudaGraph_t graph,
                                           unsigned int value, unsigned int flags) {
    return driver()->cuGraphConditionalHandleCreate((CUgraphConditionalHandle *)handle, graph,
                                                    runtime_context(), value, flags);
}
