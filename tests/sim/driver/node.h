/* Checked ways to add and change a node, for every call that does. Guarded by the driver lock. */
#ifndef SIM_NODE_H
#define SIM_NODE_H

#include "driver/graph.h"

CUresult host_work(struct work *work, const CUDA_HOST_NODE_PARAMS *params);
CUresult child_work(struct work *work, CUgraph child);
CUresult event_work(struct work *work, CUgraphNodeType type, CUevent event);

/* Checks the node and its type, and that `params` is not NULL. */
CUresult node_check(CUgraphNode node, CUgraphNodeType type, const void *params);

CUresult node_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                  const struct work *work);

/* With both, a kernel node keeps its attributes. */
CUresult node_set(CUgraphNode node, struct work *work);
CUresult node_set_in_exec(CUgraphExec exec, CUgraphNode original, struct work *work);

#endif
