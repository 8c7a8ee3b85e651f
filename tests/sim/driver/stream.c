#include "driver/stream.h"

#include "driver/capture.h"
#include "driver/context.h"

/* The handles of destroyed streams. The latest is given out next, as an allocator would. */
static VECTOR(CUstream) spare_handles;

CUstream stream_create(CUcontext context, unsigned int flags, int priority) {
    static uint64_t streams_created;
    CUstream stream = spare_handles.count ? spare_handles.items[--spare_handles.count]
                                          : object_create(OBJECT_STREAM, sizeof *stream);
    *stream = (struct CUstream_st){.object = stream->object,
                                   .number = streams_created++,
                                   .context = context_owner(context),
                                   .green = context->parent ? context : NULL,
                                   .flags = flags};
    stream_set_priority(stream, priority);
    stream->sync_policy = CU_SYNC_POLICY_AUTO;
    stream->domain_map = (CUlaunchMemSyncDomainMap){.default_ = 0, .remote = 1};
    VECTOR_PUSH(stream->context->streams, stream);
    return stream;
}

/* Frees the handle for reuse. A copy takes the stream's place in its context and its capture. */
static void give_up_handle(CUstream *place) {
    CUstream handle = *place;
    handle->destroyed = true;
    *place = memcpy(allocate(sizeof *handle), handle, sizeof *handle);
    capture_stream_moved(handle, *place);
    VECTOR_PUSH(spare_handles, handle);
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
        CUstream *place = &context->streams.items[i];
        if (!(*place)->destroyed) {
            give_up_handle(place);
        }
        discard(*place);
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

static CUresult check_handle(CUstream stream) {
    REQUIRE(object_is(stream, OBJECT_STREAM) && !stream->destroyed, CUDA_ERROR_INVALID_HANDLE);
    return stream_context(stream)->active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult stream_resolve(CUstream *stream) {
    if (*stream && *stream != CU_STREAM_LEGACY && *stream != CU_STREAM_PER_THREAD) {
        return check_handle(*stream);
    }
    CUcontext context = NULL;
    TRY(context_resolve(&context));
    bool per_thread = *stream ? *stream == CU_STREAM_PER_THREAD : caller.per_thread_default;
    REQUIRE(!per_thread || !context->parent, CUDA_ERROR_INVALID_HANDLE);
    *stream = per_thread ? per_thread_stream(context) : context->legacy;
    return CUDA_SUCCESS;
}

CUresult stream_for_work(CUstream *stream) {
    TRY(stream_resolve(stream));
    return capture_check_stream(*stream);
}

CUcontext stream_context(CUstream stream) {
    return stream->green ? stream->green : stream->context;
}

bool stream_is_in(CUstream stream, CUcontext context) {
    return stream->context == context || stream->green == context;
}

bool stream_is_legacy(CUstream stream) {
    return stream == stream_context(stream)->legacy;
}

bool stream_obeys(CUstream stream, CUstream legacy) {
    return !(stream->flags & CU_STREAM_NON_BLOCKING) && stream_context(stream)->legacy == legacy;
}

struct origin stream_origin(CUstream stream) {
    return (struct origin){.stream = stream->number,
                           .priority = stream->priority,
                           .sm_count = stream_context(stream)->sm_count};
}

/* Streams share hardware queues in turn, and a queue starts its work in order. */
static uint64_t *queue_time(CUstream stream) {
    static uint64_t queues;
    if (!queues) {
        const char *text = getenv("CUDA_DEVICE_MAX_CONNECTIONS");
        uint64_t wanted = text ? strtoull(text, NULL, 10) : 0;
        queues = wanted ? min_u64(wanted, MAX_HARDWARE_QUEUES) : 8;
    }
    return &stream->context->queue_times[stream->number % queues];
}

/* A new operation, not yet submitted, behind all that the stream must wait for. */
static struct op *next_op(CUstream stream, bool may_begin_early) {
    CUcontext context = stream->context;
    struct op *op = op_create();
    if (may_begin_early && stream->tail && stream->tail->lets_next_begin) {
        op_beside(op, stream->tail);
    } else {
        op_after(op, stream->tail);
    }
    op_after(op, context->barrier);
    op_after(op, stream_context(stream)->barrier);
    CUstream legacy = stream_context(stream)->legacy;
    if (stream == legacy) {
        for (size_t i = 0; i < context->streams.count; i++) {
            if (context->streams.items[i] != stream &&
                stream_obeys(context->streams.items[i], legacy)) {
                op_after(op, context->streams.items[i]->tail);
            }
        }
    } else if (stream_obeys(stream, legacy)) {
        op_after(op, legacy->tail);
    }
    return op;
}

static void set_tail(CUstream stream, struct op *op) {
    op_release(stream->tail);
    stream->tail = op;
}

void stream_add_marker(CUstream stream, struct op *also_after) {
    /* Nothing promises that an event between two kernels keeps them apart. */
    struct op *op = next_op(stream, true);
    op->lets_next_begin = true;
    op_after(op, also_after);
    op->finish_time += also_after ? join_nanoseconds() : 0;
    op_submit_marker(op);
    set_tail(stream, op);
}

CUresult stream_enqueue(CUstream stream, const struct work *work) {
    TRY(stream_for_work(&stream));
    struct work partitioned;
    if (stream->green && work->type == CU_GRAPH_NODE_TYPE_KERNEL) {
        partitioned = *work;
        partitioned.kernel.sm_count = stream->green->sm_count;
        work = &partitioned;
    }
    if (stream->capture) {
        capture_add(stream, work);
        return CUDA_SUCCESS;
    }
    struct op *op = next_op(stream, work_starts_early(work));
    struct origin origin = stream_origin(stream);
    origin.queue_time = queue_time(stream);
    op_submit(op, work, origin);
    set_tail(stream, op);
    return CUDA_SUCCESS;
}

void stream_enqueue_unordered(CUstream stream, const struct work *works, size_t count) {
    struct op *end = next_op(stream, false);
    for (size_t i = 0; i < count; i++) {
        struct op *op = next_op(stream, false);
        op_submit(op, &works[i], stream_origin(stream));
        op_after(end, op);
        op_release(op);
    }
    op_submit_marker(end);
    set_tail(stream, end);
}

void stream_finish(CUstream stream) {
    struct op *op = next_op(stream, false);
    op_submit_marker(op);
    op_synchronize(op);
    op_release(op);
}

CUresult model_cuStreamCreateWithPriority(CUstream *stream, unsigned int flags, int priority) {
    CUcontext context = NULL;
    REQUIRE(stream && flags <= CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE);
    TRY(context_resolve(&context));
    *stream = stream_create(context, flags, priority);
    return CUDA_SUCCESS;
}

CUresult model_cuStreamCreate(CUstream *stream, unsigned int flags) {
    return model_cuStreamCreateWithPriority(stream, flags, 0);
}

CUresult model_cuStreamDestroy_v2(CUstream stream) {
    TRY(check_handle(stream));
    capture_stream_destroyed(stream);
    CUstream *place = stream->context->streams.items;
    while (*place != stream) {
        place++;
    }
    give_up_handle(place);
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
        if (other != stream && stream_obeys(other, stream) && !op_poll(other->tail)) {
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
    *context = stream_context(stream);
    (*context)->converted = true;
    return CUDA_SUCCESS;
}

CUresult model_cuStreamGetGreenCtx(CUstream stream, CUgreenCtx *green) {
    TRY(resolve_for_question(&stream, green));
    *green = (CUgreenCtx)stream->green;
    return CUDA_SUCCESS;
}

CUresult model_cuStreamGetCtx_v2(CUstream stream, CUcontext *context, CUgreenCtx *green) {
    TRY(resolve_for_question(&stream, context));
    *context = stream->context;
    return green ? model_cuStreamGetGreenCtx(stream, green) : CUDA_SUCCESS;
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
