/* Streams and the order that they give, legacy rules included. Guarded by the driver lock. */
#ifndef SIM_STREAM_H
#define SIM_STREAM_H

#include "driver/graph.h"
#include "driver/op.h"

struct CUstream_st {
    struct object object;
    uint64_t number;   /* for messages and the trace */
    CUcontext context; /* never green */
    CUcontext green;   /* or NULL */
    unsigned int flags;
    int priority;
    CUaccessPolicyWindow window;
    CUsynchronizationPolicy sync_policy;
    CUlaunchMemSyncDomainMap domain_map;
    CUlaunchMemSyncDomain domain;
    unsigned int nvlink_scheduling;
    unsigned owner_thread; /* of a per-thread default stream; else 0 */
    bool destroyed;        /* a copy is kept while its work may still order other work */
    struct op *tail;

    struct capture *capture;
    struct edges capture_tail;
    VECTOR(CUgraphNode) reported_nodes; /* the arrays that cuStreamGetCaptureInfo hands out */
    VECTOR(CUgraphEdgeData) reported_data;
};

/* The context may be green. */
CUstream stream_create(CUcontext context, unsigned int flags, int priority);
void streams_destroy_all(CUcontext context);

/* Clamps it to the range that the device has. */
void stream_set_priority(CUstream stream, int priority);

/* Gives a captured kernel each attribute that was set for the stream and not for the launch. */
void stream_pass_on_attributes(CUstream stream, struct kernel_work *kernel);

/* Checks a handle, and replaces a default stream's by the stream itself. */
CUresult stream_resolve(CUstream *stream);

/* Also refuses a broken capture, and the legacy stream while a blocking stream is captured. */
CUresult stream_for_work(CUstream *stream);

bool stream_is_legacy(CUstream stream);

/* Whether the legacy stream's rule orders the two. */
bool stream_obeys(CUstream stream, CUstream legacy);

/* Its green context, if it has one. A green context's streams are in its parent too. */
CUcontext stream_context(CUstream stream);
bool stream_is_in(CUstream stream, CUcontext context);

struct origin stream_origin(CUstream stream);

/* Appends an operation that does nothing but wait. */
void stream_add_marker(CUstream stream, struct op *also_after);

/* Submits the work, or captures it. */
CUresult stream_enqueue(CUstream stream, const struct work *work);

/* Each has its place in the stream, and none an order with another. Not for a capture. */
void stream_enqueue_unordered(CUstream stream, const struct work *works, size_t count);

/* Waits for what a new operation in the stream would wait for. */
void stream_finish(CUstream stream);

#endif
