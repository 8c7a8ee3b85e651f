#include "driver/stream.h"

#include "driver/capture.h"
#include "driver/context.h"

CUstream stream_create(CUcontext context, unsigned int flags, int priority) {
    static uint64_t streams_created;
    CUstream stream = object_create(OBJECT_STREAM, sizeof *stream);
    stream->number = streams_created++;
    stream->context = context;
    stream->flags = flags;
    stream_set_priority(stream, priority);
    stream->sync_policy = CU_SYNC_POLICY_AUTO;
    stream->domain_map = (CUlaunchMemSyncDomainMap){.default_ = 0, .remote = 1};
    VECTOR_PUSH(context->streams, stream);
    return stream;
}

static void discard(CUstream stream) {
    op_release(stream->tail);
    VECTOR_FREE(stream->reported_nodes);
    VECTOR_FREE(stream->reported_data);
    free(stream);
}

void streams_destroy_all(CUcontext context) {
    for (size_t i = 0; i < context->streams.count; i++) {
        capture_abandon(context->streams.items[i]);
    }
    for (size_t i = 0; i < context->streams.count; i++) {
        CUstream stream = context->streams.items[i];
        if (!stream->destroyed) {
            object_retire(stream);
        }
        discard(stream);
    }
    VECTOR_FREE(context->streams);
}

static void discard_finished_streams(CUcontext context) {
    for (size_t i = context->streams.count; i-- > 0;) {
        CUstream stream = context->streams.items[i];
        if (stream->destroyed && !stream->capture &&
            (!stream->tail || host_has_observed(stream->tail->stamp))) {
            VECTOR_ERASE(context->streams, i);
            discard(stream);
        }
    }
}

static CUstream per_thread_stream(CUcontext context) {
    unsigned thread = caller_number();
    for (size_t i = 0; i < context->streams.count; i++) {
        if (context->streams.items[i]->owner_thread == thread) {
            return context->streams.items[i];
        }
    }
    CUstream stream = stream_create(context, CU_STREAM_DEFAULT, 0);
    stream->owner_thread = thread;
    return stream;
}

CUresult stream_resolve(CUstream *stream) {
    if (*stream && *stream != CU_STREAM_LEGACY && *stream != CU_STREAM_PER_THREAD) {
        return object_is(*stream, OBJECT_STREAM) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
    }
    CUcontext context;
    TRY(context_current(&context));
    bool per_thread = *stream ? *stream == CU_STREAM_PER_THREAD : caller.per_thread_default;
    *stream = per_thread ? per_thread_stream(context) : context->legacy;
    return CUDA_SUCCESS;
}

CUresult stream_for_work(CUstream *stream) {
    TRY(stream_resolve(stream));
    return capture_check_stream(*stream);
}

bool stream_is_legacy(CUstream stream) {
    return stream == stream->context->legacy;
}

bool stream_is_blocking(CUstream stream) {
    return !(stream->flags & CU_STREAM_NON_BLOCKING);
}

/* A new operation, not yet submitted, behind all that the stream must wait for. */
static struct op *next_op(CUstream stream) {
    CUcontext context = stream->context;
    struct op *op = op_create();
    op_after(op, stream->tail);
    op_after(op, context->barrier);
    if (stream_is_legacy(stream)) {
        for (size_t i = 0; i < context->streams.count; i++) {
            if (stream_is_blocking(context->streams.items[i])) {
                op_after(op, context->streams.items[i]->tail);
            }
        }
    } else if (stream_is_blocking(stream)) {
        op_after(op, context->legacy->tail);
    }
    return op;
}

static void set_tail(CUstream stream, struct op *op) {
    op_release(stream->tail);
    stream->tail = op;
}

void stream_add_marker(CUstream stream, struct op *also_after) {
    struct op *op = next_op(stream);
    op_after(op, also_after);
    op_submit_marker(op);
    set_tail(stream, op);
}

CUresult stream_enqueue(CUstream stream, const struct work *work) {
    TRY(stream_for_work(&stream));
    if (stream->capture) {
        capture_add(stream, work);
        return CUDA_SUCCESS;
    }
    struct op *op = next_op(stream);
    op_submit(op, work, (struct origin){.stream = stream->number});
    set_tail(stream, op);
    return CUDA_SUCCESS;
}

