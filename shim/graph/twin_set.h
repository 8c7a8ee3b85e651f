/* The twins of one executable graph. While the guard may ask for others, the set keeps a private
 * copy of the program's graph to build them from. Its replay's lock guards it. */
#pragma once

#include "shim/graph/twin.h"
#include "shim/guard/guard.h"

enum {
    MOST_TWINS = 3 /* what rules ask for, the best so far, and a challenger */
};

/* It starts as zeros, but for its guard and the plain graph. */
struct twin_set {
    struct guard guard;
    CUgraphExec plain;
    struct fence *fence; /* after the latest launch that was marked */
    CUgraphExec marked;  /* the one that that took, while it exists */

    struct notes *source;
    uint64_t exports_seen;
    bool was_launched;
    uint32_t count;
    struct twin_slot {
        struct variant variant;
        struct twin *twin; /* NULL if none could be built, so that nobody tries again */
    } slots[MOST_TWINS];
};

/* Builds the likeliest twin, and what rules ask for. NULL if there can be none, and then the
 * outline says why. The context must be current, and the thread's capture mode relaxed. */
struct twin *twin_set_begin(struct twin_set *set, struct outline *outline);

/* Whether a launch may take a twin. */
bool twin_set_is_live(const struct twin_set *set);
/* Before each launch. If the program has exported memory that a twin took for its own, it empties
 * the set, and hands over the private copy to begin again from. Else NULL. */
struct notes *twin_set_check_exports(struct twin_set *set);
/* For the variant that the guard has just chosen. NULL if that is plain, or can have none. */
struct twin *twin_set_provide(struct twin_set *set, const struct variant *variant);

/* Each is true if the set was live, and no longer is. */
bool twin_set_drop_losers(struct twin_set *set);
bool twin_set_clear(struct twin_set *set);
