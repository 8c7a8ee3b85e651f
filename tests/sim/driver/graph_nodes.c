/* Adding nodes, and reading and setting their parameters in a graph or an executable graph. */
#include "driver/device.h"
#include "driver/exec.h"
#include "driver/kernel.h"
#include "driver/memory.h"
#include "driver/transfer.h"

static CUresult host_work(struct work *work, const CUDA_HOST_NODE_PARAMS *params) {
    REQUIRE(params && params->fn, CUDA_ERROR_INVALID_VALUE);
    *work = (struct work){.type = CU_GRAPH_NODE_TYPE_HOST,
                          .host = {.function = params->fn, .data = params->userData}};
    return CUDA_SUCCESS;
}

static CUresult child_work(struct work *work, CUgraph child) {
    REQUIRE(object_is(child, OBJECT_GRAPH), CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!graph_has_memory_nodes(child), CUDA_ERROR_NOT_SUPPORTED);
    *work = (struct work){.type = CU_GRAPH_NODE_TYPE_GRAPH, .child = child};
    return CUDA_SUCCESS;
}

static CUresult add(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                    const struct work *work) {
    struct edges incoming = {0};
    REQUIRE(node && object_is(graph, OBJECT_GRAPH), CUDA_ERROR_INVALID_VALUE);
    TRY(edges_from_arrays(&incoming, graph, after, NULL, count));
    *node = graph_add(graph, work);
    (*node)->incoming = incoming;
    return CUDA_SUCCESS;
}

static CUresult check_node(CUgraphNode node, CUgraphNodeType type, const void *params) {
    return params && object_is(node, OBJECT_NODE) && node->work.type == type
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_VALUE;
}

static CUresult set(CUgraphNode node, struct work *work) {
    TRY(check_node(node, work->type, work));
    if (work->type == CU_GRAPH_NODE_TYPE_KERNEL) {
        work->kernel.attribute_count = node->work.kernel.attribute_count;
        memcpy(work->kernel.attributes, node->work.kernel.attributes,
               sizeof work->kernel.attributes);
    }
    node_set_work(node, work);
    return CUDA_SUCCESS;
}

static CUresult set_in_exec(CUgraphExec exec, CUgraphNode original, struct work *work) {
    CUgraphNode node;
    TRY(exec_find_node(exec, original, &node));
    REQUIRE(exec_can_update(&node->work, work) == CU_GRAPH_EXEC_UPDATE_SUCCESS,
            CUDA_ERROR_INVALID_VALUE);
    return set(node, work);
}

CUresult model_cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) {
    REQUIRE(type && object_is(node, OBJECT_NODE), CUDA_ERROR_INVALID_VALUE);
    *type = node->work.type;
    return CUDA_SUCCESS;
}

CUresult model_cuGraphAddEmptyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                   size_t count) {
    return add(node, graph, after, count, &(struct work){.type = CU_GRAPH_NODE_TYPE_EMPTY});
}

CUresult model_cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                       size_t count, const CUDA_KERNEL_NODE_PARAMS *params) {
    struct work work;
    TRY(kernel_work(&work, params));
    return add(node, graph, after, count, &work);
}

CUresult model_cuGraphKernelNodeSetParams_v2(CUgraphNode node,
                                             const CUDA_KERNEL_NODE_PARAMS *params) {
    struct work work;
    TRY(kernel_work(&work, params));
    return set(node, &work);
}

CUresult model_cuGraphExecKernelNodeSetParams_v2(CUgraphExec exec, CUgraphNode node,
                                                 const CUDA_KERNEL_NODE_PARAMS *params) {
    struct work work;
    TRY(kernel_work(&work, params));
    return set_in_exec(exec, node, &work);
}

/* A foreign kernel's arguments are not kept, so its array is of no use to the caller. */
CUresult model_cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *params) {
    TRY(check_node(node, CU_GRAPH_NODE_TYPE_KERNEL, params));
    struct kernel_work *kernel = &node->work.kernel;
    node->arguments[0] = &kernel->argument;
    *params = (CUDA_KERNEL_NODE_PARAMS){kernel->function,
                                        kernel->grid[0],
                                        kernel->grid[1],
                                        kernel->grid[2],
                                        kernel->block[0],
                                        kernel->block[1],
                                        kernel->block[2],
                                        kernel->shared_bytes,
                                        node->arguments,
                                        NULL,
                                        NULL,
                                        kernel->context};
    return CUDA_SUCCESS;
}

CUresult model_cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                             CUkernelNodeAttrValue *value) {
    TRY(check_node(node, CU_GRAPH_NODE_TYPE_KERNEL, value));
    /* This one is valid for launches only: in a graph it is edge data. */
    REQUIRE(id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, CUDA_ERROR_INVALID_VALUE);
    *value = kernel_attribute(&node->work.kernel, id);
    return CUDA_SUCCESS;
}

CUresult model_cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                             const CUkernelNodeAttrValue *value) {
    TRY(check_node(node, CU_GRAPH_NODE_TYPE_KERNEL, value));
    kernel_set_attribute(&node->work.kernel, id, value);
    return CUDA_SUCCESS;
}

