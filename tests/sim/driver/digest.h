/* A model of the shim's hash kernel. It runs as a native kernel, so the judge checks what it reads
 * and writes. Guarded by the driver lock. */
#ifndef SIM_DIGEST_H
#define SIM_DIGEST_H

#include "driver/work.h"

#define DIGEST_NAME "sidestream_digest"

CUresult digest_work(struct kernel_work *kernel, const CUDA_KERNEL_NODE_PARAMS *params);

#endif
