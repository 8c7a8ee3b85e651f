/* A signal is an op by which the program may learn that earlier work is done, and then unmap its
 * memory: an event, a host function, a memory operation or a flag. So each prefetch ends before the
 * first signals that follow its reader. */
#include "shim/plan/planner.h"

enum {
    MOST_SIGNALS = 4,
    TOO_MANY = MOST_SIGNALS + 1,
};

/* Every signal that follows some op is, or follows, one of these. */
struct signals {
    uint32_t count;
    uint32_t op[MOST_SIGNALS];
};

static bool has(const struct signals *signals, uint32_t op) {
    bool found = false;
    for (uint32_t i = 0; signals->count != TOO_MANY && i < signals->count; i++) {
        found |= signals->op[i] == op;
    }
    return found;
}

static void add(const struct signals *after, struct signals *to, uint32_t signal) {
    if (to->count == TOO_MANY) {
        return;
    }
    struct signals merged = {0};
    for (uint32_t i = 0; i < to->count; i++) {
        if (to->op[i] == signal || has(&after[to->op[i]], signal)) {
            return;
        }
        if (!has(&after[signal], to->op[i])) {
            merged.op[merged.count++] = to->op[i];
        }
    }
    if (merged.count++ < MOST_SIGNALS) {
        merged.op[merged.count - 1] = signal;
    }
    *to = merged;
}

static void find_signals(const struct planner *planner, struct signals *after) {
    for (uint32_t rank = planner->topology->count; rank-- > 0;) {
        uint32_t op = planner->topology->order[rank];
        const struct vertex *vertex = &planner->topology->vertices[op];
        struct signals first = planner->sites[op].is_signal ? (struct signals){1, {op}} : after[op];
        for (uint32_t i = 0; i < vertex->predecessor_count; i++) {
            struct signals *earlier = &after[vertex->predecessors[i]];
            earlier->count = first.count == TOO_MANY ? TOO_MANY : earlier->count;
            for (uint32_t j = 0; first.count != TOO_MANY && j < first.count; j++) {
                add(after, earlier, first.op[j]);
            }
        }
    }
}

bool plan_prefetch_joins(struct planner *planner) {
    if (!planner->input->has_signals) {
        return true;
    }
    struct plan *plan = planner->plan;
    struct signals *after = calloc((size_t)planner->topology->count + 1, sizeof *after);
    if (after == NULL) {
        return false;
    }
    find_signals(planner, after);
    bool joined = true;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < plan->fetches.launches.count; i++) {
        struct fetch fetch = plan->fetches.launches.items[i];
        const struct signals *signals = &after[fetch.reader];
        if (signals->count == TOO_MANY) {
            continue;
        }
        for (uint32_t j = 0; j < signals->count; j++) {
            joined &= ARRAY_PUSH(&plan->prefetch_edges,
                                 ((struct prefetch_edge){signals->op[j], kept, true}));
        }
        plan->fetches.launches.items[kept++] = fetch;
    }
    plan->fetches.launches.count = kept;
    free(after);
    return joined;
}
