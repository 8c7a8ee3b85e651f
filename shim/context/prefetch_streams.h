/* Prefetches in eager code. Each runs on a stream of the shim's own, beside one home stream, so
 * that none is stuck behind another home's work. Nothing waits for one, so they name only memory
 * whose free waits for the device anyway. */
#pragma once

#include "shim/base/locks.h"
#include "shim/context/prefetch_kernel.h"

enum {
    PREFETCH_STREAMS = 32
};

struct prefetch_stream {
    struct lock lock;
    uint64_t home; /* its identity */
    CUstream stream;
    CUevent fork, done;
};

struct prefetch_request {
    CUstream home; /* spelled out, and not capturing; the prefetch starts after its work so far */
    const struct prefetch_range *ranges;
    uint32_t count;
    bool home_waits, host_waits;
    const struct variant *variant; /* NULL for a hint */
};

/* Loads device memory into the L2 cache, and migrates managed memory. Ranges are rounded inward,
 * and those that are not such memory of the context's are left out. The context must be current.
 * Counts what it did, and returns the bytes. */
uint64_t prefetch_beside(struct context *context, const struct prefetch_request *request);

/* `waiter`, of any context, waits for all that have been issued. */
void prefetch_streams_join(struct context *context, CUstream waiter);

/* Makes no CUDA call. */
void prefetch_streams_forget(struct context *context);
