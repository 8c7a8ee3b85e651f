#include "shim/graph/replay.h"
#include "shim/base/process.h"

static struct shared_lock lock = NEW_SHARED_LOCK(RANK_GRAPH_TABLE);
static struct replay *by_exec;

/* Far cheaper than uthash's own. */
static uint32_t hash_of(CUgraphExec exec) {
    return (uint32_t)hash_place((uintptr_t)exec, 32);
}

static struct replay *find_locked(CUgraphExec exec) {
    struct replay *replay = NULL;
    HASH_FIND_BYHASHVALUE(hh, by_exec, &exec, sizeof(CUgraphExec), hash_of(exec), replay);
    return replay;
}

struct replay *replay_find(CUgraphExec exec) {
    HOLD_SHARED(&lock);
    return find_locked(exec);
}

static bool put_in(struct replay *replay) {
    HOLD_ALONE(&lock);
    HASH_ADD_BYHASHVALUE(hh, by_exec, twins.plain, sizeof(CUgraphExec),
                         hash_of(replay->twins.plain), replay);
    return replay->hh.tbl != NULL;
}

/* Whoever takes a replay out of the table frees it. With `replay`, it takes no other. */
static struct replay *take_out(CUgraphExec exec, const struct replay *replay) {
    HOLD_ALONE(&lock);
    struct replay *found = find_locked(exec);
    if (found == NULL || (replay != NULL && found != replay)) {
        return NULL;
    }
    HASH_DEL(by_exec, found);
    return found;
}

void replay_drop_losers(struct replay *replay) {
    if (twin_set_drop_losers(&replay->twins)) {
        replay->has_lost = true;
        counts_add_plain_graph(PLAIN_NO_GAIN);
    }
}

/* A graph that is busy with a launch will do the same itself. */
static void on_result(struct guard *guard) {
    struct replay *replay = (struct replay *)((char *)guard - offsetof(struct replay, twins.guard));
    if (lock_try(&replay->lock, NULL)) {
        replay_drop_losers(replay);
        lock_leave(&replay->lock);
    }
}

static void give_up(struct owned *owned, enum sacrifice sacrifice,
                    const struct timespec *deadline) {
    struct replay *replay = (struct replay *)owned;
    if (sacrifice == SACRIFICE_TWINS && lock_try(&replay->lock, deadline)) {
        if (twin_set_clear(&replay->twins) && deadline != NULL) {
            counts_add_plain_graph(PLAIN_BUDGET);
        }
        guard_close(&replay->twins.guard);
        lock_leave(&replay->lock);
    }
}

static void end(struct owned *owned) {
    struct replay *replay = (struct replay *)owned;
    lock_take(&replay->lock);
    guard_close(&replay->twins.guard);
    twin_set_clear(&replay->twins);
    fence_release(owned->context, replay->twins.fence);
    ARRAY_FREE(&replay->gemms);
    ARRAY_FREE(&replay->children);
    lock_leave(&replay->lock);
    free(take_out(replay->twins.plain, replay));
}

/* The likeliest twin is counted in place of the capture's GEMMs. */
static bool add_twins(struct replay *replay, struct notes *notes, struct outline *outline) {
    struct twin *twin = twin_set_begin(&replay->twins, outline);
    replay->has_lost = twin == NULL && outline->why_plain == PLAIN_NO_GAIN;
    if (twin != NULL) {
        twin_count(twin, notes);
        replay->gemms.count = 0;
        tally_merge(&replay->gemms, &twin->gemms);
    }
    return twin != NULL;
}

static bool may_gain(const struct notes *notes) {
    return !process.disabled &&
           (notes->calls.count + notes->hints.count != 0 || notes->edited ||
            (!notes->is_declined &&
             (notes->gemms.count != 0 || process.policy.prefetch_kernels != POLICY_SWITCH_OFF ||
              process.policy.graph_kernels != POLICY_SWITCH_OFF)));
}

static void build_twins(struct replay *replay, struct notes *notes) {
    ENTER_CONTEXT(scope, replay->owned.context->cuda);
    RELAX_CAPTURE_MODE();
    struct outline outline = {.why_plain = PLAIN_ERROR};
    bool is_read = scope.entered && outline_read(notes, replay->twins.plain, &outline);
    if (!is_read || !add_twins(replay, notes, &outline)) {
        counts_add_plain_graph(outline.why_plain);
    }
    if (is_read && (twin_set_is_live(&replay->twins) || outline.kernels.count != 0)) {
        plan_summary_note_graph(outline.name, &outline.topology, &outline.kernels);
    }
    replay->is_forced = outline.forced != 0;
    outline_free(&outline);
}

void replay_mend_twins(struct replay *replay) {
    struct notes *source = twin_set_check_exports(&replay->twins);
    if (source != NULL) {
        build_twins(replay, source);
        RELAX_CAPTURE_MODE();
        notes_free_private(source);
    }
}

static void take_counts(struct replay *replay, const struct notes *notes) {
    replay->gemms.count = replay->children.count = 0;
    if (notes != NULL) {
        tally_merge(&replay->gemms, &notes->gemms);
        tally_merge(&replay->children, &notes->children);
    }
}

void replay_instantiated(CUgraphExec exec, CUgraph graph) {
    replay_destroyed(exec);
    struct notes *notes = notes_find(graph);
    struct replay *replay = notes != NULL ? malloc(sizeof *replay) : NULL;
    if (replay == NULL) {
        return;
    }
    struct context *context = notes->owned.context;
    *replay = (struct replay){{end, give_up, .context = context},
                              NEW_LOCK(RANK_REPLAY),
                              .twins = {{context, .on_result = on_result}, .plain = exec}};
    lock_take(&replay->lock);
    take_counts(replay, notes);
    if (may_gain(notes)) {
        build_twins(replay, notes);
    }
    bool is_of_interest =
        twin_set_is_live(&replay->twins) || replay->gemms.count + replay->children.count != 0;
    lock_leave(&replay->lock);
    if (is_of_interest && put_in(replay)) {
        context_own(context, &replay->owned);
    } else {
        end(&replay->owned);
        free(replay);
    }
}

void replay_updated(CUgraphExec exec, CUgraph graph) {
    struct replay *replay = replay_find(exec);
    if (replay == NULL) {
        return;
    }
    struct notes *notes = graph != NULL ? notes_find(graph) : NULL;
    const struct cost_model *costs = &replay->owned.context->costs;
    HOLD(&replay->lock);
    twin_set_clear(&replay->twins);
    if (graph != NULL) {
        take_counts(replay, notes);
    }
    if (notes != NULL && notes->owned.context == replay->owned.context && !replay->edited &&
        !replay->has_lost && may_gain(notes)) {
        if (notes->forced != 0 || replay->is_forced || replay->rebuilds < costs->free_rebuilds ||
            replay->launches_since_update >= costs->launches_that_pay_for_a_rebuild) {
            replay->rebuilds++;
            build_twins(replay, notes);
        } else {
            counts_add_plain_graph(PLAIN_UPDATED_TOO_OFTEN);
        }
    }
    replay->launches_since_update = 0;
}

void replay_edited(CUgraphExec exec) {
    struct replay *replay = replay_find(exec);
    if (replay != NULL) {
        HOLD(&replay->lock);
        replay->edited = true;
        guard_close(&replay->twins.guard);
        if (twin_set_clear(&replay->twins)) {
            counts_add_plain_graph(PLAIN_EDITED);
        }
    }
}

void replay_destroyed(CUgraphExec exec) {
    struct replay *replay = take_out(exec, NULL);
    if (replay != NULL) {
        context_disown(&replay->owned);
        free(replay);
    }
}