void stream_finish(CUstream stream) {
    struct op *op = next_op(stream);
    op_submit_marker(op);
    op_synchronize(op);
    op_release(op);
}

CUresult model_cuStreamCreateWithPriority(CUstream *stream, unsigned int flags, int priority) {
    CUcontext context;
    REQUIRE(stream && flags <= CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE);
    TRY(context_current(&context));
    *stream = stream_create(context, flags, priority);
    return CUDA_SUCCESS;
}

CUresult model_cuStreamCreate(CUstream *stream, unsigned int flags) {
    return model_cuStreamCreateWithPriority(stream, flags, 0);
}

CUresult model_cuStreamDestroy_v2(CUstream stream) {
    REQUIRE(object_is(stream, OBJECT_STREAM), CUDA_ERROR_INVALID_HANDLE);
    capture_stream_destroyed(stream);
    object_retire(stream);
    stream->destroyed = true;
    discard_finished_streams(stream->context);
    return CUDA_SUCCESS;
}

static CUresult resolve_for_host_wait(CUstream *stream) {
    TRY(stream_for_work(stream));
    if ((*stream)->capture) {
        return capture_invalidate((*stream)->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                  "the stream is being captured");
    }
    return capture_check_unsafe_call();
}

CUresult model_cuStreamSynchronize(CUstream stream) {
    TRY(resolve_for_host_wait(&stream));
    if (stream_is_legacy(stream)) {
        stream_finish(stream);
    } else {
        op_synchronize(stream->tail);
    }
    return CUDA_SUCCESS;
}

CUresult model_cuStreamQuery(CUstream stream) {
    TRY(resolve_for_host_wait(&stream));
    bool ready = op_poll(stream->tail);
    for (size_t i = 0; stream_is_legacy(stream) && i < stream->context->streams.count; i++) {
        CUstream other = stream->context->streams.items[i];
        if (other != stream && stream_is_blocking(other) && !op_poll(other->tail)) {
            ready = false;
        }
    }
    return ready ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

static CUresult resolve_for_question(CUstream *stream, const void *answer) {
    REQUIRE(answer, CUDA_ERROR_INVALID_VALUE);
    return stream_resolve(stream);
}

CUresult model_cuStreamGetFlags(CUstream stream, unsigned int *flags) {
    TRY(resolve_for_question(&stream, flags));
    *flags = stream->flags;
    return CUDA_SUCCESS;
}

CUresult model_cuStreamGetPriority(CUstream stream, int *priority) {
    TRY(resolve_for_question(&stream, priority));
    *priority = stream->priority;
    return CUDA_SUCCESS;
}

CUresult model_cuStreamGetId(CUstream stream, unsigned long long *id) {
    TRY(resolve_for_question(&stream, id));
    *id = stream->number;
    return CUDA_SUCCESS;
}

CUresult model_cuStreamGetDevice(CUstream stream, CUdevice *device) {
    TRY(resolve_for_question(&stream, device));
    *device = stream->context->device;
    return CUDA_SUCCESS;
}

CUresult model_cuStreamGetCtx(CUstream stream, CUcontext *context) {
    TRY(resolve_for_question(&stream, context));
    *context = stream->context;
    return CUDA_SUCCESS;
}

CUresult model_cuStreamGetGreenCtx(CUstream stream, CUgreenCtx *green) {
    TRY(resolve_for_question(&stream, green));
    *green = NULL;
    return CUDA_SUCCESS;
}

CUresult model_cuStreamGetCtx_v2(CUstream stream, CUcontext *context, CUgreenCtx *green) {
    if (green) {
        *green = NULL;
    }
    return model_cuStreamGetCtx(stream, context);
}

CUresult model_cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data) {
    REQUIRE(function, CUDA_ERROR_INVALID_VALUE);
    return stream_enqueue(stream, &(struct work){.type = CU_GRAPH_NODE_TYPE_HOST,
                                                 .host = {.function = function, .data = data}});
}

CUresult model_cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void *data,
                                   unsigned int flags) {
    REQUIRE(callback && !flags, CUDA_ERROR_INVALID_VALUE);
    struct work work = {.type = CU_GRAPH_NODE_TYPE_HOST,
                        .host = {.callback = callback, .stream = stream, .data = data}};
    TRY(stream_for_work(&stream));
    if (stream->capture) {
        return capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                  "a callback cannot be captured");
    }
    return stream_enqueue(stream, &work);
}
