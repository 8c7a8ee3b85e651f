/* The calls that take any type of node, as a tagged union. */
#include "driver/conditional.h"
#include "driver/graph_memory.h"
#include "driver/kernel.h"
#include "driver/node.h"
#include "driver/transfer.h"

#define MEMBER_BYTES(member) sizeof((CUgraphNodeParams){0}.member)

static bool is_zero(const void *start, size_t bytes) {
    const unsigned char *byte = start;
    while (bytes && !byte[bytes - 1]) {
        bytes--;
    }
    return !bytes;
}

/* Every byte that the type does not use must be zero. */
static CUresult check_params(const CUgraphNodeParams *params) {
    static const size_t used_bytes[] = {
        [CU_GRAPH_NODE_TYPE_KERNEL] = MEMBER_BYTES(kernel),
        [CU_GRAPH_NODE_TYPE_MEMCPY] = MEMBER_BYTES(memcpy),
        [CU_GRAPH_NODE_TYPE_MEMSET] = MEMBER_BYTES(memset),
        [CU_GRAPH_NODE_TYPE_HOST] = MEMBER_BYTES(host),
        [CU_GRAPH_NODE_TYPE_GRAPH] = MEMBER_BYTES(graph),
        [CU_GRAPH_NODE_TYPE_WAIT_EVENT] = MEMBER_BYTES(eventWait),
        [CU_GRAPH_NODE_TYPE_EVENT_RECORD] = MEMBER_BYTES(eventRecord),
        [CU_GRAPH_NODE_TYPE_MEM_ALLOC] = MEMBER_BYTES(alloc),
        [CU_GRAPH_NODE_TYPE_MEM_FREE] = MEMBER_BYTES(free),
        [CU_GRAPH_NODE_TYPE_CONDITIONAL] = MEMBER_BYTES(conditional),
    };
    REQUIRE(params && params->type < COUNT_OF(used_bytes), CUDA_ERROR_INVALID_VALUE);
    size_t used = used_bytes[params->type];
    if (!used && params->type != CU_GRAPH_NODE_TYPE_EMPTY) {
        fault("unmodelled", "node type %d is not modelled", (int)params->type);
    }
    REQUIRE(is_zero(params->reserved0, sizeof params->reserved0) && !params->reserved2 &&
                is_zero((const char *)params->reserved1 + used, sizeof params->reserved1 - used),
            CUDA_ERROR_INVALID_VALUE);
    return CUDA_SUCCESS;
}

static CUresult describe_kernel(struct work *work, const CUDA_KERNEL_NODE_PARAMS_v3 *kernel) {
    CUDA_KERNEL_NODE_PARAMS params;
    _Static_assert(sizeof params == sizeof *kernel, "one layout");
    memcpy(&params, kernel, sizeof params);
    return kernel_work(work, &params);
}

