/* The calls that add, read and set one type of node, in a graph or an executable graph. */
#include "driver/digest.h"
#include "driver/kernel.h"
#include "driver/memory.h"
#include "driver/module.h"
#include "driver/node.h"
#include "driver/transfer.h"

CUresult model_cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) {
    REQUIRE(type && object_is(node, OBJECT_NODE), CUDA_ERROR_INVALID_VALUE);
    *type = node->work.type;
    return CUDA_SUCCESS;
}

CUresult model_cuGraphAddEmptyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                   size_t count) {
    return node_add(node, graph, after, count, &(struct work){.type = CU_GRAPH_NODE_TYPE_EMPTY});
}

CUresult model_cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                       size_t count, const CUDA_KERNEL_NODE_PARAMS *params) {
    struct work work;
    TRY(kernel_work(&work, params));
    return node_add(node, graph, after, count, &work);
}

CUresult model_cuGraphKernelNodeSetParams_v2(CUgraphNode node,
                                             const CUDA_KERNEL_NODE_PARAMS *params) {
    struct work work;
    TRY(kernel_work(&work, params));
    return node_set(node, &work);
}

CUresult model_cuGraphExecKernelNodeSetParams_v2(CUgraphExec exec, CUgraphNode node,
                                                 const CUDA_KERNEL_NODE_PARAMS *params) {
    struct work work;
    TRY(kernel_work(&work, params));
    return node_set_in_exec(exec, node, &work);
}

static void list_arguments(CUgraphNode node) {
    struct kernel_work *kernel = &node->work.kernel;
    const struct parameters *parameters = kernel->function->parameters;
    if (strcmp(kernel->function->name, DIGEST_NAME) == 0) {
        node->arguments[0] = kernel->argument.native.payload;
        return;
    }
    if (kernel->packed_bytes) {
        void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &kernel->argument,
                         CU_LAUNCH_PARAM_BUFFER_SIZE, &kernel->packed_bytes, CU_LAUNCH_PARAM_END};
        memcpy(node->arguments, extra, sizeof extra);
        return;
    }
    for (size_t i = 0; parameters && i < parameters->count; i++) {
        node->arguments[i] = kernel->argument.bytes + parameters->at[i].offset;
    }
}

/* If the kernel's parameters are not known, its array is of no use to the caller. */
CUresult model_cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *params) {
    TRY(node_check(node, CU_GRAPH_NODE_TYPE_KERNEL, params));
    const struct kernel_work *kernel = &node->work.kernel;
    list_arguments(node);
    *params = (CUDA_KERNEL_NODE_PARAMS){kernel->named_as_kernel ? NULL : kernel->function,
                                        kernel->grid[0],
                                        kernel->grid[1],
                                        kernel->grid[2],
                                        kernel->block[0],
                                        kernel->block[1],
                                        kernel->block[2],
                                        kernel->shared_bytes,
                                        kernel->packed_bytes ? NULL : node->arguments,
                                        kernel->packed_bytes ? node->arguments : NULL,
                                        kernel->named_as_kernel ? (CUkernel)kernel->function : NULL,
                                        kernel->context};
    return CUDA_SUCCESS;
}

/* Of the attribute's member of the union. 0 unless cuda.h calls it valid for graph nodes. */
static size_t node_attribute_bytes(CUkernelNodeAttrID id) {
    CUkernelNodeAttrValue value;
    switch (id) {
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
        return sizeof value.accessPolicyWindow;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION:
        return sizeof value.clusterDim;
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
        return sizeof value.memSyncDomainMap;
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
        return sizeof value.deviceUpdatableKernelNode;
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
    case CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING:
        return sizeof(int);
    default:
        return 0;
    }
}

CUresult model_cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                             CUkernelNodeAttrValue *value) {
    TRY(node_check(node, CU_GRAPH_NODE_TYPE_KERNEL, value));
    REQUIRE(node_attribute_bytes(id), CUDA_ERROR_INVALID_VALUE);
    CUkernelNodeAttrValue held = kernel_attribute(&node->work.kernel, id);
    memcpy(value, &held, node_attribute_bytes(id));
    return CUDA_SUCCESS;
}

CUresult model_cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                             const CUkernelNodeAttrValue *value) {
    TRY(node_check(node, CU_GRAPH_NODE_TYPE_KERNEL, value));
    kernel_set_attribute(&node->work.kernel, id, value);
    return CUDA_SUCCESS;
}

