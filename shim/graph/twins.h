/* The twins of one executable graph: at most one for each set of features. Their replay's lock
 * guards them. */
#ifndef SIDESTREAM_GRAPH_TWINS_H
#define SIDESTREAM_GRAPH_TWINS_H

#include "shim/graph/twin.h"
#include "shim/guard/guard.h"

struct twins {
    struct twin *by_arm[ARMS]; /* none for the plain graph; kept after a drop, for their claims */
    uint32_t available;        /* the arms that have a twin to launch */
    bool is_forced;            /* the policy asked for some feature outright */
    struct extent earlier; /* holds all that earlier twins prefetch, which may still be running */
};

/* Builds the fullest twin and counts it, or why there is none. Then builds those that the guard
 * asks for. The notes' context must be current. */
void twins_build(struct twins *twins, struct guard *guard, struct notes *notes, CUgraphExec plain);

/* Launches that are under way still finish. False if there was no twin. */
bool twins_drop(struct twins *twins);

/* After a drop, or once their context has gone. */
void twins_free(struct twins *twins, bool may_be_running);

bool twins_may_be_prefetching(const struct twins *twins, struct extent range);

#endif
