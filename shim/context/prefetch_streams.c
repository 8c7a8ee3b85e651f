#include "shim/context/prefetch_streams.h"
#include "shim/context/home.h"
#include "shim/context/safe_point.h"
#include "shim/describe/memory.h"
#include "shim/observe/trace.h"

static bool take_for(struct prefetch_stream *side, uint64_t home) {
    RELAX_CAPTURE_MODE();
    if (side->stream != NULL && driver.cuEventQuery(side->done) != CUDA_SUCCESS) {
        return false;
    }
    if (!driver_provide_event(&side->fork) || !driver_provide_event(&side->done) ||
        !driver_provide_stream(&side->stream)) {
        return false;
    }
    side->home = home;
    TRACE(trace_name_prefetch_stream(side->stream));
    return true;
}

/* The home's own, or else one that is idle. NULL if all are busy. */
static struct prefetch_stream *lock_stream(struct context *context, uint64_t home) {
    for (uint32_t i = 0; i < 2 * PREFETCH_STREAMS; i++) {
        struct prefetch_stream *side = &context->prefetch_streams[i % PREFETCH_STREAMS];
        if (lock_try(&side->lock, NULL)) {
            if (i < PREFETCH_STREAMS ? side->stream != NULL && side->home == home
                                     : take_for(side, home)) {
                return side;
            }
            lock_leave(&side->lock);
        }
    }
    return NULL;
}

/* One request, as it is sorted into launches of the kernel and migrations. */
struct batch {
    const struct context *context;
    CUstream stream;
    const struct variant *variant;
    struct prefetch_launch for_kernel;
    int64_t launches, loaded_bytes, migrations, migrated_bytes;
};

static void launch_gathered(struct batch *batch) {
    struct prefetch_ranges *ranges = &batch->for_kernel.ranges;
    if (ranges->count != 0 &&
        prefetch_kernel_launch(batch->context, batch->variant, &batch->for_kernel, batch->stream) ==
            CUDA_SUCCESS) {
        batch->launches++;
        for (uint64_t i = 0; i < ranges->count; i++) {
            batch->loaded_bytes += (int64_t)prefetch_range_bytes(&ranges->range[i]);
        }
    }
    ranges->count = 0;
}

static void add_range(struct batch *batch, struct prefetch_range range) {
    const struct context *context = batch->context;
    CUdevice device = 0;
    if (!prefetch_range_align(&range) || !memory_find_device(range.address, &device)) {
        return;
    }
    bool migrates = device == ANY_DEVICE;
    struct memory_claim claim = {range.address, prefetch_range_end(&range),
                                 migrates ? USE_MIGRATION : USE_GUESS};
    if (!(migrates || context->prefetch_kernel != NULL) ||
        !memory_watch(&claim, 1, context->device, context->cuda)) {
        return;
    }
    struct prefetch_ranges *ranges = &batch->for_kernel.ranges;
    CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, context->device};
    if (!migrates) {
        ranges->range[ranges->count++] = range;
    } else if (driver.cuMemPrefetchAsync_v2(claim.begin, claim.end - claim.begin, location, 0,
                                            batch->stream) == CUDA_SUCCESS) {
        batch->migrations++;
        batch->migrated_bytes += (int64_t)(claim.end - claim.begin);
    }
    if (ranges->count == PREFETCH_MAX_RANGES) {
        launch_gathered(batch);
    }
}

/* Returns the event at its end, or NULL. */
static CUevent issue(struct context *context, const struct prefetch_request *request,
                     struct batch *batch) {
    HOLD_SHARED(&context->prefetches);
    struct prefetch_stream *side = lock_stream(context, stream_identity(request->home));
    if (side == NULL) {
        return NULL;
    }
    batch->stream = side->stream;
    bool forked = record_outside_capture(side->fork, request->home) &&
                  driver.cuStreamWaitEvent(side->stream, side->fork, 0) == CUDA_SUCCESS;
    for (uint32_t i = 0; forked && i < request->count; i++) {
        add_range(batch, request->ranges[i]);
    }
    launch_gathered(batch);
    CUevent done =
        forked && INSIST(driver.cuEventRecord(side->done, side->stream)) ? side->done : NULL;
    if (done != NULL && request->home_waits) {
        driver.cuStreamWaitEvent(request->home, done, 0);
    }
    lock_leave(&side->lock);
    return done;
}

uint64_t prefetch_beside(struct context *context, const struct prefetch_request *request) {
    struct batch batch = {.context = context, .variant = request->variant};
    CUevent done = issue(context, request, &batch);
    if (batch.launches != 0) {
        counts_add(COUNT_PREFETCHES, batch.launches);
        counts_add(COUNT_PREFETCH_BYTES, batch.loaded_bytes);
        TRACE(trace_prefetch(request->home, context->device, (uint64_t)batch.loaded_bytes, false));
    }
    if (batch.migrations != 0) {
        counts_add(COUNT_MIGRATIONS, batch.migrations);
        counts_add(COUNT_MIGRATED_BYTES, batch.migrated_bytes);
        TRACE(trace_prefetch(request->home, context->device, (uint64_t)batch.migrated_bytes, true));
    }
    if (done != NULL && request->host_waits && batch.launches + batch.migrations != 0) {
        driver_wait_for(done, NULL);
    }
    return (uint64_t)(batch.loaded_bytes + batch.migrated_bytes);
}

void prefetch_streams_join(struct context *context, CUstream waiter) {
    for (uint32_t i = 0; i < PREFETCH_STREAMS; i++) {
        HOLD(&context->prefetch_streams[i].lock);
        if (context->prefetch_streams[i].stream != NULL) {
            driver_wait_for(context->prefetch_streams[i].done, waiter);
        }
    }
}

void prefetch_streams_forget(struct context *context) {
    for (struct prefetch_stream *side = context->prefetch_streams;
         side < context->prefetch_streams + PREFETCH_STREAMS; side++) {
        side->stream = NULL;
        side->fork = side->done = NULL;
    }
}
