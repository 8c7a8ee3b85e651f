/* Applies a plan to a clone of the program's graph. The context must be current, and the thread's
 * capture mode relaxed. No state. */
#pragma once

#include "shim/graph/outline.h"

/* A GEMM that the plan gives another scratch or other operands than the program's. */
struct reissue {
    uint32_t op;
    struct stand_in stand_in;
};

typedef ARRAY(struct reissue) reissue_list;

/* How far each of an op's spans moves, with the plan's windows at those addresses. */
void shifts_of(const struct outline *outline, const struct plan *plan, const CUdeviceptr *windows,
               uint32_t op, uint64_t shifts[FOOTPRINT_MAX_SPANS]);

/* Issues each such GEMM again with its stand-in, into a private capture, and puts the new nodes'
 * parameters into the clone. One whose nodes do not match the program's keeps its operands from
 * then on, or if it had them its own lane. Then it returns false, and the clone is of no use. */
bool reissue_gemms(struct outline *outline, const struct plan *plan, const CUdeviceptr *windows,
                   const reissue_list *gemms, CUgraph clone);
/* The same for the addresses in all other nodes. */
bool readdress_nodes(struct outline *outline, const struct plan *plan, const CUdeviceptr *windows,
                     CUgraph clone);

/* A clone with a plan applied. It starts as zeros. */
struct rebuilt {
    CUgraph clone;
    cuuint64_t flags; /* to instantiate with */
    ARRAY(CUgraphNode) prefetches;
};

/* Changes the clone's edges, and adds the prefetches. False if the driver refuses. */
bool rebuild_graph(const struct outline *outline, const struct plan *plan,
                   const struct variant *variant, struct rebuilt *rebuilt);
void rebuilt_free(struct rebuilt *rebuilt);
