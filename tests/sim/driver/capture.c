#include "driver/capture.h"

#include "driver/context.h"
#include "driver/stream.h"

static VECTOR(struct capture *) captures;

struct capture *capture_by_id(uint64_t id) {
    for (size_t i = 0; i < captures.count; i++) {
        if (captures.items[i]->id == id) {
            return captures.items[i];
        }
    }
    return NULL;
}

CUresult capture_invalidate(struct capture *capture, CUresult error, const char *why) {
    if (!setting("SIDESTREAM_SIM_ALLOW_FAILED_CAPTURE", 0)) {
        fault("illegal-capture", "%s: %s", caller.function, why);
    }
    capture->invalidated = true;
    return error;
}

static bool bars_unsafe_calls(const struct capture *capture) {
    if (caller.capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) {
        return false;
    }
    if (capture->thread == &caller) {
        return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    }
    return capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           caller.capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult capture_check_unsafe_call(void) {
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < captures.count; i++) {
        struct capture *capture = captures.items[i];
        if (bars_unsafe_calls(capture)) {
            result = capture_invalidate(
                capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                capture->thread == &caller ? "unsafe while this thread captures"
                                           : "unsafe while another thread captures in global mode");
        }
    }
    return result;
}

static bool has_stream(const struct capture *capture, CUcontext context, bool only_blocking) {
    for (size_t i = 0; i < capture->streams.count; i++) {
        CUstream stream = capture->streams.items[i];
        if (only_blocking ? stream_obeys(stream, context->legacy) : stream_is_in(stream, context)) {
            return true;
        }
    }
    return false;
}

CUresult capture_forbid_in_context(CUcontext context) {
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < captures.count; i++) {
        if (has_stream(captures.items[i], context, false)) {
            result = capture_invalidate(captures.items[i], CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                        "a stream of the context is being captured");
        }
    }
    return result;
}

/* The capture that the stream would depend on by the legacy stream's rule. */
static struct capture *implicit_capture(CUstream stream) {
    for (size_t i = 0; stream_is_legacy(stream) && i < captures.count; i++) {
        if (has_stream(captures.items[i], stream_context(stream), true)) {
            return captures.items[i];
        }
    }
    return NULL;
}

CUresult capture_check_stream(CUstream stream) {
    struct capture *implicit = implicit_capture(stream);
    if (implicit) {
        return capture_invalidate(
            implicit, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
            "the legacy stream is used while a blocking stream is being captured");
    }
    return stream->capture && stream->capture->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                                                           : CUDA_SUCCESS;
}

void capture_add(CUstream stream, const struct work *work) {
    CUgraphNode node = graph_add(stream->capture->graph, work);
    bool is_kernel = work->type == CU_GRAPH_NODE_TYPE_KERNEL;
    node->was_captured = true;
    bool starts_early = work_starts_early(work);
    for (size_t i = 0; i < stream->capture_tail.list.count; i++) {
        struct edge edge = stream->capture_tail.list.items[i];
        if (starts_early && edge.from->work.type == CU_GRAPH_NODE_TYPE_KERNEL) {
            edge.data = (CUgraphEdgeData){.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                                          .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
        }
        edges_add(&node->incoming, edge);
    }
    if (is_kernel) {
        stream_pass_on_attributes(stream, &node->work.kernel);
    }
    stream->capture_tail.list.count = 0;
    edges_add(&stream->capture_tail, (struct edge){.from = node});
}

CUresult capture_join(struct capture *capture, CUstream stream, const struct edges *nodes) {
    REQUIRE(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    if (stream_is_legacy(stream)) {
        return capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                                  "the legacy stream cannot join a capture");
    }
    if (stream->capture && stream->capture != capture) {
        stream->capture->invalidated = true;
        return capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_MERGE,
                                  "this would merge two captures");
    }
    if (!stream->capture) {
        stream->capture = capture;
        VECTOR_PUSH(capture->streams, stream);
    }
    edges_merge(&stream->capture_tail, nodes);
    return CUDA_SUCCESS;
}

static void end(struct capture *capture, bool keep_graph) {
    for (size_t i = 0; i < capture->streams.count; i++) {
        capture->streams.items[i]->capture = NULL;
        VECTOR_FREE(capture->streams.items[i]->capture_tail.list);
    }
    capture->graph->being_captured = false;
    if (!keep_graph && capture->owns_graph) {
        graph_destroy(capture->graph);
    }
    VECTOR_REMOVE(captures, capture);
    VECTOR_FREE(capture->streams);
    free(capture);
}

void capture_abandon(CUstream stream) {
    if (stream->capture) {
        end(stream->capture, false);
    }
}

void capture_stream_moved(CUstream from, CUstream to) {
    for (size_t i = 0; to->capture && i < to->capture->streams.count; i++) {
        if (to->capture->streams.items[i] == from) {
            to->capture->streams.items[i] = to;
        }
    }
}

void capture_stream_destroyed(CUstream stream) {
    if (stream->capture && stream->capture->streams.items[0] == stream) {
        (void)capture_invalidate(stream->capture, CUDA_SUCCESS,
                                 "the stream began a capture that has not ended");
        capture_abandon(stream);
    }
}

static CUresult begin(CUstream stream, CUgraph graph, const struct edges *tail,
                      CUstreamCaptureMode mode) {
    static uint64_t last_id;
    REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_ERROR_INVALID_VALUE);
    TRY(stream_resolve(&stream));
    REQUIRE(!stream_is_legacy(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);
    struct capture *capture = allocate(sizeof *capture);
    *capture = (struct capture){.id = ++last_id,
                                .mode = mode,
                                .thread = &caller,
                                .graph = graph ? graph : graph_create(),
                                .owns_graph = !graph};
    capture->graph->being_captured = true;
    VECTOR_PUSH(captures, capture);
    return capture_join(capture, stream, tail);
}

