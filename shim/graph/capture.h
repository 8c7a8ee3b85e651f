/* The captures that are open. The module's lock guards their list. A capture's own lock guards its
 * notes, and is held across each call that is being noted. */
#ifndef SIDESTREAM_GRAPH_CAPTURE_H
#define SIDESTREAM_GRAPH_CAPTURE_H

#include "shim/graph/notes.h"
#include "shim/pool/home.h"

/* The run of noted calls at the end of one captured stream. */
struct cursor {
    struct home_key stream;
    node_id last;
    struct schedule schedule;
    struct cursor *next;
};

struct capture {
    struct home_key origin;
    CUcontext context;
    cuuint64_t id;
    pthread_mutex_t lock;
    struct notes *notes; /* NULL if the shim leaves this capture alone */
    struct cursor *cursors;
    struct capture *next;
};

/* Where the next call on a captured stream will land. */
struct capture_point {
    struct capture *capture;
    struct cursor *cursor;
    CUstream stream;
    node_id before;
};

/* Around the program's call. A graph that the program supplies may be a child, which can vanish
 * unseen and leave its notes to another, so only a `fresh_graph` gets notes. */
struct capture *capture_before_begin(CUstream stream, bool fresh_graph);
void capture_after_begin(struct capture *capture, bool begun);

/* After the program's call. `graph` is NULL if the capture yielded none. */
void capture_after_end(CUstream stream, CUgraph graph);

/* The stream or the context goes away. */
void capture_abandon(CUstream stream);
void capture_forget_context(CUcontext context);

/* Locks the stream's capture. False if there is none, or none that is being noted for `pool`. */
bool capture_enter(CUstream stream, const struct pool *pool, struct capture_point *point);

/* The one node that the stream now ends with, if the call added any. Else zero. */
node_id capture_added_node(const struct capture_point *point);

void capture_leave(const struct capture_point *point);

#endif
