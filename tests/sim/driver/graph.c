#include "driver/graph.h"

#include "driver/graph_memory.h"

bool edge_has_data(const struct edge *edge) {
    return edge->data.from_port || edge->data.to_port || edge->data.type;
}

void edges_add(struct edges *edges, struct edge edge) {
    for (size_t i = 0; i < edges->list.count; i++) {
        if (edges->list.items[i].from == edge.from) {
            return;
        }
    }
    VECTOR_PUSH(edges->list, edge);
}

void edges_merge(struct edges *edges, const struct edges *more) {
    for (size_t i = 0; i < more->list.count; i++) {
        edges_add(edges, more->list.items[i]);
    }
}

CUresult edges_from_arrays(struct edges *edges, CUgraph graph, const CUgraphNode *nodes,
                           const CUgraphEdgeData *data, size_t count) {
    REQUIRE(nodes || !count, CUDA_ERROR_INVALID_VALUE);
    for (size_t i = 0; i < count; i++) {
        if (object_is(nodes[i], OBJECT_NODE) && nodes[i]->graph == graph) {
            edges_add(edges, (struct edge){nodes[i], data ? data[i] : (CUgraphEdgeData){0}});
        }
    }
    if (edges->list.count != count) {
        VECTOR_FREE(edges->list);
        return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

CUgraph graph_create(void) {
    return object_create(OBJECT_GRAPH, sizeof(struct CUgraph_st));
}

struct inner_graphs inner_graphs_of(struct work *work) {
    return work->type == CU_GRAPH_NODE_TYPE_CONDITIONAL
               ? (struct inner_graphs){work->conditional.bodies, work->conditional.count}
               : (struct inner_graphs){&work->child, work->type == CU_GRAPH_NODE_TYPE_GRAPH};
}

static void release_work(struct work *work) {
    struct inner_graphs inner = inner_graphs_of(work);
    for (size_t i = 0; i < inner.count; i++) {
        graph_destroy(inner.items[i]);
    }
    graph_memory_release(work);
}

void node_set_work(CUgraphNode node, const struct work *work) {
    struct work fresh = *work;
    struct inner_graphs inner = inner_graphs_of(&fresh);
    for (size_t i = 0; i < inner.count; i++) {
        inner.items[i] = graph_clone(inner.items[i]);
        inner.items[i]->is_child = true;
    }
    graph_memory_retain(&fresh);
    release_work(&node->work);
    node->work = fresh;
}

CUgraphNode graph_add(CUgraph graph, const struct work *work) {
    CUgraphNode node = object_create(OBJECT_NODE, sizeof *node);
    node->graph = graph;
    node->index = graph->nodes.count;
    node_set_work(node, work);
    VECTOR_PUSH(graph->nodes, node);
    return node;
}

CUgraph graph_clone(CUgraph graph) {
    CUgraph clone = graph_create();
    holdings_assign(&clone->holdings, &graph->holdings);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        graph_add(clone, &graph->nodes.items[i]->work)->original_id =
            graph->nodes.items[i]->object.id;
    }
    for (size_t i = 0; i < clone->nodes.count; i++) {
        const struct edges *incoming = &graph->nodes.items[i]->incoming;
        for (size_t j = 0; j < incoming->list.count; j++) {
            struct edge edge = incoming->list.items[j];
            edge.from = clone->nodes.items[edge.from->index];
            VECTOR_PUSH(clone->nodes.items[i]->incoming.list, edge);
        }
    }
    return clone;
}

static void node_destroy(CUgraphNode node) {
    release_work(&node->work);
    VECTOR_FREE(node->peer_access);
    VECTOR_FREE(node->incoming.list);
    object_destroy(node);
}

void graph_destroy(CUgraph graph) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        node_destroy(graph->nodes.items[i]);
    }
    VECTOR_FREE(graph->nodes);
    holdings_release(&graph->holdings);
    object_destroy(graph);
}

CUgraphNode graph_find_clone(CUgraph graph, CUgraphNode original) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        /* Most often it has kept its place. */
        CUgraphNode node = graph->nodes.items[(original->index + i) % graph->nodes.count];
        if (node->original_id == original->object.id) {
            return node;
        }
    }
    return NULL;
}