CUresult model_cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
    return begin(stream, NULL, &(struct edges){0}, mode);
}

CUresult model_cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *nodes,
                                           const CUgraphEdgeData *data, size_t count,
                                           CUstreamCaptureMode mode) {
    struct edges tail = {0};
    REQUIRE(object_is(graph, OBJECT_GRAPH) && !graph->being_captured, CUDA_ERROR_INVALID_VALUE);
    TRY(edges_from_arrays(&tail, graph, nodes, data, count));
    CUresult result = begin(stream, graph, &tail, mode);
    VECTOR_FREE(tail.list);
    return result;
}

/* Only captured work needs joining: NCCL leaves its streams behind event nodes that it adds. */
static bool is_joined(const struct capture *capture) {
    CUgraph graph = capture->graph;
    struct edges tails = {0};
    for (size_t i = 1; i < capture->streams.count; i++) {
        edges_merge(&tails, &capture->streams.items[i]->capture_tail);
    }
    bool *forked = graph_ancestors(graph, &tails);
    bool *reached = graph_ancestors(graph, &capture->streams.items[0]->capture_tail);
    bool joined = true;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        joined &= reached[i] || !forked[i] || !graph->nodes.items[i]->was_captured;
    }
    VECTOR_FREE(tails.list);
    free(forked);
    free(reached);
    return joined;
}

CUresult model_cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    TRY(stream_resolve(&stream));
    struct capture *capture = stream->capture;
    REQUIRE(capture, CUDA_ERROR_ILLEGAL_STATE);
    if (graph) {
        *graph = NULL;
    }
    if (capture->streams.items[0] != stream) {
        return capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
                                  "the capture began on another stream");
    }
    CUresult result = CUDA_SUCCESS;
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != &caller) {
        result = capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
                                    "the capture began on another thread");
    } else if (capture->invalidated) {
        result = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    } else if (!is_joined(capture)) {
        result = capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
                                    "a forked stream was not joined");
    } else if (graph) {
        *graph = capture->graph;
    }
    end(capture, graph && *graph);
    return result;
}

CUresult model_cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_ERROR_INVALID_VALUE);
    CUstreamCaptureMode previous = caller.capture_mode;
    caller.capture_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

/* True if any of the edges has data. */
static bool report_tail(CUstream stream) {
    bool has_data = false;
    stream->reported_nodes.count = stream->reported_data.count = 0;
    for (size_t i = 0; i < stream->capture_tail.list.count; i++) {
        struct edge edge = stream->capture_tail.list.items[i];
        VECTOR_PUSH(stream->reported_nodes, edge.from);
        VECTOR_PUSH(stream->reported_data, edge.data);
        has_data = has_data || edge_has_data(&edge);
    }
    return has_data;
}

CUresult model_cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status,
                                         cuuint64_t *id, CUgraph *graph, const CUgraphNode **nodes,
                                         const CUgraphEdgeData **data, size_t *count) {
    REQUIRE(status && (nodes || !data), CUDA_ERROR_INVALID_VALUE);
    TRY(stream_resolve(&stream));
    REQUIRE(!implicit_capture(stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    const struct capture *capture = stream->capture;
    *status = !capture               ? CU_STREAM_CAPTURE_STATUS_NONE
              : capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                     : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (!capture || capture->invalidated) {
        return CUDA_SUCCESS;
    }
    if (nodes) {
        REQUIRE(!report_tail(stream) || data, CUDA_ERROR_LOSSY_QUERY);
        *nodes = stream->reported_nodes.items;
    }
    if (data) {
        *data = stream->reported_data.items;
    }
    if (count) {
        *count = stream->capture_tail.list.count;
    }
    if (id) {
        *id = capture->id;
    }
    if (graph) {
        *graph = capture->graph;
    }
    return CUDA_SUCCESS;
}

CUresult model_cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status,
                                         cuuint64_t *id, CUgraph *graph, const CUgraphNode **nodes,
                                         size_t *count) {
    return model_cuStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, NULL, count);
}

CUresult model_cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status,
                                      cuuint64_t *id) {
    return model_cuStreamGetCaptureInfo_v3(stream, status, id, NULL, NULL, NULL, NULL);
}

CUresult model_cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    return model_cuStreamGetCaptureInfo(stream, status, NULL);
}

CUresult model_cuStreamUpdateCaptureDependencies_v2(CUstream stream, CUgraphNode *nodes,
                                                    const CUgraphEdgeData *data, size_t count,
                                                    unsigned int flags) {
    struct edges edges = {0};
    REQUIRE(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES, CUDA_ERROR_INVALID_VALUE);
    TRY(stream_for_work(&stream));
    REQUIRE(stream->capture, CUDA_ERROR_ILLEGAL_STATE);
    TRY(edges_from_arrays(&edges, stream->capture->graph, nodes, data, count));
    if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES) {
        stream->capture_tail.list.count = 0;
    }
    edges_merge(&stream->capture_tail, &edges);
    VECTOR_FREE(edges.list);
    return CUDA_SUCCESS;
}

CUresult model_cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode *nodes, size_t count,
                                                 unsigned int flags) {
    return model_cuStreamUpdateCaptureDependencies_v2(stream, nodes, NULL, count, flags);
}
