/* Events, inside captures and out. Guarded by the driver lock. */
#ifndef SIM_EVENT_H
#define SIM_EVENT_H

#include "driver/graph.h"
#include "driver/op.h"

struct CUevent_st {
    struct object object;
    CUcontext context;
    size_t index; /* among the context's events */
    unsigned int flags;
    struct op *recorded;
    uint64_t capture_id; /* of the capture that last recorded it; else 0 */
    struct edges captured;
};

CUresult model_cuEventCreate(CUevent *event, unsigned int flags);
void event_set(CUevent event, struct op *recorded);

/* The event stands for all of the context's work; or all later work there waits for it. */
CUresult event_record_context(CUevent event, CUcontext context);
CUresult event_hold_context(CUevent event, CUcontext context);

void events_destroy_all(CUcontext context);

#endif
