/* Makes ops with footprints of the kernel nodes that a decoder can prove. No state. */
#pragma once

#include "shim/graph/outline.h"

enum {
    MOST_DECODED_PARAMETERS = 16
};

/* However the launch passes them. */
bool kernel_find_parameters(const struct signature *signature,
                            const CUDA_KERNEL_NODE_PARAMS *launch,
                            void *parameters[MOST_DECODED_PARAMETERS]);
/* False unless a decoder proves one. */
bool kernel_read_footprint(const struct signature *signature, const CUDA_KERNEL_NODE_PARAMS *launch,
                           struct kernel_footprint *found);

/* False if the node stays a barrier. The op's footprint is then `found`'s. */
bool kernel_op_read(const struct context *context, const struct signature *signature,
                    const CUDA_KERNEL_NODE_PARAMS *launch, struct kernel_footprint *found,
                    struct op *op);

/* For each of an outline's kernels. False if memory is short. */
bool kernel_ops_find(struct outline *outline);

/* For `sidestream diff`, at the end of a capture: hashes the exact writes of each such kernel. */
void kernel_hashes_add(CUgraph graph, struct notes *captured);
