#include "driver/exec.h"

#include "driver/conditional.h"
#include "driver/kernel.h"
#include "driver/memory.h"

static bool is_acyclic(CUgraph graph) {
    size_t *order = graph_sort(graph);
    bool acyclic = order != NULL;
    free(order);
    for (size_t i = 0; acyclic && i < graph->nodes.count; i++) {
        struct inner_graphs inner = inner_graphs_of(&graph->nodes.items[i]->work);
        for (size_t j = 0; j < inner.count; j++) {
            acyclic &= is_acyclic(inner.items[j]);
        }
    }
    return acyclic;
}

CUresult model_cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph,
                                           unsigned long long flags) {
    const unsigned long long known = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH |
                                     CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY |
                                     CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;
    REQUIRE(exec && object_is(graph, OBJECT_GRAPH) && !graph->was_moved && !(flags & ~known) &&
                is_acyclic(graph) && conditional_bodies_are_valid(graph),
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!graph->instances || !graph_is_unique(graph), CUDA_ERROR_NOT_SUPPORTED);
    *exec = object_create(OBJECT_EXEC, sizeof **exec);
    (*exec)->graph = graph_clone(graph);
    (*exec)->source = graph;
    (*exec)->source_id = graph->object.id;
    (*exec)->flags = flags;
    graph->instances++;
    host_spend(graph->nodes.count * setting("SIDESTREAM_SIM_INSTANTIATE_NS", 0));
    return CUDA_SUCCESS;
}

CUresult model_cuGraphInstantiateWithParams(CUgraphExec *exec, CUgraph graph,
                                            CUDA_GRAPH_INSTANTIATE_PARAMS *params) {
    REQUIRE(params, CUDA_ERROR_INVALID_VALUE);
    CUresult result = model_cuGraphInstantiateWithFlags(
        exec, graph, params->flags & ~(cuuint64_t)CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD);
    params->hErrNode_out = NULL;
    params->result_out =
        result == CUDA_SUCCESS ? CUDA_GRAPH_INSTANTIATE_SUCCESS : CUDA_GRAPH_INSTANTIATE_ERROR;
    return result;
}

CUresult model_cuGraphInstantiate_v2(CUgraphExec *exec, CUgraph graph, CUgraphNode *error_node,
                                     char *log, size_t log_bytes) {
    if (error_node) {
        *error_node = NULL;
    }
    if (log && log_bytes) {
        *log = '\0';
    }
    return model_cuGraphInstantiateWithFlags(exec, graph, 0);
}

CUresult model_cuGraphExecGetFlags(CUgraphExec exec, cuuint64_t *flags) {
    REQUIRE(flags && object_is(exec, OBJECT_EXEC), CUDA_ERROR_INVALID_VALUE);
    *flags = exec->flags;
    return CUDA_SUCCESS;
}

CUresult model_cuGraphExecDestroy(CUgraphExec exec) {
    REQUIRE(object_is(exec, OBJECT_EXEC), CUDA_ERROR_INVALID_VALUE);
    if (object_is(exec->source, OBJECT_GRAPH) && exec->source->object.id == exec->source_id) {
        exec->source->instances--;
    }
    graph_destroy(exec->graph);
    op_release(exec->last_launch);
    object_destroy(exec);
    return CUDA_SUCCESS;
}

CUresult exec_find_node(CUgraphExec exec, CUgraphNode original, CUgraphNode *node) {
    REQUIRE(object_is(exec, OBJECT_EXEC) && object_is(original, OBJECT_NODE),
            CUDA_ERROR_INVALID_VALUE);
    *node = graph_find_clone(exec->graph, original);
    return *node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult find_switchable(CUgraphExec exec, CUgraphNode original, CUgraphNode *node) {
    TRY(exec_find_node(exec, original, node));
    CUgraphNodeType type = (*node)->work.type;
    return type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
                   type == CU_GRAPH_NODE_TYPE_MEMSET
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_VALUE;
}

CUresult model_cuGraphNodeSetEnabled(CUgraphExec exec, CUgraphNode node, unsigned int enabled) {
    TRY(find_switchable(exec, node, &node));
    node->disabled = !enabled;
    return CUDA_SUCCESS;
}

CUresult model_cuGraphNodeGetEnabled(CUgraphExec exec, CUgraphNode node, unsigned int *enabled) {
    REQUIRE(enabled, CUDA_ERROR_INVALID_VALUE);
    TRY(find_switchable(exec, node, &node));
    *enabled = !node->disabled;
    return CUDA_SUCCESS;
}

static bool same_edges(const struct edges *a, const struct edges *b) {
    bool same = a->list.count == b->list.count;
    for (size_t i = 0; same && i < a->list.count; i++) {
        const struct edge *x = &a->list.items[i], *y = &b->list.items[i];
        same = x->from->index == y->from->index && memcmp(&x->data, &y->data, sizeof x->data) == 0;
    }
    return same;
}

/* Nodes are paired in the order of their creation. */
static CUgraphExecUpdateResultInfo compare(CUgraph old, CUgraph fresh) {
    if (old->nodes.count != fresh->nodes.count) {
        return (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
    }
    for (size_t i = 0; i < old->nodes.count; i++) {
        CUgraphNode a = old->nodes.items[i], b = fresh->nodes.items[i];
        CUgraphExecUpdateResult result = same_edges(&a->incoming, &b->incoming)
                                             ? exec_can_update(&a->work, &b->work)
                                             : CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        if (result != CU_GRAPH_EXEC_UPDATE_SUCCESS) {
            return (CUgraphExecUpdateResultInfo){.result = result, .errorNode = b};
        }
    }
    return (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_SUCCESS};
}

static bool same_memory_type(const struct region *a, const struct region *b) {
    return memory_is_device_address(a->address) == memory_is_device_address(b->address);
}

CUgraphExecUpdateResult exec_can_update(const struct work *old, const struct work *fresh) {
    REQUIRE(old->type == fresh->type, CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED);
    bool allowed = true;
    if (old->type == CU_GRAPH_NODE_TYPE_GRAPH) {
        return compare(old->child, fresh->child).result;
    }
    if (old->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
        fault_unmodelled("updating a conditional node");
    }
    if (old->type == CU_GRAPH_NODE_TYPE_KERNEL) {
        REQUIRE(old->kernel.context == fresh->kernel.context,
                CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE);
    } else if (old->type == CU_GRAPH_NODE_TYPE_MEMCPY) {
        allowed = same_memory_type(&old->copy.from, &fresh->copy.from) &&
                  same_memory_type(&old->copy.to, &fresh->copy.to);
    } else if (old->type == CU_GRAPH_NODE_TYPE_MEMSET &&
               (old->memset.height > 1 || fresh->memset.height > 1)) {
        allowed = old->memset.height == fresh->memset.height &&
                  old->memset.width == fresh->memset.width &&
                  old->memset.pitch == fresh->memset.pitch;
    }
    return allowed ? CU_GRAPH_EXEC_UPDATE_SUCCESS : CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
}

CUresult model_cuGraphExecUpdate_v2(CUgraphExec exec, CUgraph graph,
                                    CUgraphExecUpdateResultInfo *info) {
    REQUIRE(info && object_is(exec, OBJECT_EXEC) && object_is(graph, OBJECT_GRAPH) &&
                !graph->was_moved,
            CUDA_ERROR_INVALID_VALUE);
    *info = compare(exec->graph, graph);
    REQUIRE(info->result == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        node_set_work(exec->graph->nodes.items[i], &graph->nodes.items[i]->work);
    }
    holdings_assign(&exec->graph->holdings, &graph->holdings);
    return CUDA_SUCCESS;
}
