/* This process's part of the run's record: a table and a kernel for each context. The module's lock
 * guards additions to their list. A recorder never changes, and is never freed. */
#pragma once

#include "shim/formats/hashes.h"
#include <cuda.h>

struct recorder {
    unsigned long long context; /* its id, which unlike its address is never used again */
    CUfunction kernel;          /* NULL if the context cannot hash */
    struct digest_table *table;
    CUdeviceptr table_on_device;
    uint32_t capacity;
    struct recorder *next;
};

/* For the current context, if `sidestream diff` wants hashes. Only at a safe point. */
void recorder_prepare(void);

/* NULL if the current context cannot hash. */
const struct recorder *recorder_current(void);

bool recorder_launch(const struct recorder *recorder, struct digest_job *job, CUstream stream);
/* NULL if the driver refuses. */
CUgraphNode recorder_add_node(const struct recorder *recorder, struct digest_job *job,
                              CUgraph graph, CUgraphNode after);

void recorder_count_unhashed(void);
