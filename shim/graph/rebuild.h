/* Applies a plan to a clone of the program's graph. The context must be current, and the thread's
 * capture mode relaxed. No state. */
#pragma once

#include "shim/graph/outline.h"

/* Whether the plan gives the op another scratch than the program's. */
static inline bool needs_stand_in(const struct outline *outline, const struct plan *plan,
                                  uint32_t op) {
    return plan->ops[op].lane != OWN_LANE && op_has_scratch(&outline->ops[op]);
}

/* Issues each such GEMM again with its stand-in, into a private capture, and puts the new nodes'
 * parameters into the clone. One whose nodes do not match the program's is held to its own lane
 * from then on. Then it returns false, and the clone is of no use. */
bool reissue_gemms(struct outline *outline, const struct plan *plan,
                   const struct stand_in *stand_ins, CUgraph clone);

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
