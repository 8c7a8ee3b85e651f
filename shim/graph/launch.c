/* Which of a graph and its twins a launch takes, and in what order. */
#include "shim/base/process.h"
#include "shim/context/home.h"
#include "shim/context/safe_point.h"
#include "shim/graph/replay.h"
#include "shim/observe/trace.h"

struct launch {
    struct replay *replay;
    CUstream stream;
    CUresult (*call)(CUgraphExec, CUstream);
    bool is_marked; /* so that a twin can follow it, on any stream */
    bool is_timed;
};

/* True if the fence is now the replay's. */
static bool mark(const struct launch *launch, CUgraphExec exec, struct fence *fence) {
    struct replay *replay = launch->replay;
    if (fence != NULL && INSIST(driver.cuEventRecord(fence->event, launch->stream))) {
        replay->twins.marked = exec;
        replay->unmarked_on = 0;
        return true;
    }
    if (exec == replay->twins.plain) {
        replay->unmarked_on = stream_identity(launch->stream);
    } else {
        /* The twin is under way, so blocking is the only sound way left. */
        RELAX_CAPTURE_MODE();
        (void)INSIST(driver.cuStreamSynchronize(launch->stream));
    }
    return false;
}

static CUresult issue(const struct launch *launch, CUgraphExec exec, struct plan_summary *summary) {
    struct replay *replay = launch->replay;
    if (replay->twins.fence != NULL && replay->unmarked_on == 0 && replay->twins.marked != exec) {
        driver_wait_for(replay->twins.fence->event, launch->stream);
    }
    if (launch->is_timed) {
        guard_start_clock(&replay->twins.guard, launch->stream);
    }
    TRACE(trace_replay(launch->stream, replay->owned.context->device, summary));
    CUresult status = launch->call(exec, launch->stream);
    TRACE(trace_end());
    if (launch->is_timed && status == CUDA_SUCCESS) {
        guard_stop_clock(&replay->twins.guard, launch->stream, 1);
    }
    return status;
}

/* With no twin, the plain graph. */
static CUresult launch_in_order(const struct launch *launch, const struct twin *twin) {
    struct replay *replay = launch->replay;
    CUgraphExec exec = twin != NULL ? twin->exec : replay->twins.plain;
    /* The memory of a twin that is gone may still be waiting for the last fence. */
    struct fence *fence =
        launch->is_marked && replay->twins.fence != NULL && replay->twins.fence->users == 1
            ? replay->twins.fence
            : NULL;
    if (launch->is_marked && fence == NULL && (fence = fence_new()) == NULL && twin != NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    CUresult status = issue(launch, exec, twin != NULL ? twin->summary : NULL);
    bool is_marked = status == CUDA_SUCCESS && mark(launch, exec, fence);
    if (fence != replay->twins.fence) {
        fence_release(replay->owned.context, is_marked ? replay->twins.fence : fence);
        replay->twins.fence = is_marked ? fence : replay->twins.fence;
    }
    return status;
}

static bool launch_twin(const struct launch *launch, struct twin *twin) {
    HOLD_SHARED(&twin->context->prefetches);
    if (!twin_is_sound(twin) || launch_in_order(launch, twin) != CUDA_SUCCESS) {
        return false;
    }
    twin->has_run = true;
    twin_count_replay(twin);
    return true;
}

static CUresult launch_plain(const struct launch *launch, enum outcome if_moved) {
    CUresult status = launch_in_order(launch, NULL);
    if (status == CUDA_SUCCESS) {
        counts_add_launch(&launch->replay->gemms, if_moved);
    }
    return status;
}

static CUresult sit_out(const struct launch *launch, enum outcome if_moved) {
    if (twin_set_is_live(&launch->replay->twins)) {
        guard_sit_out(&launch->replay->twins.guard);
    }
    return launch_plain(launch, if_moved);
}

static CUresult choose_and_launch(struct launch *launch) {
    struct replay *replay = launch->replay;
    if (!process_may_act() || thread_is_paused()) {
        return sit_out(launch, process.disabled ? INLINE_DISABLED : INLINE_SWITCHED_OFF);
    }
    replay_mend_twins(replay);
    if (!twin_set_is_live(&replay->twins) ||
        driver_current_context() != replay->owned.context->cuda) {
        return sit_out(launch, replay->has_lost ? INLINE_NO_GAIN : INLINE_NO_BRANCH);
    }
    launch->is_marked = true;
    /* Only the plain graph can follow a launch on another stream that left no mark. */
    if (replay->unmarked_on != 0 && replay->unmarked_on != stream_identity(launch->stream)) {
        return sit_out(launch, INLINE_NO_BRANCH);
    }
    struct variant variant = guard_choose(&replay->twins.guard);
    replay_drop_losers(replay);
    struct twin *twin = twin_set_provide(&replay->twins, &variant);
    bool is_plain = variant_features(&variant) == 0;
    launch->is_timed = true;
    if (twin != NULL && launch_twin(launch, twin)) {
        return CUDA_SUCCESS;
    }
    launch->is_timed = is_plain;
    launch->is_marked = twin_set_is_live(&replay->twins);
    return launch_plain(launch, is_plain ? INLINE_NO_GAIN : INLINE_MEMORY);
}

CUresult replay_launch(struct replay *replay, CUstream stream,
                       CUresult (*call)(CUgraphExec, CUstream)) {
    if (captures_open != 0 && driver_is_capturing(stream)) {
        return call(replay->twins.plain, stream);
    }
    HOLD(&replay->lock);
    CUresult status = choose_and_launch(&(struct launch){replay, stream, .call = call});
    if (status == CUDA_SUCCESS) {
        counts_add_launch(&replay->children, INLINE_CAPTURE);
        replay->launches_since_update++;
    }
    return status;
}