bool graph_is_unique(CUgraph graph) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct work *work = &graph->nodes.items[i]->work;
        if (work->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ||
            work->type == CU_GRAPH_NODE_TYPE_MEM_FREE ||
            work->type == CU_GRAPH_NODE_TYPE_CONDITIONAL ||
            (work->type == CU_GRAPH_NODE_TYPE_GRAPH && graph_is_unique(work->child))) {
            return true;
        }
    }
    return false;
}

bool *graph_ancestors(CUgraph graph, const struct edges *nodes) {
    bool *reached = allocate(graph->nodes.count * sizeof(bool));
    VECTOR(const struct edges *) pending = {0};
    VECTOR_PUSH(pending, nodes);
    while (pending.count) {
        const struct edges *edges = pending.items[--pending.count];
        for (size_t i = 0; i < edges->list.count; i++) {
            CUgraphNode node = edges->list.items[i].from;
            if (!reached[node->index]) {
                reached[node->index] = true;
                VECTOR_PUSH(pending, &node->incoming);
            }
        }
    }
    VECTOR_FREE(pending);
    return reached;
}

size_t *graph_sort(CUgraph graph) {
    size_t count = graph->nodes.count, sorted = 0;
    size_t *order = allocate(count * sizeof(size_t));
    bool *placed = allocate(count * sizeof(bool));
    /* Nearly all edges point forward, so few passes are needed. */
    for (size_t before = SIZE_MAX; sorted != before;) {
        before = sorted;
        for (size_t i = 0; i < count; i++) {
            const struct edges *incoming = &graph->nodes.items[i]->incoming;
            bool ready = !placed[i];
            for (size_t j = 0; ready && j < incoming->list.count; j++) {
                ready = placed[incoming->list.items[j].from->index];
            }
            if (ready) {
                placed[i] = true;
                order[sorted++] = i;
            }
        }
    }
    free(placed);
    if (sorted < count) {
        free(order);
        return NULL;
    }
    return order;
}

CUresult model_cuGraphCreate(CUgraph *graph, unsigned int flags) {
    REQUIRE(graph && !flags, CUDA_ERROR_INVALID_VALUE);
    *graph = graph_create();
    return CUDA_SUCCESS;
}

CUresult model_cuGraphDestroy(CUgraph graph) {
    REQUIRE(object_is(graph, OBJECT_GRAPH) && !graph->is_child, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!graph->being_captured, CUDA_ERROR_ILLEGAL_STATE);
    graph_destroy(graph);
    return CUDA_SUCCESS;
}

CUresult model_cuGraphClone(CUgraph *clone, CUgraph graph) {
    REQUIRE(clone && object_is(graph, OBJECT_GRAPH), CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!graph_is_unique(graph), CUDA_ERROR_NOT_SUPPORTED);
    *clone = graph_clone(graph);
    return CUDA_SUCCESS;
}

CUresult model_cuGraphNodeFindInClone(CUgraphNode *node, CUgraphNode original, CUgraph clone) {
    REQUIRE(node && object_is(original, OBJECT_NODE) && object_is(clone, OBJECT_GRAPH),
            CUDA_ERROR_INVALID_VALUE);
    *node = graph_find_clone(clone, original);
    return *node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult model_cuGraphDestroyNode(CUgraphNode node) {
    REQUIRE(object_is(node, OBJECT_NODE), CUDA_ERROR_INVALID_VALUE);
    CUgraph graph = node->graph;
    REQUIRE(!graph->being_captured, CUDA_ERROR_ILLEGAL_STATE);
    REQUIRE(!graph_is_unique(graph), CUDA_ERROR_NOT_SUPPORTED);
    VECTOR_ERASE(graph->nodes, node->index);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        CUgraphNode other = graph->nodes.items[i];
        other->index = i;
        for (size_t j = other->incoming.list.count; j-- > 0;) {
            if (other->incoming.list.items[j].from == node) {
                VECTOR_ERASE(other->incoming.list, j);
            }
        }
    }
    node_destroy(node);
    return CUDA_SUCCESS;
}
