#include "shim/eager/reroute.h"
#include "shim/base/process.h"
#include "shim/context/barrier.h"
#include "shim/context/queues.h"
#include "shim/context/safe_point.h"
#include "shim/observe/trace.h"
#include "shim/plan/flags.h"
#include "shim/real/driver.h"

/* Under `auto` the program's other streams keep their hardware queues. */
static bool is_in_the_way(const struct home *home, uint32_t lane, enum policy_action action) {
    return action == POLICY_ACTION_AUTO &&
           !queue_is_spare(home->context->lanes[lane].stream, home->key.stream);
}

static uint32_t choose_lane(struct home *home, const struct gemm *gemm, enum policy_action action,
                            const struct frontier *conflicts) {
    uint32_t usable = first_lanes(process.policy.lanes);
    bool may_spread = true;
    for (;;) {
        uint32_t leased = home->leased;
        uint32_t lane = schedule_pick(&home->schedule, conflicts, usable & leased);
        if (lane == NO_LANE ||
            (may_spread && !schedule_is_free(&home->schedule, conflicts, lane))) {
            uint32_t fresh =
                (usable & ~leased) != 0 ? lease_another(home, usable & ~leased) : NO_LANE;
            lane = fresh != NO_LANE ? fresh : lane;
        }
        if (lane == NO_LANE) {
            return lane;
        }
        if (!is_in_the_way(home, lane, action)) {
            if (lane_equip(home->context, &home->context->lanes[lane], gemm)) {
                return lane;
            }
            may_spread = false;
        }
        usable &= ~lane_bit(lane);
    }
}

/* If another home is busy on that lane, any other will do. */
__attribute__((noinline)) static uint32_t
choose_named_lane(struct home *home, const struct rule_match *match, const struct gemm *gemm) {
    uint32_t lane = lane_named(match->lane, process.policy.lanes);
    bool held = (home->leased & lane_bit(lane)) != 0 || lease_another(home, lane_bit(lane)) == lane;
    return held && !is_in_the_way(home, lane, match->action) &&
                   lane_equip(home->context, &home->context->lanes[lane], gemm)
               ? lane
               : NO_LANE;
}

/* Joining a default stream may mean a wait on the legacy one, which would break a capture. The
 * home is marked pending first, so that a capture which opens later sees it, and joins it. */
static bool clashes_with_capture(const struct home *home) {
    return captures_open != 0 && is_default_stream(home->key.stream);
}

static bool reroute(struct home *home, struct gemm *gemm, const struct rule_match *match,
                    const struct gemm_call *call, cublasStatus_t *status) {
    if (!home->lanes_match) {
        return gemm_doubt(gemm, INLINE_STREAM);
    }
    bool has_room = schedule_reserve(&home->schedule);
    if (!has_room) {
        home_join(home);
        has_room = schedule_reserve(&home->schedule);
    }
    struct frontier conflicts = eager_gemm_waits(&home->schedule, &gemm->footprint);
    uint32_t index =
        has_room && match->lane != NULL ? choose_named_lane(home, match, gemm) : NO_LANE;
    index =
        has_room && index == NO_LANE ? choose_lane(home, gemm, match->action, &conflicts) : index;
    if (index == NO_LANE) {
        return gemm_doubt(gemm, INLINE_NO_LANE);
    }
    home_set_pending(home, true);
    if (clashes_with_capture(home)) {
        return gemm_doubt(gemm, INLINE_CAPTURE);
    }

    struct lane *lane = &home->context->lanes[index];
    uint32_t level = match->priority == POLICY_PRIORITY_HIGH ? HIGHEST_LEVEL : home->level;
    if ((lane->level != level && !lane_change_level(lane, index, level)) ||
        !lane_fork(lane, home->key.stream, home->fork)) {
        return gemm_doubt(gemm, INLINE_NO_LANE);
    }
    FOR_EACH_LANE (other, conflicts.lanes & ~lane_bit(index)) {
        uint32_t tag = home->schedule.pending.items[conflicts.index[other]].tag;
        lane_join(&home->context->lanes[other], tag, lane->stream);
    }
    TRACE(trace_rerouted(home->key.stream, home->context->device, index, conflicts.lanes,
                         shapes_find(&gemm->shape)));
    bool issued = stand_in_issue(lane->stand_in, gemm->has_handle ? &gemm->handle : NULL,
                                 gemm->scratch, call, lane->stream, status);
    TRACE(trace_end());
    home->legacy_waits = false;
    /* Even with nothing issued the lane now waits for this home, and so is not idle. */
    schedule_add(&home->schedule, &gemm->footprint, index, true, lane_mark(lane));
    if (!issued) {
        return gemm_doubt(gemm, INLINE_NO_LANE);
    }
    gemm_log(gemm, index);
    counts_note_lanes(lane_bit(index));
    return true;
}

bool eager_reroute(struct context *context, struct gemm *gemm, const struct rule_match *match,
                   const struct gemm_call *call, cublasStatus_t *status) {
    if (match->lane != NULL && lane_named(match->lane, LANE_COUNT) == NO_LANE) {
        return gemm_doubt(gemm, INLINE_POLICY);
    }
    struct home *home = home_lock(context, gemm->stream);
    /* Only a blocking stream is ordered with other homes, and often none of those is pending. */
    if (home != NULL && home->blocking && homes_pending != (home->pending ? 1 : 0)) {
        lock_leave(&home->lock);
        homes_join_others(gemm->stream);
        home = home_lock(context, gemm->stream);
    }
    if (home == NULL) {
        return gemm_doubt(gemm, INLINE_NO_LANE);
    }
    lease_renew(home);
    bool moved = reroute(home, gemm, match, call, status);
    home_set_pending(home, home->schedule.pending.count != 0);
    lock_leave(&home->lock);
    return moved;
}
