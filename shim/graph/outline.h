/* The nodes and edges of a program's graph, read from the driver for the planner. */
#ifndef SIDESTREAM_GRAPH_OUTLINE_H
#define SIDESTREAM_GRAPH_OUTLINE_H

#include "shim/process/stats.h"
#include "shim/schedule/plan.h"

#include <cuda.h>

struct outline {
    struct graph_node *nodes;
    uint32_t node_count;
    struct graph_edge *edges;
    CUgraphEdgeData *edge_data; /* for each edge */
    uint32_t edge_count;
};

/* Returns STAT_NONE, or why the graph can have no twin. Free the outline either way. */
enum stat_counter outline_read(CUgraph graph, struct outline *outline);
void outline_free(struct outline *outline);

#endif
