/* The embedded prefetch kernel: loading it, and the shape of a launch. No state. */
#pragma once

#include "shim/formats/variant.h"
#include "shim/plan/prefetch_ranges.h"
#include <cuda.h>

struct context;

/* Into the current context. Only at a safe point. NULL, with a warning, if it will not load. */
CUfunction prefetch_kernel_load(void);

struct prefetch_launch {
    struct prefetch_ranges ranges;
    void *argument;
};

/* Paces the ranges as the variant says. With none, they are a hint's, and so have no deadline. The
 * result points into the launch. */
CUDA_KERNEL_NODE_PARAMS prefetch_kernel_node(const struct context *context,
                                             const struct variant *variant,
                                             struct prefetch_launch *launch);
CUresult prefetch_kernel_launch(const struct context *context, const struct variant *variant,
                                struct prefetch_launch *launch, CUstream stream);
