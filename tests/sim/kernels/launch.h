/* Puts cuBLAS's kernels on a stream through the public launch calls. Set up once; no lock. */
#ifndef SIM_LAUNCH_H
#define SIM_LAUNCH_H

#include "client/driver.h"
#include "common/native_kernel.h"

#include <cublas_v2.h>

/* A kernel that makes up a whole library call, with a copy of the payload. */
struct native_kernel kernel_for_call(const char *kind, const char *name, const void *payload,
                                     size_t payload_bytes);

/* The SMs of a green context's stream; 0 for any other. */
unsigned int partition_size(CUstream stream);

enum {
    LAUNCH_FUNCTIONS = 256,
    FIRST_REDUCTION = 65, /* from here on they are named as cuBLAS's are that end a split sum */
};

/* All that a graph's node shows of a kernel, apart from its argument. */
struct launch_shape {
    unsigned int function; /* below LAUNCH_FUNCTIONS */
    unsigned int grid[3], threads, shared_bytes;
    unsigned int cluster; /* blocks along x; or 0 */
    bool cooperative;
};

cublasStatus_t launch_shaped(struct native_kernel *kernel, struct launch_shape shape,
                             CUstream stream);

/* As one block of function 0. */
cublasStatus_t launch(struct native_kernel *kernel, CUstream stream);

#endif
