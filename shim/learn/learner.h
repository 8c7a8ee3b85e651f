/* Learns the loops in each thread's eager GEMMs, and follows them. A learner is its thread's own.
 * Its lock guards its loops' CUDA objects against the end of their context, and the module's lock
 * guards the list of learners. */
#ifndef SIDESTREAM_LEARN_LEARNER_H
#define SIDESTREAM_LEARN_LEARNER_H

#include "shim/pool/pool.h"

/* Whether one of the thread's loops may come to act. */
extern _Thread_local bool learner_is_awake;

/* Around each eager GEMM that is no batch, while no capture is open. The first returns STAT_NONE if
 * rerouting the GEMM should pay, and else why not. */
enum stat_counter learner_before(const struct gemm_call *call, const struct policy_gemm *shape);
void learner_after(const struct gemm_call *call);

/* Makes no CUDA call. */
void learners_forget_pool(const struct pool *pool);

#endif
