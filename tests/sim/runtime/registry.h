/* The kernels that nvcc's start-up code registers. A mutex in registry.c guards them. */
#ifndef SIM_REGISTRY_H
#define SIM_REGISTRY_H

#include "runtime/runtime.h"

/* Takes a kernel's host stub, or what cudaGetKernel gave for it. Loads the kernel on first use. */
int registry_function(const void *stub, CUfunction *function);

/* NULL for a kernel that this runtime did not load. */
const void *registry_stub(CUfunction function);

#endif
