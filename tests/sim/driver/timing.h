/* The virtual time that work takes. By default that is a fixed time and its bytes'. Settings add a
 * cache, noise and costs for forks, purely so that tests can plant optima for the shim to find:
 * none of it predicts a GPU. Guarded by the driver lock. */
#ifndef SIM_TIMING_H
#define SIM_TIMING_H

#include "driver/work.h"

uint64_t timing_bytes_per_nanosecond(void);
bool timing_has_cache(void);

/* When the work ends, if it may begin at `start`. Prefetches must come before their readers. */
uint64_t timing_finish(const struct work *work, const struct footprint *footprint, uint64_t start);

/* What noise and drift add to a graph's launch of that length. */
uint64_t timing_disturbance(uint64_t nanoseconds, uint64_t launch);

#endif
