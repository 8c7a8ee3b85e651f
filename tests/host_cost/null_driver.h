/* What the do-nothing driver offers beside CUDA's own functions. */
#ifndef SIDESTREAM_TESTS_HOST_COST_NULL_DRIVER_H
#define SIDESTREAM_TESTS_HOST_COST_NULL_DRIVER_H

#include <cuda.h>
#include <stdbool.h>

#define FIRST_ADDRESS ((CUdeviceptr)1 << 40)

enum {
    NODE_SPACING = 64, /* of their handles */
    NULL_BUFFERS = 7,
};

/* From now on each kernel is one of PyTorch's, on buffers of 4 KiB in `memory`. Some use the
 * GEMMs' input. */
void null_take_kernels_for_pytorchs(CUdeviceptr memory, CUdeviceptr input);

/* Adds a node to the capture, if there is one. */
void null_launch(void);
bool null_is_a_gemms(CUgraphNode node);

/* The records and waits that this thread has made. */
uint64_t null_event_calls(void);

#endif
