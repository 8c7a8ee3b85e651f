#include "shim/graph/capture.h"
#include "shim/base/process.h"
#include "shim/context/barrier.h"
#include "shim/context/safe_point.h"
#include "shim/graph/kernel_ops.h"
#include "shim/real/driver.h"

static struct lock lock = NEW_LOCK(RANK_CAPTURE_LIST);
static struct capture *captures;

/* For when memory is short. */
static struct capture spare;
static atomic_flag spare_is_taken = ATOMIC_FLAG_INIT;

/* The capture must be out of the list. Returns its notes. */
static struct notes *close_capture(struct capture *capture) {
    /* Another thread may still be inside. */
    lock_leave(lock_take(&capture->lock));
    struct notes *notes = capture->notes;
    if (capture == &spare) {
        atomic_flag_clear(&spare_is_taken);
    } else {
        free(capture);
    }
    safe_points_resume();
    return notes;
}

struct capture *capture_before_begin(CUstream stream, CUgraph given_graph) {
    /* With no record to close, safe points stay suspended for good, which is sound. */
    safe_points_suspend();
    homes_join_for_capture(stream);
    struct capture *capture = driver_ready() ? calloc(1, sizeof *capture) : NULL;
    if (capture == NULL && driver_ready() && !atomic_flag_test_and_set(&spare_is_taken)) {
        capture = &spare;
    }
    if (capture == NULL) {
        return NULL;
    }
    *capture = (struct capture){home_key_of(stream), driver_current_context(),
                                .given_graph = given_graph, .lock = NEW_LOCK(RANK_CAPTURE)};
    struct context *context =
        given_graph == NULL || notes_follow(given_graph) ? context_current() : NULL;
    capture->notes = context != NULL ? notes_new(context) : NULL;
    /* Asked now, since not every question may be put to a stream that is capturing. */
    if (capture->notes != NULL) {
        capture->notes->is_declined = !process_may_act() || thread_is_paused() ||
                                      driver_is_capturing(stream) ||
                                      !driver_is_ordinary_stream(stream, capture->cuda);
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
    struct stream_ends ends = {0};
    if (!stream_ends_read(capture->origin.stream, &ends)) {
        notes_free(capture->notes);
        capture->notes = NULL;
    }
    capture->id = ends.capture;
    HOLD(&lock);
    LL_PREPEND(captures, capture);
}

/* With no stream, any capture of the context. */
static struct capture *unlink_capture(CUstream stream, CUcontext cuda) {
    HOLD(&lock);
    struct capture **link = &captures;
    while (*link != NULL && ((stream != NULL && !home_key_is((*link)->origin, stream)) ||
                             (cuda != NULL && (*link)->cuda != cuda))) {
        link = &(*link)->next;
    }
    struct capture *capture = *link;
    if (capture != NULL) {
        *link = capture->next;
    }
    return capture;
}

/* CUDA does not say what becomes of a given graph when its capture fails. */
static bool close_failed(struct capture *capture) {
    if (capture != NULL) {
        notes_discard(capture->given_graph);
        notes_free(close_capture(capture));
    }
    return capture != NULL;
}

void capture_after_end(CUstream stream, bool succeeded, CUgraph graph) {
    /* Some refusals leave the capture open. */
    if (!driver_ready() || (!succeeded && driver_is_capturing(stream))) {
        return;
    }
    /* A thread has a per-thread stream in each context. */
    CUcontext cuda = stream == CU_STREAM_PER_THREAD ? driver_current_context() : NULL;
    struct capture *capture = unlink_capture(stream, cuda);
    if (capture == NULL) {
        notes_discard(graph);
    } else if (!succeeded) {
        close_failed(capture);
    } else {
        if (capture->given_graph != NULL) {
            graph = capture->given_graph;
        } else if (graph != NULL) {
            notes_begin(graph);
            if (process.role != DIGEST_NONE && capture->notes != NULL) {
                HOLD(&capture->lock);
                kernel_hashes_add(graph, capture->notes);
            }
        }
        notes_add(graph, close_capture(capture));
    }
}

void capture_abandon(CUstream stream, CUcontext cuda) {
    while (close_failed(unlink_capture(stream, cuda))) {
    }
}

static bool serves(const struct notes *notes, const struct context *context) {
    return notes != NULL &&
           (context == NULL || (notes->owned.context == context && !notes->is_declined));
}

static struct capture *lock_capture(cuuint64_t id, const struct context *context) {
    HOLD(&lock);
    struct capture *capture = captures;
    while (capture != NULL && (capture->id != id || !serves(capture->notes, context))) {
        capture = capture->next;
    }
    if (capture != NULL) {
        lock_take(&capture->lock);
    }
    return capture;
}

static uint32_t queued_so_far(void) {
    return this_thread.launches + this_thread.transfers;
}

bool capture_enter(CUstream stream, const struct context *context, struct capture_point *point) {
    bool is_capturing = stream != CU_STREAM_LEGACY && stream_ends_read(stream, &point->before);
    point->capture = is_capturing ? lock_capture(point->before.capture, context) : NULL;
    point->stream = stream;
    point->queued = queued_so_far();
    point->hashed = this_thread.hashes;
    /* Read again: another thread may have noted a call while we waited for the lock. */
    if (point->capture != NULL && !stream_ends_read(stream, &point->before)) {
        capture_leave(point);
        return false;
    }
    return point->capture != NULL;
}

/* Another thread may have queued work on the stream meanwhile, with no lock and in ways that the
 * shim cannot see. So there must be just as many new nodes as this thread is known to have made. */
bool capture_added_nodes(const struct capture_point *point, bool surely_queued,
                         struct call_nodes *nodes) {
    uint32_t own = MAX(queued_so_far() - point->queued, (uint32_t)surely_queued);
    return call_nodes_find(point->stream, &point->before, nodes) &&
           nodes->count == own + this_thread.hashes - point->hashed;
}

void capture_leave(const struct capture_point *point) {
    lock_leave(&point->capture->lock);
}
