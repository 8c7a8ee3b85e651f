/* Contexts, and the streams, events and modules that die with them. Guarded by the driver lock. */
#ifndef SIM_CONTEXT_H
#define SIM_CONTEXT_H

#include "driver/api.h"

struct CUctx_st {
    struct object object;
    CUdevice device;
    unsigned int flags;
    bool primary, active;
    unsigned retained;
    uint64_t incarnation; /* changes when a primary context is reset */
    CUstream legacy;
    VECTOR(CUstream) streams;
    VECTOR(CUevent) events;
    VECTOR(CUmodule) modules;
};

CUresult context_current(CUcontext *context);

/* Waits for all of the context's work. */
void context_finish(CUcontext context);

#endif