CUresult model_cuGraphAddMemcpyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                    size_t count, const CUDA_MEMCPY3D *params, CUcontext context) {
    struct work work;
    REQUIRE(object_is(context, OBJECT_CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
    TRY(copy_work(&work, params));
    return add(node, graph, after, count, &work);
}

CUresult model_cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D *params) {
    struct work work;
    TRY(copy_work(&work, params));
    return set(node, &work);
}

CUresult model_cuGraphExecMemcpyNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                              const CUDA_MEMCPY3D *params, CUcontext context) {
    struct work work;
    REQUIRE(object_is(context, OBJECT_CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
    TRY(copy_work(&work, params));
    return set_in_exec(exec, node, &work);
}

static CUmemorytype memory_type(uint64_t address) {
    return memory_is_device_address(address) ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
}

CUresult model_cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D *params) {
    TRY(check_node(node, CU_GRAPH_NODE_TYPE_MEMCPY, params));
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
    return add(node, graph, after, count, &work);
}

CUresult model_cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *params) {
    struct work work;
    TRY(memset_work(&work, params));
    return set(node, &work);
}

CUresult model_cuGraphExecMemsetNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                              const CUDA_MEMSET_NODE_PARAMS *params,
                                              CUcontext context) {
    struct work work;
    REQUIRE(object_is(context, OBJECT_CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
    TRY(memset_work(&work, params));
    return set_in_exec(exec, node, &work);
}

CUresult model_cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *params) {
    TRY(check_node(node, CU_GRAPH_NODE_TYPE_MEMSET, params));
    *params = node->work.memset;
    return CUDA_SUCCESS;
}

CUresult model_cuGraphAddHostNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                  size_t count, const CUDA_HOST_NODE_PARAMS *params) {
    struct work work;
    TRY(host_work(&work, params));
    return add(node, graph, after, count, &work);
}

CUresult model_cuGraphHostNodeSetParams(CUgraphNode node, const CUDA_HOST_NODE_PARAMS *params) {
    struct work work;
    TRY(host_work(&work, params));
    return set(node, &work);
}

CUresult model_cuGraphExecHostNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                            const CUDA_HOST_NODE_PARAMS *params) {
    struct work work;
    TRY(host_work(&work, params));
    return set_in_exec(exec, node, &work);
}

CUresult model_cuGraphHostNodeGetParams(CUgraphNode node, CUDA_HOST_NODE_PARAMS *params) {
    TRY(check_node(node, CU_GRAPH_NODE_TYPE_HOST, params));
    *params = (CUDA_HOST_NODE_PARAMS){node->work.host.function, node->work.host.data};
    return CUDA_SUCCESS;
}

CUresult model_cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                        size_t count, CUgraph child) {
    struct work work;
    REQUIRE(child != graph, CUDA_ERROR_INVALID_VALUE);
    TRY(child_work(&work, child));
    return add(node, graph, after, count, &work);
}

CUresult model_cuGraphExecChildGraphNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                                  CUgraph child) {
    struct work work;
    TRY(child_work(&work, child));
    return set_in_exec(exec, node, &work);
}

CUresult model_cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *child) {
    TRY(check_node(node, CU_GRAPH_NODE_TYPE_GRAPH, child));
    *child = node->work.child;
    return CUDA_SUCCESS;
}

CUresult model_cuGraphAddEventRecordNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                         size_t count, CUevent event) {
    REQUIRE(object_is(event, OBJECT_EVENT), CUDA_ERROR_INVALID_VALUE);
    return add(node, graph, after, count,
               &(struct work){.type = CU_GRAPH_NODE_TYPE_EVENT_RECORD, .event = event});
}

CUresult model_cuGraphAddEventWaitNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                       size_t count, CUevent event) {
    REQUIRE(object_is(event, OBJECT_EVENT), CUDA_ERROR_INVALID_VALUE);
    return add(node, graph, after, count,
               &(struct work){.type = CU_GRAPH_NODE_TYPE_WAIT_EVENT, .event = event});
}

CUresult model_cuGraphAddMemAllocNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                      size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *params) {
    REQUIRE(params && device_exists(params->poolProps.location.id), CUDA_ERROR_INVALID_VALUE);
    TRY(memory_allocate(MEMORY_GRAPH, params->bytesize, NULL, params->poolProps.location.id,
                        &params->dptr));
    CUresult result =
        add(node, graph, after, count,
            &(struct work){.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC, .allocation = params->dptr});
    if (result != CUDA_SUCCESS) {
        mapping_destroy(mapping_at(params->dptr));
    }
    return result;
}

CUresult model_cuGraphAddMemFreeNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                     size_t count, CUdeviceptr address) {
    const struct mapping *mapping = mapping_at(address);
    REQUIRE(mapping && mapping->address == address && mapping->kind == MEMORY_GRAPH,
            CUDA_ERROR_INVALID_VALUE);
    return add(node, graph, after, count,
               &(struct work){.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .allocation = address});
}
