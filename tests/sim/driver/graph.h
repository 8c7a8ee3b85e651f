/* Graphs, their nodes and their edges. Guarded by the driver lock. */
#ifndef SIM_GRAPH_H
#define SIM_GRAPH_H

#include "driver/user_object.h"
#include "driver/work.h"

struct edge {
    CUgraphNode from;
    CUgraphEdgeData data;
};

struct edges {
    VECTOR(struct edge) list;
};

struct CUgraphNode_st {
    struct object object;
    CUgraph graph;
    size_t index;
    uint64_t original_id; /* of the node that this is a clone of; else 0 */
    struct work work;     /* owns its inner graphs */
    struct edges incoming;
    bool disabled, was_captured;
    void *arguments[MAX_PARAMETERS];     /* the array that cuGraphKernelNodeGetParams hands out */
    VECTOR(CUmemAccessDesc) peer_access; /* of an allocation node; only reported */
};

struct CUgraph_st {
    struct object object;
    VECTOR(CUgraphNode) nodes; /* in the order of creation, which a clone keeps */
    bool being_captured, is_child;
    bool was_moved; /* into its parent, rather than cloned */
    unsigned instances;
    struct holdings holdings;
};

bool edge_has_data(const struct edge *edge);
/* These two skip an edge whose source is there already. */
void edges_add(struct edges *edges, struct edge edge);
void edges_merge(struct edges *edges, const struct edges *more);
/* Checks the nodes. Leaves `edges` empty on failure. */
CUresult edges_from_arrays(struct edges *edges, CUgraph graph, const CUgraphNode *nodes,
                           const CUgraphEdgeData *data, size_t count);

CUgraph graph_create(void) __attribute__((returns_nonnull));
CUgraph graph_clone(CUgraph graph) __attribute__((returns_nonnull));
void graph_destroy(CUgraph graph);

/* A child graph, or a conditional node's bodies. */
struct inner_graphs {
    CUgraph *items;
    size_t count;
};
struct inner_graphs inner_graphs_of(struct work *work);

/* Both take a copy of each inner graph. */
CUgraphNode graph_add(CUgraph graph, const struct work *work) __attribute__((returns_nonnull));
void node_set_work(CUgraphNode node, const struct work *work);

CUgraphNode graph_find_clone(CUgraph graph, CUgraphNode original);
/* With an allocation, free or conditional node, it cannot be cloned, made a child, cut, or
 * instantiated twice. */
bool graph_is_unique(CUgraph graph);

/* For each node, whether it is one of `nodes` or comes before one. The caller frees it. */
bool *graph_ancestors(CUgraph graph, const struct edges *nodes);

/* Node indices, each after those it depends on; NULL if there is a cycle. The caller frees it. */
size_t *graph_sort(CUgraph graph);

#endif
