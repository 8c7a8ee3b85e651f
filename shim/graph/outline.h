/* A program's graph as the planner's ops, read from the driver once for all its twins. A noted call
 * is one op, and so is each other node. */
#pragma once

#include "shim/describe/memory.h"
#include "shim/graph/notes.h"
#include "shim/graph/signatures.h"
#include "shim/observe/plan_summary.h"

/* Where an op lies in the program's graph. */
struct op_nodes {
    CUgraphNode first, last;
    const struct note *note; /* or NULL */
};

struct outline {
    struct context *context;
    const struct notes *notes;
    cuuint64_t flags; /* to instantiate with */
    struct kind_name name;
    uint32_t forced; /* the features that the policy asks for outright */
    bool has_collectives;
    enum plain_reason why_plain;

    struct op *ops; /* one with no note owns its footprint */
    struct op_nodes *nodes;
    struct topology topology;
    CUgraphEdgeData *edge_data;
    struct signatures signatures;
    struct record_kernels kernels;
    struct weight *kernel_weights;
    ARRAY(struct memory_claim) claims; /* what every twin relies on */
    struct plan_input input;
};

/* `plain` is the program's own instantiation of the noted graph. False if it can have no twin. Free
 * the outline either way. */
bool outline_read(const struct notes *notes, CUgraphExec plain, struct outline *outline);
void outline_free(struct outline *outline);

static inline bool outline_has_workspace(const struct outline *outline, uint32_t op) {
    return outline->nodes[op].note != NULL && outline->nodes[op].note->has_workspace;
}

/* Returns false. */
static inline bool outline_refuse(struct outline *outline, enum plain_reason reason) {
    outline->why_plain = reason;
    return false;
}

/* Gives kernels their weights, and the kinds that their names show. False if memory is short. */
bool kernel_weights_find(struct outline *outline);
