/* Times a graph's launches, or an eager loop's iterations, in a search among its variants, and
 * picks the one that the next takes. It uses events, and never waits for one. Its owner's lock
 * guards it.
 */
#pragma once

#include "shim/context/context.h"
#include "shim/guard/kinds.h"

struct guard {
    /* Its owner sets these three. */
    struct context *context;
    bool has_peers; /* other ranks, which wait for this one in each launch, and search beside it */
    void (*on_result)(struct guard *guard); /* of a like graph's search; it may only try a lock */

    struct kind *kind; /* NULL if rules have asked for all that can be had */
    struct kind_name name;
    uint32_t forced; /* the features that rules ask for */
    struct search_space space;
    struct variant chosen; /* for runs that are no search's */
    uint32_t results_seen;
    struct running_search *running;
    struct guard *prev, *next; /* of its kind */
};

/* Before each plan; a graph keeps its kind through updates. Returns the variant to plan first: the
 * winner if there is one, or else the fullest. */
struct variant guard_begin(struct guard *guard, struct kind_name name, uint32_t forced);
/* That plan has turned out to have those. Returns the variant that it stands for. */
struct variant guard_adopt(struct guard *guard, uint32_t features, uint32_t gap_classes);

/* Once for each launch. The context must be current. */
struct variant guard_choose(struct guard *guard);
/* In place of that, for a launch that must be plain. */
void guard_sit_out(struct guard *guard);
/* Around the launch of the chosen variant. Only like `work` takes like times. */
void guard_start_clock(struct guard *guard, CUstream stream);
void guard_stop_clock(struct guard *guard, CUstream stream, float work);

/* Takes over its kind's result, if there is a new one. */
void guard_catch_up(struct guard *guard);
/* Whether that variant has not lost, and may soon be chosen. */
bool guard_wants(const struct guard *guard, const struct variant *variant);
/* Whether it will choose only `chosen` and the baseline from now on. */
bool guard_has_settled(const struct guard *guard);
/* Whether what it has just chosen is only a step on the way. */
bool guard_is_searching(const struct guard *guard);

void guard_close(struct guard *guard);

/* To the log, the statistics and the record. */
void guard_report(struct kind_name name, const struct search *search);
