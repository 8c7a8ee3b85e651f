/* Applies a plan to a clone of the program's graph, and instantiates that. */
#ifndef SIDESTREAM_GRAPH_REBUILD_H
#define SIDESTREAM_GRAPH_REBUILD_H

#include "shim/graph/outline.h"

/* Returns STAT_NONE and sets `exec`, or else why not. */
enum stat_counter rebuild_graph(const struct notes *notes, const struct outline *outline,
                                const struct plan *plan, CUgraphExec *exec);

#endif
