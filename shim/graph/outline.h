/* What the planner needs of a program's graph, read from the driver once for all its twins. */
#ifndef SIDESTREAM_GRAPH_OUTLINE_H
#define SIDESTREAM_GRAPH_OUTLINE_H

#include "shim/graph/notes.h"

struct outline {
    cuuint64_t flags; /* to instantiate with */
    struct topology topology;
    struct graph_node *nodes;
    CUgraphEdgeData *edge_data;
    struct weight *kernel_weights;
    bool has_kernel_weights;
    uint32_t forced;   /* the features that the policy asks for outright */
    uint64_t likeness; /* the same for graphs that should gain alike, and in every rank */
};

/* `plain` is the program's own instantiation of the noted graph. Returns STAT_NONE, or why the
 * graph can have no twin. Free the outline either way. */
enum stat_counter outline_read(const struct notes *notes, CUgraphExec plain,
                               struct outline *outline);
void outline_free(struct outline *outline);

#endif
