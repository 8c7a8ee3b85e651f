/* A flag is a write that may be a signal to someone else: another stream, the host or a peer may
 * poll it to learn that all earlier work is done. So it overtakes nothing. Any copy or memset can
 * be one, and so can the small result of a GEMM or a kernel, unless a later call is known to read
 * it. Pure. */
#pragma once

#include "shim/plan/schedule.h"

enum {
    GEMM_RESULT_SPAN = 2,
    LARGEST_FLAG_RESULT = 64,
};

static inline bool result_may_be_flag(const struct footprint *gemm) {
    const struct span *result = &gemm->span[GEMM_RESULT_SPAN];
    return result->width <= LARGEST_FLAG_RESULT && span_bytes(result) <= LARGEST_FLAG_RESULT;
}

/* What an eager GEMM must wait for. Nothing is known of the calls that will follow it. */
static inline struct frontier eager_gemm_waits(const struct schedule *schedule,
                                               const struct footprint *gemm) {
    return result_may_be_flag(gemm) ? schedule->tails : schedule_conflicts(schedule, gemm);
}
