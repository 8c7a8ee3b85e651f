/* Copies and memsets, and when each makes the host wait. Guarded by the driver lock. */
#ifndef SIM_TRANSFER_H
#define SIM_TRANSFER_H

#include "driver/work.h"

/* Both check their parameters. */
CUresult copy_work(struct work *work, const CUDA_MEMCPY3D *params);
CUresult memset_work(struct work *work, const CUDA_MEMSET_NODE_PARAMS *params);

#endif
