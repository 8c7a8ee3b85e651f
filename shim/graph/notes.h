/* What the shim noted while each of the program's graphs was captured. The table holds the graphs
 * whose end the shim will see, and so no child and no conditional body. The module's lock guards
 * it; CUDA already forbids two threads to use one graph at once. */
#pragma once

#include "shim/context/context.h"
#include "shim/graph/call_nodes.h"
#include "shim/observe/counts.h"
#include "shim/plan/op.h"

/* One captured call with a known footprint. */
struct note {
    struct call_nodes nodes;
    uint32_t hashes;          /* its last nodes, which are `diff`'s */
    struct saved_gemm *saved; /* NULL if it cannot be issued again, or has no need to be */
    uint64_t scratch_user;    /* the same for GEMMs that share a scratch */
    bool has_workspace;
    struct op op; /* whose footprint is the note's own, from footprint_clone */
};

/* A prefetch that the program asked for while it captured. */
struct noted_prefetch {
    CUgraphNode after; /* NULL at the start of the graph */
    struct prefetch_range range;
};

struct notes {
    struct owned owned; /* once something has been captured */
    CUgraph graph;
    bool is_declined;       /* in a capture into it, GEMMs were only counted */
    uint64_t memory_serial; /* when it was begun */
    ARRAY(struct note) calls;
    ARRAY(struct noted_prefetch) hints;
    gemm_tally gemms;    /* by the reasons that they had at capture */
    gemm_tally counted;  /* those that the statistics hold, and no twin has yet put right */
    gemm_tally children; /* the GEMMs of its child graphs */
    uint32_t forced;     /* the features that a rule asked for outright */
    bool edited;         /* so that some calls have lost their notes */
    uint64_t edits_seen;
    UT_hash_handle hh;
};

/* For a capture, and so in no table. */
struct notes *notes_new(struct context *context);
void notes_free(struct notes *notes);
/* Returns the copy, or NULL if memory is short. */
struct note *notes_add_call(struct notes *notes, struct note note);

/* The program has a new graph. */
void notes_begin(CUgraph graph);
void notes_cloned(CUgraph clone, CUgraph original);
void notes_add_child(CUgraph graph, CUgraph child);
bool notes_follow(CUgraph graph);

/* Takes over the notes of a capture into the graph, which may be NULL. */
void notes_add(CUgraph graph, struct notes *captured);

/* Without the calls that have been edited, or NULL. A graph that was built node by node is taken to
 * be the current context's. */
struct notes *notes_find(CUgraph graph);

void notes_discard(CUgraph graph);

/* With a clone of their graph, in no table. NULL if there can be none, which the second allows. */
struct notes *notes_copy_privately(const struct notes *notes);
void notes_free_private(struct notes *notes);
