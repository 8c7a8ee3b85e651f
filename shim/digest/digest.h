/* Hashes each GEMM's output for `sidestream diff`. The hash is a kernel straight after the GEMM, on
 * whichever stream that went to. So it orders nothing that was not ordered, and in a graph it is
 * part of its GEMM's branch and runs at each replay. A captured kernel's exact writes are hashed
 * likewise. Thread-local, so no lock. */
#pragma once

#include "shim/base/process.h"
#include "shim/describe/gemm.h"

/* From here on, issuing the call also hashes its output. */
void digest_attach(struct gemm_call *call);

/* What issues the call and hashes nothing. */
gemm_issue *digest_bare_issue(const struct gemm_call *call);

/* One exact write of a kernel, as both runs can name it. All but `write` count from 1. */
struct hashed_kernel {
    const char *name;
    uint32_t capture, node, write;
};

/* The number of the capture that this thread is ending. */
uint32_t digest_count_capture(void);
/* A node that hashes those bytes. NULL if there is no room, or the driver refuses. */
CUgraphNode digest_add_node(CUgraph graph, CUgraphNode after, const struct hashed_kernel *kernel,
                            const struct span *bytes);
