/* Links a twin's prefetches into one side chain. A signal is an op by which the program may learn
 * that earlier work is done, and then unmap its memory: an event, a host function, a memory
 * operation or a flag. So the chain joins before each signal, as far as its readers have come. */
#include "shim/plan/planner.h"

/* Of the links, counted from 1, the latest that an op follows or has. */
struct reach {
    uint32_t started, read, joined;
};

struct chainer {
    struct planner *planner;
    struct reach *reaches;
    uint32_t *starting; /* for each op, the first link that starts with it, or zero */
};

static uint32_t rank_of(const struct planner *planner, uint32_t op) {
    return planner->topology->vertices[op].rank;
}

/* Gaps are in order already, but for those of other branches, and hints are few. */
static void sort_by_start(const struct planner *planner) {
    struct fetch *launches = planner->plan->fetches.launches.items;
    for (uint32_t i = 1; i < planner->plan->fetches.launches.count; i++) {
        struct fetch own = launches[i];
        uint32_t at = i;
        for (; at > 0 && rank_of(planner, launches[at - 1].start) > rank_of(planner, own.start);
             at--) {
            launches[at] = launches[at - 1];
        }
        launches[at] = own;
    }
}

static bool add_edge(struct plan *plan, uint32_t op, uint32_t link, bool op_waits) {
    return ARRAY_PUSH(&plan->prefetch_edges, ((struct prefetch_edge){op, link - 1, op_waits}));
}

static struct reach inherited(const struct chainer *chainer, uint32_t op) {
    const struct vertex *vertex = &chainer->planner->topology->vertices[op];
    struct reach reach = chainer->reaches[op];
    for (uint32_t i = 0; i < vertex->predecessor_count; i++) {
        const struct reach *earlier = &chainer->reaches[vertex->predecessors[i]];
        reach.started = MAX(reach.started, earlier->started);
        reach.read = MAX(reach.read, earlier->read);
        reach.joined = MAX(reach.joined, earlier->joined);
    }
    return reach;
}

/* A link from another of the program's branches would come late, and could make a signal wait for
 * work that it does not follow. So it is left out, unless it is a hint and harmless. */
static bool link_and_join(const struct chainer *chainer) {
    const struct planner *planner = chainer->planner;
    struct fetches *fetches = &planner->plan->fetches;
    uint32_t links = 0;
    bool joined = true;
    for (uint32_t rank = 0, next = 0; rank < planner->topology->count; rank++) {
        uint32_t op = planner->topology->order[rank];
        struct reach *reach = &chainer->reaches[op];
        uint32_t reads = reach->read;
        reach->read = 0;
        *reach = inherited(chainer, op);
        if (planner->sites[op].is_signal && reach->read > reach->joined) {
            reach->joined = reach->read;
            joined &= add_edge(planner->plan, op, reach->read, true);
        }
        reach->read = MAX(reach->read, reads);
        for (; next < fetches->launches.count && fetches->launches.items[next].start == op;
             next++) {
            struct fetch fetch = fetches->launches.items[next];
            bool is_hint = fetch.gap == NO_INDEX;
            if (reach->started != links && (!is_hint || planner->input->has_signals)) {
                continue;
            }
            fetches->launches.items[links] = fetch;
            reach->started = ++links;
            if (!is_hint) {
                chainer->reaches[fetch.reader].read = links;
                chainer->starting[op] = links;
            }
        }
    }
    fetches->launches.count = links;
    return joined;
}

/* A gap's prefetch has the dependencies that the gap's first op has in the twin. */
static bool depend_as(const struct chainer *chainer, struct edge edge, bool *has_start) {
    uint32_t link = chainer->starting[edge.to];
    *has_start |= link == 1;
    return link == 0 || add_edge(chainer->planner->plan, edge.from, link, false);
}

static bool hang_beside_gaps(const struct chainer *chainer) {
    const struct topology *topology = chainer->planner->topology;
    struct plan *plan = chainer->planner->plan;
    bool has_start = false;
    bool hung = true;
    for (uint32_t edge = 0, removed = 0; edge < topology->edge_count; edge++) {
        bool is_removed =
            removed < plan->removed_edges.count && plan->removed_edges.items[removed] == edge;
        removed += is_removed;
        hung &= is_removed || depend_as(chainer, topology->edges[edge], &has_start);
    }
    FOR_EACH_IN (edge, &plan->added_edges) {
        hung &= depend_as(chainer, *edge, &has_start);
    }
    /* A hint follows its op, and so does a first link that would be a second root. */
    for (uint32_t i = 0; i < plan->fetches.launches.count; i++) {
        const struct fetch *fetch = &plan->fetches.launches.items[i];
        bool follows = fetch->gap == NO_INDEX || (i == 0 && !has_start);
        hung &= !follows || add_edge(plan, fetch->start, i + 1, false);
    }
    return hung;
}

bool plan_chain(struct planner *planner) {
    size_t count = (size_t)planner->topology->count + 1;
    struct chainer chainer = {planner, calloc(count, sizeof *chainer.reaches),
                              calloc(count, sizeof *chainer.starting)};
    sort_by_start(planner);
    bool linked = chainer.reaches != NULL && chainer.starting != NULL && link_and_join(&chainer) &&
                  hang_beside_gaps(&chainer);
    free(chainer.reaches);
    free(chainer.starting);
    return linked;
}
