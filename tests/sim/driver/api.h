/* The way into the driver. One lock, taken by api_enter, guards all of the driver's state. */
#ifndef SIM_API_H
#define SIM_API_H

#include "common/base.h"

#include <cuda.h>
#include <pthread.h>
#include <uthash.h>

extern pthread_mutex_t driver_lock;

/* The calling thread. Only that thread uses it. */
struct caller {
    const char *function;
    bool per_thread_default; /* the call came in by a _ptsz or _ptds form */
    bool in_host_function;
    unsigned number; /* see caller_number */
    CUstreamCaptureMode capture_mode;
    size_t context_depth;
    CUcontext context_stack[32];
};
extern _Thread_local struct caller caller;

/* The generated entry points call these around each model_ or bare_ function. A bare_ function
 * may be called before cuInit. The lock is held if api_enter succeeds. */
CUresult api_enter(const char *function, bool per_thread_default, bool needs_init);
void api_leave(void);

/* Numbers threads from 1, in the order in which they first ask. */
unsigned caller_number(void);

enum object_kind {
    OBJECT_CONTEXT,
    OBJECT_STREAM,
    OBJECT_EVENT,
    OBJECT_MODULE,
    OBJECT_FUNCTION,
    OBJECT_GRAPH,
    OBJECT_NODE,
    OBJECT_EXEC,
    OBJECT_POOL,
    OBJECT_PHYSICAL_MEMORY,
    OBJECT_USER,
    OBJECT_CONDITION,
};

/* Every handle starts with one of these, so that a stale handle is refused rather than followed. */
struct object {
    const void *self;
    enum object_kind kind;
    uint64_t id; /* never reused */
    UT_hash_handle hh;
};

void *object_create(enum object_kind kind, size_t bytes) __attribute__((returns_nonnull));
bool object_exists(const void *handle, enum object_kind kind);
/* Makes the handle invalid, and leaves its memory to the caller. */
void object_retire(void *handle);
void object_destroy(void *handle);

static inline bool object_is(const void *handle, enum object_kind kind) {
    return handle && object_exists(handle, kind);
}

/* What cuGetProcAddress chooses from. Generated from cudaTypedefs.h. */
struct entry_point {
    const char *name;
    int version;
    bool per_thread;
    void (*function)(void);
};
extern const struct entry_point entry_points[];
extern const size_t entry_point_count;

/* Generated from cuda.h. NULL for an unknown code. */
const char *error_name(int code);

#endif
