/* What the driver says of each kernel of a graph, asked once for all its nodes. Its owner's lock
 * guards a table. */
#pragma once

#include "shim/base/array.h"
#include "shim/base/table.h"
#include "shim/describe/kernels/kernel.h"
#include "shim/formats/record.h"
#include <cuda.h>

/* What a kernel's name says of its use of memory. A wrong guess only costs time. */
enum kernel_kind {
    KERNEL_PLAIN,
    KERNEL_COLLECTIVE,
    KERNEL_ROUTER,  /* picks experts */
    KERNEL_EXPERTS, /* works on those that were picked */
    KERNEL_LOOKUP,  /* reads a little of a large table */
    KERNEL_ATTENTION,
    KERNEL_TAIL, /* adds up the parts of a GEMM's split sum */
};

enum kernel_kind kernel_kind_of(const char *name);

struct signature {
    const void *kernel;
    char name[RECORD_KERNEL_NAME]; /* without its scope and its template's arguments */
    enum kernel_kind kind;
    ARRAY(size_t) offsets, sizes;
    struct kernel_form form; /* with no decoder if no family knows it */
    uint32_t barriers;       /* its nodes that have no footprint */
    UT_hash_handle hh;
};

/* It starts as zeros. */
struct signatures {
    struct signature *by_kernel;
    struct mangled *mangled;
    bool is_short_of_memory;
};

/* NULL if the driver will not describe the node, or memory is short. */
struct signature *signatures_read(struct signatures *signatures, CUgraphNode node,
                                  CUDA_KERNEL_NODE_PARAMS *launch);
void signatures_free(struct signatures *signatures);

/* Of a launch whose arguments came in one buffer. NULL if they did not. */
const char *packed_arguments(const CUDA_KERNEL_NODE_PARAMS *launch, size_t *bytes);
