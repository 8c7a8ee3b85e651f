/* Applies a plan to a clone of the program's graph. The context must be current, and the thread's
 * capture mode relaxed. No state. */
#pragma once

#include "shim/graph/outline.h"

/* A GEMM that the plan gives another scratch than the program's. */
struct reissue {
    uint32_t op;
    struct stand_in stand_in;
};

typedef ARRAY(struct reissue) reissue_list;

/* Issues each such GEMM again with its stand-in, into a private capture, and puts the new nodes'
 * parameters into the clone. One whose nodes do not match the program's is held to its own lane
 * from then on. Then it returns false, and the clone is of no use. */
bool reissue_gemms(struct outline *outline, const reissue_list *gemms, CUgraph clone);

/* A clone with a plan applied. It starts as zeros. */
struct rebuilt {
    CUgraph clone;
    cuuint64_t flags; /* to instantiate with */
    ARRAY(CUgraphNode) prefetches;
};

/* Changes the clone's edges, and adds the prefetches. These two are false if the driver refuses. */
bool rebuild_graph(const struct outline *outline, const struct plan *plan, struct rebuilt *rebuilt);
bool rebuild_without_prefetches(struct rebuilt *rebuilt);
void rebuilt_free(struct rebuilt *rebuilt);
