/* What the shim noted while each of the program's graphs was captured. The module's lock guards
 * the table; CUDA already forbids two threads to use one graph at once. */
#ifndef SIDESTREAM_GRAPH_NOTES_H
#define SIDESTREAM_GRAPH_NOTES_H

#include "shim/pool/pool.h"
#include "shim/schedule/plan.h"

struct notes {
    CUgraph graph;
    struct pool *pool;
    ARRAY(struct note) calls;
    struct tally gemms; /* as they were counted at capture */
    bool recounted;     /* a twin has since moved some of them out of `inline` */
    bool forced;        /* a rule asked for a branch or a prefetch outright */
    uint64_t edits_before;
    UT_hash_handle hh;
};

struct notes *notes_new(struct pool *pool);
void notes_free(struct notes *notes);

/* Takes the notes over, which may be NULL. */
void notes_keep(CUgraph graph, struct notes *notes);

struct notes *notes_find(CUgraph graph);
void notes_discard(CUgraph graph);
void notes_forget_pool(const struct pool *pool);

/* After an edit, a node may no longer do what its note says. */
void notes_void_all(void);
bool notes_are_void(const struct notes *notes);

#endif
