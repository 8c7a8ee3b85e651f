/* The program's executable graphs that have GEMMs or twins. The module's lock guards their table. A
 * replay's own lock guards it, and is held across its launch. */
#pragma once

#include "shim/graph/twin_set.h"

struct replay {
    struct owned owned;
    struct lock lock;
    gemm_tally gemms; /* as its first twin has them, or else as they were captured */
    gemm_tally children;
    bool has_lost; /* its search, and with it all its twins */

    struct twin_set twins;
    bool is_forced; /* the policy asked for some feature outright */
    bool edited;    /* some edits, such as a disabled node, outlast an update */
    uint32_t rebuilds;
    uint64_t launches_since_update;

    /* CUDA orders the launches of one executable graph, and marks do so across its twins. */
    uint64_t unmarked_on; /* the stream of a plain launch since the last mark, or zero */
    UT_hash_handle hh;
};

/* After the program's call has succeeded. */
void replay_instantiated(CUgraphExec exec, CUgraph graph);
/* After the program's call. `graph` is NULL if it failed. */
void replay_updated(CUgraphExec exec, CUgraph graph);
/* Before the program's call. */
void replay_edited(CUgraphExec exec);
void replay_destroyed(CUgraphExec exec);

/* NULL if it has none. The program cannot destroy a graph while it uses it. */
struct replay *replay_find(CUgraphExec exec);
/* Launches the plain graph or a twin. `stream` has the default stream spelled out. */
CUresult replay_launch(struct replay *replay, CUstream stream,
                       CUresult (*call)(CUgraphExec, CUstream));

/* These need the replay's lock. */
void replay_mend_twins(struct replay *replay);
void replay_drop_losers(struct replay *replay);
