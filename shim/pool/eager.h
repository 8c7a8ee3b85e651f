/* Runs an eager GEMM on a lane. */
#ifndef SIDESTREAM_POOL_EAGER_H
#define SIDESTREAM_POOL_EAGER_H

#include "shim/pool/pool.h"

/* Returns STAT_GEMMS_REROUTED and sets `status`, or else why the GEMM has not been issued. */
enum stat_counter eager_reroute_as(struct pool *pool, const struct gemm *gemm,
                                   const struct policy_verdict *verdict,
                                   const struct gemm_call *call, cublasStatus_t *status);

#define eager_reroute(pool, gemm, call, status)                                                    \
    eager_reroute_as(pool, gemm, &(struct policy_verdict){0}, call, status)

#endif
