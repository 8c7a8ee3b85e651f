/* Runs an eager GEMM on a lane. */
#ifndef SIDESTREAM_POOL_EAGER_H
#define SIDESTREAM_POOL_EAGER_H

#include "shim/pool/pool.h"

/* Returns STAT_GEMMS_REROUTED and sets `status`, or else why the GEMM has not been issued. */
enum stat_counter eager_reroute(struct pool *pool, const struct gemm *gemm,
                                const struct policy_verdict *verdict, const struct gemm_call *call,
                                cublasStatus_t *status);

#endif
