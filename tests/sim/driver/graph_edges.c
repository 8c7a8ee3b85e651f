/* Listing a graph's nodes and edges, and adding and removing edges. */
#include "driver/graph.h"

/* CUDA's convention: no array asks for the count, and an array's unused places become NULL. */
struct listing {
    CUgraphNode *from, *to;
    CUgraphEdgeData *data;
    size_t capacity, found;
    bool lossy;
};

static void list(struct listing *listing, struct edge edge, CUgraphNode to) {
    size_t at = listing->found++;
    if (at >= listing->capacity) {
        return;
    }
    if (listing->from) {
        listing->from[at] = edge.from;
    }
    if (listing->to) {
        listing->to[at] = to;
    }
    if (listing->data) {
        listing->data[at] = edge.data;
    }
    listing->lossy = listing->lossy || (!listing->data && edge_has_data(&edge));
}

static CUresult begin(struct listing *listing, CUgraphNode *from, CUgraphNode *to,
                      CUgraphEdgeData *data, const size_t *count) {
    REQUIRE(count && (from || to || !data), CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!(from || to) || *count, CUDA_ERROR_INVALID_VALUE);
    *listing = (struct listing){from, to, data, from || to ? *count : 0, 0, false};
    return CUDA_SUCCESS;
}

static CUresult end(struct listing *listing, size_t *count) {
    *count = listing->capacity ? min_u64(listing->capacity, listing->found) : listing->found;
    while (listing->found < listing->capacity) {
        list(listing, (struct edge){0}, NULL);
    }
    return listing->lossy ? CUDA_ERROR_LOSSY_QUERY : CUDA_SUCCESS;
}

static CUresult list_nodes(CUgraph graph, CUgraphNode *nodes, size_t *count, bool only_roots) {
    struct listing listing;
    REQUIRE(object_is(graph, OBJECT_GRAPH), CUDA_ERROR_INVALID_VALUE);
    TRY(begin(&listing, NULL, nodes, NULL, count));
    for (size_t i = 0; i < graph->nodes.count; i++) {
        if (!only_roots || !graph->nodes.items[i]->incoming.list.count) {
            list(&listing, (struct edge){0}, graph->nodes.items[i]);
        }
    }
    return end(&listing, count);
}

CUresult model_cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    return list_nodes(graph, nodes, count, false);
}

CUresult model_cuGraphGetRootNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    return list_nodes(graph, nodes, count, true);
}

static void list_incoming(struct listing *listing, CUgraphNode node, CUgraphNode only_from) {
    for (size_t i = 0; i < node->incoming.list.count; i++) {
        if (!only_from || node->incoming.list.items[i].from == only_from) {
            list(listing, node->incoming.list.items[i], node);
        }
    }
}

CUresult model_cuGraphGetEdges_v2(CUgraph graph, CUgraphNode *from, CUgraphNode *to,
                                  CUgraphEdgeData *data, size_t *count) {
    struct listing listing;
    REQUIRE(object_is(graph, OBJECT_GRAPH) && !from == !to, CUDA_ERROR_INVALID_VALUE);
    TRY(begin(&listing, from, to, data, count));
    for (size_t i = 0; i < graph->nodes.count; i++) {
        list_incoming(&listing, graph->nodes.items[i], NULL);
    }
    return end(&listing, count);
}

CUresult model_cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode *from,
                                             CUgraphEdgeData *data, size_t *count) {
    struct listing listing;
    REQUIRE(object_is(node, OBJECT_NODE), CUDA_ERROR_INVALID_VALUE);
    TRY(begin(&listing, from, NULL, data, count));
    list_incoming(&listing, node, NULL);
    return end(&listing, count);
}

CUresult model_cuGraphNodeGetDependentNodes_v2(CUgraphNode node, CUgraphNode *to,
                                               CUgraphEdgeData *data, size_t *count) {
    struct listing listing;
    REQUIRE(object_is(node, OBJECT_NODE), CUDA_ERROR_INVALID_VALUE);
    TRY(begin(&listing, NULL, to, data, count));
    for (size_t i = 0; i < node->graph->nodes.count; i++) {
        list_incoming(&listing, node->graph->nodes.items[i], node);
    }
    return end(&listing, count);
}

static CUresult check_ends(CUgraph graph, CUgraphNode from, CUgraphNode to) {
    REQUIRE(object_is(from, OBJECT_NODE) && object_is(to, OBJECT_NODE), CUDA_ERROR_INVALID_VALUE);
    return from != to && from->graph == graph && to->graph == graph ? CUDA_SUCCESS
                                                                    : CUDA_ERROR_INVALID_VALUE;
}

CUresult model_cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from,
                                         const CUgraphNode *to, const CUgraphEdgeData *data,
                                         size_t count) {
    REQUIRE(object_is(graph, OBJECT_GRAPH) && ((from && to) || !count), CUDA_ERROR_INVALID_VALUE);
    for (size_t i = 0; i < count; i++) {
        TRY(check_ends(graph, from[i], to[i]));
        struct edge edge = {from[i], data ? data[i] : (CUgraphEdgeData){0}};
        bool between_kernels = from[i]->work.type == CU_GRAPH_NODE_TYPE_KERNEL &&
                               to[i]->work.type == CU_GRAPH_NODE_TYPE_KERNEL;
        REQUIRE(between_kernels || !edge_has_data(&edge), CUDA_ERROR_INVALID_VALUE);
        size_t before = to[i]->incoming.list.count;
        edges_add(&to[i]->incoming, edge);
        REQUIRE(to[i]->incoming.list.count > before, CUDA_ERROR_INVALID_VALUE);
    }
    return CUDA_SUCCESS;
}

CUresult model_cuGraphRemoveDependencies_v2(CUgraph graph, const CUgraphNode *from,
                                            const CUgraphNode *to, const CUgraphEdgeData *data,
                                            size_t count) {
    REQUIRE(object_is(graph, OBJECT_GRAPH) && ((from && to) || !count), CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!graph->being_captured, CUDA_ERROR_ILLEGAL_STATE);
    REQUIRE(!count || !graph_is_unique(graph), CUDA_ERROR_NOT_SUPPORTED);
    for (size_t i = 0; i < count; i++) {
        TRY(check_ends(graph, from[i], to[i]));
        CUgraphEdgeData wanted = data ? data[i] : (CUgraphEdgeData){0};
        struct edges *incoming = &to[i]->incoming;
        size_t at = 0;
        while (at < incoming->list.count && incoming->list.items[at].from != from[i]) {
            at++;
        }
        REQUIRE(at < incoming->list.count &&
                    memcmp(&incoming->list.items[at].data, &wanted, sizeof wanted) == 0,
                CUDA_ERROR_INVALID_VALUE);
        VECTOR_ERASE(incoming->list, at);
    }
    return CUDA_SUCCESS;
}

CUresult model_cuGraphGetEdges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count) {
    return model_cuGraphGetEdges_v2(graph, from, to, NULL, count);
}

CUresult model_cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode *from, size_t *count) {
    return model_cuGraphNodeGetDependencies_v2(node, from, NULL, count);
}

CUresult model_cuGraphNodeGetDependentNodes(CUgraphNode node, CUgraphNode *to, size_t *count) {
    return model_cuGraphNodeGetDependentNodes_v2(node, to, NULL, count);
}

CUresult model_cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                      size_t count) {
    return model_cuGraphAddDependencies_v2(graph, from, to, NULL, count);
}

CUresult model_cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode *from,
                                         const CUgraphNode *to, size_t count) {
    return model_cuGraphRemoveDependencies_v2(graph, from, to, NULL, count);
}
