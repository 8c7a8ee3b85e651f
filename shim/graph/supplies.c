#include "shim/graph/supplies.h"
#include "shim/context/home.h"

struct taker {
    struct supplies *supplies;
    struct outline *outline;
    const struct plan *plan;
    struct holding *holding;
};

/* Graphs may replay at once, so a scratch is shared no more widely than the one it stands in for.
 * On its own lane a GEMM keeps a workspace, but a default pool goes with the handle. */
static struct need need_of(const struct note *note, uint32_t lane) {
    const struct saved_gemm *saved = note->saved;
    bool keeps_workspace = lane == OWN_LANE && note->has_workspace;
    return (struct need){saved->has_handle ? saved->handle.library : NULL,
                         keeps_workspace ? (struct scratch){.kind = SCRATCH_NONE} : saved->scratch,
                         hash_mix(hash_mix(0, note->scratch_user), lane)};
}

/* Graphs gain more than eager calls, whose warm-up may have spent the budget. False if it has been
 * done. */
static bool ask_lanes(const struct taker *taker) {
    if (taker->supplies->has_asked_lanes) {
        return false;
    }
    taker->supplies->has_asked_lanes = true;
    lanes_put_back(taker->outline->context, first_lanes(LANE_COUNT) & ~lane_bit(0), NULL);
    return true;
}

static bool provide(struct taker *taker, uint32_t op) {
    const struct note *note = taker->outline->nodes[op].note;
    struct context *context = taker->outline->context;
    reissue_list *reissues = &taker->supplies->reissues;
    if (note->saved == NULL || !ARRAY_RESERVE(reissues)) {
        return false;
    }
    struct need need = need_of(note, taker->plan->ops[op].lane);
    struct reissue *reissue = &reissues->items[reissues->count++];
    reissue->op = op;
    return stock_provide(context, &taker->holding, &need, &reissue->stand_in) ||
           (ask_lanes(taker) && stock_provide(context, &taker->holding, &need, &reissue->stand_in));
}

/* What the stock has not given by now, it has no room for. */
static void keep_to_provided_lanes(struct outline *outline, bool to_own_lane) {
    const struct note *last = NULL;
    uint32_t provided = 0;
    for (uint32_t op = 0; op < outline->topology.count; op++) {
        const struct note *note = outline->nodes[op].note;
        if (outline->ops[op].lanes == 0 || !op_has_scratch(&outline->ops[op])) {
            continue;
        }
        bool may_move = !to_own_lane && note->saved != NULL;
        if (may_move && (last == NULL || last->scratch_user != note->scratch_user ||
                         last->saved->scratch.size != note->saved->scratch.size)) {
            last = note;
            provided = 0;
            FOR_EACH_LANE (lane, first_lanes(LANE_COUNT) & ~lane_bit(OWN_LANE)) {
                struct need need = need_of(note, lane);
                provided |= stock_has_provided(outline->context, &need) ? lane_bit(lane) : 0;
            }
        }
        uint32_t lanes = outline->ops[op].lanes & (lane_bit(OWN_LANE) | (may_move ? provided : 0));
        outline->ops[op].lanes = lanes != 0 ? lanes : lane_bit(OWN_LANE);
    }
}

void keep_to_own_scratch(struct outline *outline) {
    keep_to_provided_lanes(outline, true);
}

static bool needs_other_scratch(const struct taker *taker, uint32_t op) {
    return taker->plan->ops[op].lane != OWN_LANE && op_has_scratch(&taker->outline->ops[op]);
}

static bool take_for_lanes(struct taker *taker) {
    bool has_all = true;
    for (uint32_t op = 0; op < taker->outline->topology.count; op++) {
        if (needs_other_scratch(taker, op) && !provide(taker, op)) {
            taker->outline->ops[op].outcome = INLINE_NO_LANE;
            has_all = false;
        }
    }
    return has_all;
}

/* These come last, since a handle is of more use to a lane. */
static bool take_for_moves(struct taker *taker) {
    bool has_all = true;
    for (uint32_t i = 0; taker->plan->moves.values != 0 && i < taker->outline->topology.count;
         i++) {
        struct op *op = &taker->outline->ops[i];
        if (op->kind == OP_GEMM && taker->plan->ops[i].renamed != 0 &&
            !needs_other_scratch(taker, i) && !provide(taker, i)) {
            op->movable = 0;
            has_all = false;
        }
    }
    return has_all;
}

static bool take_windows(struct taker *taker) {
    struct context *context = taker->outline->context;
    const struct moves *moves = &taker->plan->moves;
    CUdeviceptr **windows = &taker->supplies->windows;
    uint64_t bytes = 0;
    FOR_EACH_IN (window, &moves->windows) {
        bytes += window->end - window->begin;
    }
    if (bytes == 0) {
        return true;
    }
    *windows = malloc(moves->windows.count * sizeof **windows);
    if (*windows != NULL && bytes <= context->costs.most_private_bytes &&
        (stock_provide_windows(context, &taker->holding, &moves->windows, *windows) ||
         (ask_lanes(taker) &&
          stock_provide_windows(context, &taker->holding, &moves->windows, *windows)))) {
        return true;
    }
    uint64_t room = MIN(stock_room(context), context->costs.most_private_bytes);
    double share = MIN((double)room / (double)bytes, 1) * 3 / 4;
    taker->outline->input.most_moved_bytes = (uint64_t)((double)moves->most_of_a_stretch * share);
    return false;
}

bool supplies_take(struct supplies *supplies, struct outline *outline, const struct plan *plan,
                   struct holding **holding) {
    struct taker taker = {supplies, outline, .plan = plan};
    supplies_free(supplies);
    bool has_windows = take_windows(&taker);
    bool has_lanes = !has_windows || take_for_lanes(&taker);
    bool has_all = has_windows && has_lanes && take_for_moves(&taker);
    /* Only now, so that what an earlier plan took has stayed this twin's. */
    stock_put_back(outline->context, holding, NULL);
    *holding = taker.holding;
    if (!has_lanes) {
        keep_to_provided_lanes(outline, false);
    }
    return has_all;
}

void supplies_free(struct supplies *supplies) {
    free(supplies->windows);
    supplies->windows = NULL;
    ARRAY_FREE(&supplies->reissues);
}