CUresult model_cuGraphKernelNodeCopyAttributes(CUgraphNode to, CUgraphNode from) {
    TRY(node_check(to, CU_GRAPH_NODE_TYPE_KERNEL, from));
    TRY(node_check(from, CU_GRAPH_NODE_TYPE_KERNEL, to));
    REQUIRE(to->work.kernel.context == from->work.kernel.context, CUDA_ERROR_INVALID_VALUE);
    kernel_copy_attributes(&to->work.kernel, &from->work.kernel);
    return CUDA_SUCCESS;
}

CUresult model_cuGraphAddMemcpyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                    size_t count, const CUDA_MEMCPY3D *params, CUcontext context) {
    struct work work;
    REQUIRE(object_is(context, OBJECT_CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
    TRY(copy_work(&work, params));
    return node_add(node, graph, after, count, &work);
}

CUresult model_cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D *params) {
    struct work work;
    TRY(copy_work(&work, params));
    return node_set(node, &work);
}

CUresult model_cuGraphExecMemcpyNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                              const CUDA_MEMCPY3D *params, CUcontext context) {
    struct work work;
    REQUIRE(object_is(context, OBJECT_CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
    TRY(copy_work(&work, params));
    return node_set_in_exec(exec, node, &work);
}

static CUmemorytype memory_type(uint64_t address) {
    return memory_is_device_address(address) ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
}

CUresult model_cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D *params) {
    TRY(node_check(node, CU_GRAPH_NODE_TYPE_MEMCPY, params));
    struct region from = node->work.copy.from, to = node->work.copy.to;
    *params = (CUDA_MEMCPY3D){.srcMemoryType = memory_type(from.address),
                              .srcHost = (const void *)from.address,
                              .srcDevice = from.address,
                              .srcPitch = from.pitch,
                              .dstMemoryType = memory_type(to.address),
                              .dstHost = (void *)to.address,
                              .dstDevice = to.address,
                              .dstPitch = to.pitch,
                              .WidthInBytes = to.width,
                              .Height = to.height,
                              .Depth = 1};
    return CUDA_SUCCESS;
}

CUresult model_cuGraphAddMemsetNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                    size_t count, const CUDA_MEMSET_NODE_PARAMS *params,
                                    CUcontext context) {
    struct work work;
    REQUIRE(object_is(context, OBJECT_CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
    TRY(memset_work(&work, params));
    return node_add(node, graph, after, count, &work);
}

CUresult model_cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *params) {
    struct work work;
    TRY(memset_work(&work, params));
    return node_set(node, &work);
}

CUresult model_cuGraphExecMemsetNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                              const CUDA_MEMSET_NODE_PARAMS *params,
                                              CUcontext context) {
    struct work work;
    REQUIRE(object_is(context, OBJECT_CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
    TRY(memset_work(&work, params));
    return node_set_in_exec(exec, node, &work);
}

CUresult model_cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *params) {
    TRY(node_check(node, CU_GRAPH_NODE_TYPE_MEMSET, params));
    *params = node->work.memset;
    return CUDA_SUCCESS;
}

CUresult model_cuGraphAddHostNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                  size_t count, const CUDA_HOST_NODE_PARAMS *params) {
    struct work work;
    TRY(host_work(&work, params));
    return node_add(node, graph, after, count, &work);
}

CUresult model_cuGraphHostNodeSetParams(CUgraphNode node, const CUDA_HOST_NODE_PARAMS *params) {
    struct work work;
    TRY(host_work(&work, params));
    return node_set(node, &work);
}

CUresult model_cuGraphExecHostNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                            const CUDA_HOST_NODE_PARAMS *params) {
    struct work work;
    TRY(host_work(&work, params));
    return node_set_in_exec(exec, node, &work);
}

CUresult model_cuGraphHostNodeGetParams(CUgraphNode node, CUDA_HOST_NODE_PARAMS *params) {
    TRY(node_check(node, CU_GRAPH_NODE_TYPE_HOST, params));
    *params = (CUDA_HOST_NODE_PARAMS){node->work.host.function, node->work.host.data};
    return CUDA_SUCCESS;
}

CUresult model_cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                        size_t count, CUgraph child) {
    struct work work;
    REQUIRE(child != graph, CUDA_ERROR_INVALID_VALUE);
    TRY(child_work(&work, child));
    return node_add(node, graph, after, count, &work);
}

CUresult model_cuGraphExecChildGraphNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                                  CUgraph child) {
    struct work work;
    TRY(child_work(&work, child));
    return node_set_in_exec(exec, node, &work);
}

CUresult model_cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *child) {
    TRY(node_check(node, CU_GRAPH_NODE_TYPE_GRAPH, child));
    *child = node->work.child;
    return CUDA_SUCCESS;
}
