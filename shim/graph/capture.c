#include "shim/graph/capture.h"

#include "shim/pool/safe_point.h"
#include "shim/process/process.h"
#include "shim/real/driver.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct capture *captures;

struct stream_end {
    cuuint64_t id;
    const CUgraphNode *nodes;
    size_t count;
};

static bool read_end(CUstream stream, struct stream_end *end) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUgraphEdgeData *edge_data = NULL; /* leaving it out could fail as a lossy query */
    return driver.cuStreamGetCaptureInfo_v3(stream, &status, &end->id, NULL, &end->nodes,
                                            &edge_data, &end->count) == CUDA_SUCCESS &&
           status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

/* The capture must be out of the list. Returns its notes. */
static struct notes *close_capture(struct capture *capture) {
    /* Another thread may still be inside. */
    pthread_mutex_lock(&capture->lock);
    pthread_mutex_unlock(&capture->lock);
    for (struct cursor *cursor = capture->cursors, *next; cursor != NULL; cursor = next) {
        next = cursor->next;
        schedule_free(&cursor->schedule);
        free(cursor);
    }
    struct notes *notes = capture->notes;
    free(capture);
    safe_points_resume();
    return notes;
}

struct capture *capture_before_begin(CUstream stream, bool fresh_graph) {
    /* With no record to close, safe points stay suspended for good, which is sound. */
    safe_points_suspend();
    homes_join_all();
    struct capture *capture = driver_ready() ? calloc(1, sizeof *capture) : NULL;
    if (capture == NULL) {
        return NULL;
    }
    capture->origin = home_key_of(stream);
    capture->context = driver_current_context();
    pthread_mutex_init(&capture->lock, NULL);
    /* Asked now, since not every question may be put to a stream that is capturing. */
    if (fresh_graph && !process_is_disabled() && !driver_is_capturing(stream) &&
        driver_is_ordinary_stream(stream, capture->context)) {
        struct pool *pool = pool_current();
        capture->notes = pool != NULL ? notes_new(pool) : NULL;
    }
    return capture;
}

void capture_after_begin(struct capture *capture, bool begun) {
    if (capture == NULL) {
        return;
    }
    if (!begun) {
        notes_free(close_capture(capture));
        return;
    }
    struct stream_end end = {0};
    if (!read_end(capture->origin.stream, &end)) {
        notes_free(capture->notes);
        capture->notes = NULL;
    }
    capture->id = end.id;
    pthread_mutex_lock(&lock);
    capture->next = captures;
    captures = capture;
    pthread_mutex_unlock(&lock);
}

/* With no stream, any capture of the context. */
static struct capture *unlink_capture(CUstream stream, CUcontext context) {
    pthread_mutex_lock(&lock);
    struct capture **link = &captures;
    while (*link != NULL && ((stream != NULL && !home_key_is((*link)->origin, stream)) ||
                             (context != NULL && (*link)->context != context))) {
        link = &(*link)->next;
    }
    struct capture *capture = *link;
    if (capture != NULL) {
        *link = capture->next;
    }
    pthread_mutex_unlock(&lock);
    return capture;
}

void capture_after_end(CUstream stream, CUgraph graph) {
    /* Some refusals leave the capture open. */
    if (!driver_ready() || (graph == NULL && driver_is_capturing(stream))) {
        return;
    }
    /* A thread has a per-thread stream in each context. */
    CUcontext context = stream == CU_STREAM_PER_THREAD ? driver_current_context() : NULL;
    struct capture *capture = unlink_capture(stream, context);
    struct notes *notes = capture != NULL ? close_capture(capture) : NULL;
    if (graph != NULL) {
        notes_keep(graph, notes);
    } else {
        notes_free(notes);
    }
}

void capture_abandon(CUstream stream) {
    struct capture *capture = unlink_capture(stream, NULL);
    if (capture != NULL) {
        notes_free(close_capture(capture));
    }
}

void capture_forget_context(CUcontext context) {
    for (struct capture *capture; (capture = unlink_capture(NULL, context)) != NULL;) {
        notes_free(close_capture(capture));
    }
}

static struct cursor *find_cursor(struct capture *capture, CUstream stream) {
    struct cursor *cursor = capture->cursors;
    while (cursor != NULL && !home_key_is(cursor->stream, stream)) {
        cursor = cursor->next;
    }
    if (cursor == NULL && (cursor = calloc(1, sizeof *cursor)) != NULL) {
        cursor->stream = home_key_of(stream);
        cursor->next = capture->cursors;
        capture->cursors = cursor;
    }
    return cursor;
}

static struct capture *lock_capture(cuuint64_t id, const struct pool *pool) {
    pthread_mutex_lock(&lock);
    struct capture *capture = captures;
    while (capture != NULL &&
           (capture->id != id || capture->notes == NULL || capture->notes->pool != pool)) {
        capture = capture->next;
    }
    if (capture != NULL) {
        pthread_mutex_lock(&capture->lock);
    }
    pthread_mutex_unlock(&lock);
    return capture;
}

bool capture_enter(CUstream stream, const struct pool *pool, struct capture_point *point) {
    struct stream_end end = {0};
    struct capture *capture =
        stream != CU_STREAM_LEGACY && read_end(stream, &end) ? lock_capture(end.id, pool) : NULL;
    if (capture == NULL) {
        return false;
    }
    *point = (struct capture_point){capture, find_cursor(capture, stream), stream, 0};
    /* Read again: another thread may have noted a call while we waited for the lock. */
    if (point->cursor == NULL || !read_end(stream, &end)) {
        capture_leave(point);
        return false;
    }
    point->before = end.count != 0 ? (node_id)end.nodes[0] : 0;
    /* Any other node in between is a barrier, and ends the run. */
    if (end.count != 1 || point->before != point->cursor->last) {
        schedule_clear(&point->cursor->schedule);
    }
    return true;
}

node_id capture_added_node(const struct capture_point *point) {
    struct stream_end end = {0};
    bool added =
        read_end(point->stream, &end) && end.count == 1 && (node_id)end.nodes[0] != point->before;
    return added ? (node_id)end.nodes[0] : 0;
}

void capture_leave(const struct capture_point *point) {
    pthread_mutex_unlock(&point->capture->lock);
}
