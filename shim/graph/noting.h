/* Notes calls as they are captured. They stay on the program's stream, so its graph keeps its
 * shape. But the scratch is baked into the nodes, so each GEMM's lane must be chosen now. */
#ifndef SIDESTREAM_GRAPH_NOTING_H
#define SIDESTREAM_GRAPH_NOTING_H

#include "shim/graph/capture.h"

/* Makes the call, and counts it. `reason` is STAT_NONE if the GEMM is fully described. */
cublasStatus_t note_gemm(const struct capture_point *point, const struct gemm *gemm,
                         enum stat_counter reason, const struct gemm_call *call);

/* After the program's copy or memset has succeeded. */
void note_transfer(const struct capture_point *point, const struct footprint *footprint);

/* A hint: the twin prefetches these from here on. Returns the bytes that it will, which lie in
 * device memory that is not stream-ordered. */
uint64_t note_prefetch(const struct capture_point *point, const struct prefetch_range *ranges,
                       uint32_t count);

#endif
