#include "driver/event.h"

#include "driver/capture.h"
#include "driver/context.h"
#include "driver/queue.h"
#include "driver/stream.h"

void event_set(CUevent event, struct op *recorded) {
    op_assign(&event->recorded, recorded);
    event->capture_id = 0;
    VECTOR_FREE(event->captured.list);
}

static void destroy(CUevent event) {
    event_set(event, NULL);
    object_destroy(event);
}

void events_destroy_all(CUcontext context) {
    for (size_t i = 0; i < context->events.count; i++) {
        destroy(context->events.items[i]);
    }
    VECTOR_FREE(context->events);
}

CUresult model_cuEventCreate(CUevent *event, unsigned int flags) {
    CUcontext context;
    REQUIRE(event && flags < 2 * CU_EVENT_INTERPROCESS, CUDA_ERROR_INVALID_VALUE);
    TRY(context_current(&context));
    *event = object_create(OBJECT_EVENT, sizeof **event);
    (*event)->context = context;
    (*event)->flags = flags;
    (*event)->index = context->events.count;
    VECTOR_PUSH(context->events, *event);
    return CUDA_SUCCESS;
}

CUresult model_cuEventDestroy_v2(CUevent event) {
    REQUIRE(object_is(event, OBJECT_EVENT), CUDA_ERROR_INVALID_HANDLE);
    CUevent last = event->context->events.items[--event->context->events.count];
    last->index = event->index;
    event->context->events.items[event->index] = last;
    destroy(event);
    return CUDA_SUCCESS;
}

CUresult model_cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned int flags) {
    REQUIRE(object_is(event, OBJECT_EVENT), CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(flags <= CU_EVENT_RECORD_EXTERNAL, CUDA_ERROR_INVALID_VALUE);
    TRY(stream_for_work(&stream));
    REQUIRE(event->context == stream->context, CUDA_ERROR_INVALID_HANDLE);
    if (flags == CU_EVENT_RECORD_EXTERNAL) {
        REQUIRE(stream->capture, CUDA_ERROR_ILLEGAL_STATE);
        capture_add(stream,
                    &(struct work){.type = CU_GRAPH_NODE_TYPE_EVENT_RECORD, .event = event});
    } else if (stream->capture) {
        event_set(event, NULL);
        event->capture_id = stream->capture->id;
        edges_merge(&event->captured, &stream->capture_tail);
    } else {
        stream_add_marker(stream, NULL);
        event_set(event, stream->tail);
        if (event->flags & CU_EVENT_INTERPROCESS) {
            (void)queue_advance(stream->tail); /* no other process can make this one's work run */
        }
    }
    return CUDA_SUCCESS;
}

CUresult model_cuEventRecord(CUevent event, CUstream stream) {
    return model_cuEventRecordWithFlags(event, stream, 0);
}

CUresult model_cuStreamWaitEvent(CUstream stream, CUevent event, unsigned int flags) {
    REQUIRE(object_is(event, OBJECT_EVENT), CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(flags <= CU_EVENT_WAIT_EXTERNAL, CUDA_ERROR_INVALID_VALUE);
    TRY(stream_for_work(&stream));
    if (flags == CU_EVENT_WAIT_EXTERNAL) {
        REQUIRE(stream->capture, CUDA_ERROR_ILLEGAL_STATE);
        capture_add(stream, &(struct work){.type = CU_GRAPH_NODE_TYPE_WAIT_EVENT, .event = event});
    } else if (event->capture_id) {
        struct capture *capture = capture_by_id(event->capture_id);
        REQUIRE(capture, CUDA_ERROR_CAPTURED_EVENT);
        return capture_join(capture, stream, &event->captured);
    } else if (!stream->capture) {
        stream_add_marker(stream, event->recorded);
    } else if (event->recorded) {
        return capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                                  "the event was recorded outside the capture");
    }
    return CUDA_SUCCESS;
}

static CUresult check_not_captured(CUevent event) {
    REQUIRE(object_is(event, OBJECT_EVENT), CUDA_ERROR_INVALID_HANDLE);
    struct capture *capture = capture_by_id(event->capture_id);
    if (capture) {
        return capture_invalidate(capture, CUDA_ERROR_CAPTURED_EVENT,
                                  "the event is being captured");
    }
    return event->capture_id ? CUDA_ERROR_CAPTURED_EVENT : CUDA_SUCCESS;
}

CUresult event_record_context(CUevent event, CUcontext context) {
    REQUIRE(object_is(event, OBJECT_EVENT) && event->context == context_owner(context),
            CUDA_ERROR_INVALID_HANDLE);
    TRY(capture_forbid_in_context(context));
    struct op *pending = context_mark(context);
    event_set(event, pending);
    op_release(pending);
    return CUDA_SUCCESS;
}

CUresult event_hold_context(CUevent event, CUcontext context) {
    CUresult result = check_not_captured(event);
    REQUIRE(result != CUDA_ERROR_CAPTURED_EVENT, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    TRY(result);
    TRY(capture_forbid_in_context(context));
    struct op *barrier = op_create();
    op_after(barrier, context->barrier);
    op_after(barrier, event->recorded);
    op_submit_marker(barrier);
    op_assign(&context->barrier, barrier);
    op_release(barrier);
    return CUDA_SUCCESS;
}

CUresult model_cuCtxRecordEvent(CUcontext context, CUevent event) {
    TRY(context_resolve(&context));
    return event_record_context(event, context);
}

CUresult model_cuCtxWaitEvent(CUcontext context, CUevent event) {
    TRY(context_resolve(&context));
    return event_hold_context(event, context);
}

CUresult model_cuEventQuery(CUevent event) {
    TRY(check_not_captured(event));
    TRY(capture_check_unsafe_call());
    return op_poll(event->recorded) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult model_cuEventSynchronize(CUevent event) {
    TRY(check_not_captured(event));
    TRY(capture_check_unsafe_call());
    op_synchronize(event->recorded);
    return CUDA_SUCCESS;
}

CUresult model_cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end) {
    REQUIRE(milliseconds, CUDA_ERROR_INVALID_VALUE);
    TRY(check_not_captured(start));
    TRY(check_not_captured(end));
    REQUIRE(start->recorded && end->recorded &&
                !((start->flags | end->flags) & CU_EVENT_DISABLE_TIMING),
            CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(op_poll(end->recorded) && op_poll(start->recorded), CUDA_ERROR_NOT_READY);
    *milliseconds =
        (float)(((double)end->recorded->finish_time - (double)start->recorded->finish_time) / 1e6);
    return CUDA_SUCCESS;
}

CUresult model_cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    return model_cuEventElapsedTime_v2(milliseconds, start, end);
}
