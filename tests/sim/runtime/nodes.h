/* Node parameters whose layout differs between the runtime and the driver. Holds no state. */
#ifndef SIM_RUNTIME_NODES_H
#define SIM_RUNTIME_NODES_H

#include "runtime/runtime.h"

int describe_kernel_node(CUDA_KERNEL_NODE_PARAMS *kernel,
                         const struct cudaKernelNodeParams *params);
int describe_copy_node(CUDA_MEMCPY3D *copy, const struct cudaMemcpy3DParms *params);

#endif
