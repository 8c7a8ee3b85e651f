/* What a capture allows. */
#include "support.h"

RULE(a_fork_must_be_joined, "illegal-capture") {
    cudaStream_t a = new_stream(0), b = new_stream(0);
    void *x = device_buffer(BYTES);
    begin_capture(a);
    order(a, b);
    fill(x, 4, b);
    if (!wrong) {
        order(b, a);
    }
    cudaGraphExec_t exec = instantiate(end_capture(a));
    CHECK(first_byte(x) == 0);
    OK(cudaGraphLaunch(exec, a));
    CHECK(first_byte(x) == 4);
}

/* As NCCL leaves its own streams. */
RULE(a_fork_may_end_behind_an_added_node_but_not_with_work_before_it, "illegal-capture") {
    cudaStream_t a = new_stream(0), b = new_stream(0);
    void *x = device_buffer(BYTES);
    enum cudaStreamCaptureStatus status;
    cudaGraph_t graph;
    const cudaGraphNode_t *tail;
    size_t count;
    cudaGraphNode_t added;
    begin_capture(a);
    fill(x, 1, a);
    order(a, b);
    if (wrong) {
        fill(x, 2, b);
    }
    OK(cudaStreamGetCaptureInfo(b, &status, NULL, &graph, &tail, NULL, &count));
    OK(cudaGraphAddEventRecordNode(&added, graph, tail, count, new_event()));
    OK(cudaStreamUpdateCaptureDependencies(b, &added, NULL, 1, cudaStreamSetCaptureDependencies));
    CHECK(result_of(instantiate(end_capture(a)), x) == 1);
}

RULE(a_blocking_capture_bars_the_legacy_stream, "illegal-capture") {
    cudaStream_t stream = new_stream(wrong ? 0 : cudaStreamNonBlocking);
    void *x = device_buffer(BYTES);
    begin_capture(stream);
    fill(x, 1, NULL);
    end_capture(stream);
}

RULE(a_capture_cannot_wait_for_outside_work, "illegal-capture") {
    cudaStream_t a = new_stream(0), b = new_stream(0);
    cudaEvent_t event = new_event();
    OK(cudaEventRecord(event, b));
    begin_capture(a);
    OK(cudaStreamWaitEvent(a, event, wrong ? 0 : cudaEventWaitExternal));
    OK(cudaGraphLaunch(instantiate(end_capture(a)), a));
}

RULE(captures_cannot_merge, "illegal-capture") {
    cudaStream_t a = new_stream(0), b = new_stream(0);
    begin_capture(a);
    begin_capture(b);
    order(a, wrong ? b : a);
    end_capture(a);
    end_capture(b);
}

RULE(a_captured_event_cannot_be_queried, "illegal-capture") {
    cudaStream_t stream = new_stream(0);
    cudaEvent_t event = new_event();
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    OK(cudaEventRecord(event, stream));
    OK(cudaEventQuery(wrong ? event : new_event()));
    end_capture(stream);
}

static void *allocate_memory(void *unused) {
    device_buffer(BYTES);
    return unused;
}

RULE(a_global_capture_bars_allocation_in_other_threads, "illegal-capture") {
    cudaStream_t stream = new_stream(0);
    OK(cudaStreamBeginCapture(stream, wrong ? cudaStreamCaptureModeGlobal
                                            : cudaStreamCaptureModeThreadLocal));
    on_another_thread(allocate_memory, NULL);
    end_capture(stream);
}

RULE(a_relaxed_thread_may_allocate, "illegal-capture") {
    cudaStream_t stream = new_stream(0);
    enum cudaStreamCaptureMode mode =
        wrong ? cudaStreamCaptureModeThreadLocal : cudaStreamCaptureModeRelaxed;
    begin_capture(stream);
    OK(cudaThreadExchangeStreamCaptureMode(&mode));
    device_buffer(BYTES);
    end_capture(stream);
}

RULE(no_thread_may_create_a_handle_in_a_capture, "illegal-capture") {
    cudaStream_t stream = new_stream(0);
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    OK(cudaThreadExchangeStreamCaptureMode(&mode));
    if (wrong) {
        begin_capture(stream);
    }
    new_handle(stream);
}

static void *destroy_handle(void *handle) {
    OK(cublasDestroy(handle));
    return NULL;
}

RULE(destroying_a_handle_breaks_any_capture, "illegal-capture") {
    cudaStream_t stream = new_stream(0);
    cublasHandle_t handle = new_handle(NULL);
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    if (!wrong) {
        end_capture(stream);
    }
    on_another_thread(destroy_handle, handle);
}

CASE(a_failed_capture_can_be_tolerated) {
    OK(setenv("SIDESTREAM_SIM_ALLOW_FAILED_CAPTURE", "1", 1));
    cudaStream_t stream = new_stream(0);
    void *x = device_buffer(BYTES);
    cudaGraph_t graph;
    begin_capture(stream);
    CHECK(cudaStreamSynchronize(stream) == cudaErrorStreamCaptureUnsupported);
    CHECK(cudaMemsetAsync(x, 1, BYTES, stream) == cudaErrorStreamCaptureInvalidated);
    CHECK(cudaStreamEndCapture(stream, &graph) == cudaErrorStreamCaptureInvalidated && !graph);
    fill(x, 3, stream);
    CHECK(first_byte(x) == 3);
}

RULE(capture_dependencies_can_be_set, "race") {
    cudaStream_t stream = new_stream(0);
    void *x = device_buffer(BYTES);
    begin_capture(stream);
    fill(x, 1, stream);
    cudaGraph_t graph = end_capture(stream);
    cudaGraphNode_t node;
    size_t count = 1;
    OK(cudaGraphGetNodes(graph, &node, &count));
    OK(cudaStreamBeginCaptureToGraph(stream, graph, NULL, NULL, 0, cudaStreamCaptureModeGlobal));
    OK(cudaStreamUpdateCaptureDependencies(stream, &node, NULL, wrong ? 0 : 1,
                                           cudaStreamSetCaptureDependencies));
    fill(x, 2, stream);
    CHECK(end_capture(stream) == graph);
    OK(cudaGraphLaunch(instantiate(graph), stream));
    CHECK(first_byte(x) == 2);
}

RULE(a_forked_stream_stays_in_its_capture, "illegal-capture") {
    cudaStream_t a = new_stream(0), b = new_stream(0);
    begin_capture(a);
    order(a, b);
    order(b, a);
    if (!wrong) {
        end_capture(a);
    }
    OK(cudaStreamSynchronize(b));
}
