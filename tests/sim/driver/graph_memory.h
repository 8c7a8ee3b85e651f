/* Allocation and free nodes, and the memory behind them. Guarded by the driver lock. */
#ifndef SIM_GRAPH_MEMORY_H
#define SIM_GRAPH_MEMORY_H

#include "driver/graph.h"

/* Sets params->dptr. */
CUresult graph_add_allocation(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                              size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *params);
CUresult graph_add_free(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                        CUdeviceptr address);

/* Count the nodes that name an allocation. Both ignore any other work. */
void graph_memory_retain(const struct work *work);
void graph_memory_release(const struct work *work);

#endif
