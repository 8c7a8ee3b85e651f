#include "shim/graph/outline.h"

#include "shim/real/driver.h"

/* A kernel could edit such a node in the program's graph, and the twin would never know. */
static bool is_device_updatable(CUgraphNode node) {
    CUkernelNodeAttrValue value = {0};
    return driver.cuGraphKernelNodeGetAttribute(
               node, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &value) == CUDA_SUCCESS &&
           value.deviceUpdatableKernelNode.deviceUpdatable != 0;
}

static enum stat_counter read_node(CUgraphNode handle, struct graph_node *node) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    if (driver.cuGraphNodeGetType(handle, &type) != CUDA_SUCCESS) {
        return STAT_PLAIN_ERROR;
    }
    if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || type == CU_GRAPH_NODE_TYPE_MEM_FREE ||
        type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
        return STAT_PLAIN_CANNOT_CLONE;
    }
    if (type == CU_GRAPH_NODE_TYPE_KERNEL && is_device_updatable(handle)) {
        return STAT_PLAIN_DEVICE_CONTROLLED;
    }
    node->id = (node_id)handle;
    node->is_work = type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
                    type == CU_GRAPH_NODE_TYPE_MEMSET;
    return STAT_NONE;
}

static enum stat_counter read_nodes(CUgraph graph, struct outline *outline) {
    size_t count = 0;
    if (driver.cuGraphGetNodes(graph, NULL, &count) != CUDA_SUCCESS || count >= UINT32_MAX) {
        return STAT_PLAIN_ERROR;
    }
    if (count == 0) {
        return STAT_PLAIN_NOTHING_TO_GAIN;
    }
    CUgraphNode *handles = calloc(count, sizeof(CUgraphNode));
    outline->nodes = calloc(count, sizeof *outline->nodes);
    bool listed = handles != NULL && outline->nodes != NULL &&
                  driver.cuGraphGetNodes(graph, handles, &count) == CUDA_SUCCESS;
    enum stat_counter reason = listed ? STAT_NONE : STAT_PLAIN_ERROR;
    for (; reason == STAT_NONE && outline->node_count < count; outline->node_count++) {
        reason = read_node(handles[outline->node_count], &outline->nodes[outline->node_count]);
    }
    free(handles);
    return reason;
}

static bool read_edges(CUgraph graph, struct outline *outline) {
    size_t count = 0;
    if (driver.cuGraphGetEdges_v2(graph, NULL, NULL, NULL, &count) != CUDA_SUCCESS ||
        count >= UINT32_MAX) {
        return false;
    }
    if (count == 0) {
        return true;
    }
    CUgraphNode *from = calloc(count, sizeof(CUgraphNode));
    CUgraphNode *to = calloc(count, sizeof(CUgraphNode));
    outline->edges = calloc(count, sizeof *outline->edges);
    outline->edge_data = calloc(count, sizeof *outline->edge_data);
    bool listed =
        from != NULL && to != NULL && outline->edges != NULL && outline->edge_data != NULL &&
        driver.cuGraphGetEdges_v2(graph, from, to, outline->edge_data, &count) == CUDA_SUCCESS;
    for (uint32_t i = 0; listed && i < count; i++) {
        outline->edges[outline->edge_count++] =
            (struct graph_edge){(node_id)from[i], (node_id)to[i]};
    }
    free(from);
    free(to);
    return listed;
}

enum stat_counter outline_read(CUgraph graph, struct outline *outline) {
    *outline = (struct outline){0};
    enum stat_counter reason = read_nodes(graph, outline);
    return reason == STAT_NONE && !read_edges(graph, outline) ? STAT_PLAIN_ERROR : reason;
}

void outline_free(struct outline *outline) {
    free(outline->nodes);
    free(outline->edges);
    free(outline->edge_data);
}
