/* Executable graphs. Guarded by the driver lock. */
#ifndef SIM_EXEC_H
#define SIM_EXEC_H

#include "driver/graph.h"
#include "driver/op.h"

struct CUgraphExec_st {
    struct object object;
    CUgraph graph; /* a private clone */
    CUgraph source;
    uint64_t source_id; /* tells whether `source` is still the same graph */
    unsigned long long flags;
    struct op *last_launch;
};

/* The executable's copy of a node of the graph that it was made from. */
CUresult exec_find_node(CUgraphExec exec, CUgraphNode original, CUgraphNode *node);

CUgraphExecUpdateResult exec_can_update(const struct work *old, const struct work *fresh);

#endif