static CUresult describe_copy(struct work *work, const CUDA_MEMCPY_NODE_PARAMS *copy) {
    REQUIRE(!copy->flags && !copy->reserved, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(object_is(copy->copyCtx, OBJECT_CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
    return copy_work(work, &copy->copyParams);
}

static CUresult describe_memset(struct work *work, const CUDA_MEMSET_NODE_PARAMS_v2 *fill) {
    REQUIRE(object_is(fill->ctx, OBJECT_CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
    return memset_work(work,
                       &(CUDA_MEMSET_NODE_PARAMS){fill->dst, fill->pitch, fill->value,
                                                  fill->elementSize, fill->width, fill->height});
}

/* Refuses allocation, free and conditional nodes, which can only be added. */
static CUresult describe(struct work *work, const CUgraphNodeParams *params) {
    switch (params->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return describe_kernel(work, &params->kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return describe_copy(work, &params->memcpy);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return describe_memset(work, &params->memset);
    case CU_GRAPH_NODE_TYPE_HOST:
        return host_work(work, &(CUDA_HOST_NODE_PARAMS){params->host.fn, params->host.userData});
    case CU_GRAPH_NODE_TYPE_GRAPH:
        if (params->graph.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE) {
            fault_unmodelled("moving a graph into a node that exists");
        }
        REQUIRE(params->graph.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE,
                CUDA_ERROR_INVALID_VALUE);
        return child_work(work, params->graph.graph);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return event_work(work, params->type, params->eventWait.event);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return event_work(work, params->type, params->eventRecord.event);
    case CU_GRAPH_NODE_TYPE_EMPTY:
        *work = (struct work){.type = CU_GRAPH_NODE_TYPE_EMPTY};
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

static bool encloses(CUgraph outer, CUgraph inner) {
    bool found = outer == inner;
    for (size_t i = 0; !found && i < outer->nodes.count; i++) {
        const struct work *work = &outer->nodes.items[i]->work;
        found = work->type == CU_GRAPH_NODE_TYPE_GRAPH && encloses(work->child, inner);
    }
    return found;
}

static CUresult add_moved_child(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                size_t count, CUgraph child) {
    REQUIRE(object_is(child, OBJECT_GRAPH) && !child->is_child && !child->being_captured &&
                !encloses(child, graph),
            CUDA_ERROR_INVALID_VALUE);
    /* Added as an empty node, since adding it as a child would clone it. */
    TRY(node_add(node, graph, after, count, &(struct work){.type = CU_GRAPH_NODE_TYPE_EMPTY}));
    (*node)->work = (struct work){.type = CU_GRAPH_NODE_TYPE_GRAPH, .child = child};
    child->is_child = child->was_moved = true;
    return CUDA_SUCCESS;
}

static CUresult add_allocation(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                               size_t count, CUDA_MEM_ALLOC_NODE_PARAMS_v2 *alloc) {
    CUDA_MEM_ALLOC_NODE_PARAMS params = {alloc->poolProps, alloc->accessDescs,
                                         alloc->accessDescCount, alloc->bytesize, 0};
    TRY(graph_add_allocation(node, graph, after, count, &params));
    alloc->dptr = params.dptr;
    return CUDA_SUCCESS;
}

CUresult model_cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                              size_t count, CUgraphNodeParams *params) {
    TRY(check_params(params));
    if (params->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
        return add_allocation(node, graph, after, count, &params->alloc);
    }
    if (params->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
        return conditional_add(node, graph, after, count, &params->conditional);
    }
    if (params->type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
        return graph_add_free(node, graph, after, count, params->free.dptr);
    }
    if (params->type == CU_GRAPH_NODE_TYPE_GRAPH) {
        REQUIRE(params->graph.graph != graph, CUDA_ERROR_INVALID_VALUE);
        if (params->graph.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE) {
            return add_moved_child(node, graph, after, count, params->graph.graph);
        }
    }
    struct work work;
    TRY(describe(&work, params));
    return node_add(node, graph, after, count, &work);
}

CUresult model_cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                 const CUgraphEdgeData *data, size_t count,
                                 CUgraphNodeParams *params) {
    REQUIRE(params && (after || !count), CUDA_ERROR_INVALID_VALUE);
    for (size_t i = 0; data && i < count; i++) {
        if (edge_has_data(&(struct edge){.data = data[i]})) {
            REQUIRE(params->type == CU_GRAPH_NODE_TYPE_KERNEL, CUDA_ERROR_INVALID_VALUE);
            TRY(node_check(after[i], CU_GRAPH_NODE_TYPE_KERNEL, params));
        }
    }
    TRY(model_cuGraphAddNode(node, graph, after, count, params));
    for (size_t i = 0; data && i < count; i++) {
        (*node)->incoming.list.items[i].data = data[i];
    }
    return CUDA_SUCCESS;
}

CUresult model_cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *params) {
    struct work work;
    TRY(check_params(params));
    TRY(node_check(node, params->type, params));
    TRY(describe(&work, params));
    return node_set(node, &work);
}

CUresult model_cuGraphExecNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                        CUgraphNodeParams *params) {
    struct work work;
    TRY(check_params(params));
    TRY(node_check(node, params->type, params));
    TRY(describe(&work, params));
    return node_set_in_exec(exec, node, &work);
}
