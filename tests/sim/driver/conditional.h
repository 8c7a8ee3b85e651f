/* Conditional nodes. Guarded by the driver lock. */
#ifndef SIM_CONDITIONAL_H
#define SIM_CONDITIONAL_H

#include "driver/graph.h"

CUresult conditional_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                         CUDA_CONDITIONAL_NODE_PARAMS *params);

/* The body that runs, or NULL. A loop's runs once, as if it then cleared its condition. */
CUgraph conditional_choice(const struct conditional_work *conditional);

/* Whether each body, at any depth, holds only the types of node that a body may. */
bool conditional_bodies_are_valid(CUgraph graph);

#endif
