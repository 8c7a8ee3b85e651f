#include "shim/pool/lane.h"

#include "shim/process/log.h"
#include "shim/real/driver.h"

bool lane_open(struct lane *lane) {
    RELAX_CAPTURE_MODE();
    for (uint32_t i = 0; i < LANE_EVENTS; i++) {
        if (!driver_provide_event(&lane->done[i])) {
            return false;
        }
    }
    CUstream stream = lane->stream;
    if (stream == NULL && driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS) {
        return false;
    }
    lane->stream = stream;
    return true;
}

bool lane_is_idle(const struct lane *lane) {
    RELAX_CAPTURE_MODE();
    return driver.cuEventQuery(lane->done[lane->latest]) == CUDA_SUCCESS;
}

bool lane_fork(const struct lane *lane, CUstream home, CUevent event) {
    return driver.cuEventRecord(event, home) == CUDA_SUCCESS &&
           driver.cuStreamWaitEvent(lane->stream, event, 0) == CUDA_SUCCESS;
}

/* The work is already on the lane, so if events fail us, blocking is the only sound way left. */
static void wait_on_host(const struct lane *lane, CUresult error) {
    /* After a fault on the device every call fails, and the program will hear of it itself. */
    RELAX_CAPTURE_MODE();
    if (driver.cuStreamSynchronize(lane->stream) == CUDA_SUCCESS) {
        WARN_ONCE("an event call failed with CUDA error %d, so the host waited for a lane", error);
    }
}

uint32_t lane_mark(struct lane *lane) {
    lane->latest = (lane->latest + 1) % LANE_EVENTS;
    CUresult status = driver.cuEventRecord(lane->done[lane->latest], lane->stream);
    if (status != CUDA_SUCCESS) {
        wait_on_host(lane, status);
    }
    return lane->latest;
}

void lane_join(const struct lane *lane, uint32_t tag, CUstream waiter) {
    CUresult status = driver.cuStreamWaitEvent(waiter, lane->done[tag], 0);
    if (status != CUDA_SUCCESS) {
        wait_on_host(lane, status);
    }
}

void lane_forget(struct lane *lane) {
    lane->home = NULL;
    lane->stream = NULL;
    memset(lane->done, 0, sizeof lane->done);
}
