#include "shim/graph/twin.h"
#include "shim/base/log.h"
#include "shim/context/home.h"

enum {
    MOST_PLANS = 4 /* the last of which moves no GEMM to another scratch */
};

struct builder {
    struct outline *outline;
    struct twin *twin;
    uint32_t least_features;
    struct draft *draft;
    const struct twin *model; /* the draft's, if this is the same without prefetches */
    bool has_asked_lanes;
    bool should_plan_again; /* some ops now have fewer lanes */
};

/* Graphs may replay at once, so a scratch is shared no more widely than the one it stands in for.
 */
static struct need need_of(const struct note *note, uint32_t lane) {
    const struct saved_gemm *saved = note->saved;
    return (struct need){saved->has_handle ? saved->handle.library : NULL, saved->scratch,
                         hash_mix(hash_mix(0, note->scratch_user), lane)};
}

static bool provide(struct builder *builder, struct holding **holding, uint32_t op) {
    const struct note *note = builder->outline->nodes[op].note;
    struct context *context = builder->outline->context;
    if (note->saved == NULL || !ARRAY_RESERVE(&builder->draft->reissues)) {
        return false;
    }
    struct need need = need_of(note, builder->draft->plan.ops[op].lane);
    struct reissue *reissue = &builder->draft->reissues.items[builder->draft->reissues.count++];
    struct stand_in *stand_in = &reissue->stand_in;
    reissue->op = op;
    bool provided = stock_provide(context, holding, &need, stand_in);
    /* Graphs gain more than eager calls, whose warm-up may have spent the budget. */
    if (!provided && !builder->has_asked_lanes) {
        builder->has_asked_lanes = true;
        lanes_put_back(context, first_lanes(LANE_COUNT) & ~lane_bit(0), NULL);
        provided = stock_provide(context, holding, &need, stand_in);
    }
    return provided;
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

static bool take_stand_ins(struct builder *builder) {
    struct outline *outline = builder->outline;
    if (builder->model != NULL) {
        return stock_share(outline->context, &builder->twin->holding, builder->model->holding);
    }
    struct holding *holding = NULL;
    builder->draft->reissues.count = 0;
    for (uint32_t op = 0; op < outline->topology.count; op++) {
        if (builder->draft->plan.ops[op].lane != OWN_LANE && op_has_scratch(&outline->ops[op]) &&
            !provide(builder, &holding, op)) {
            outline->ops[op].outcome = INLINE_NO_LANE;
            builder->should_plan_again = true;
        }
    }
    /* Only now, so that what an earlier plan took has stayed this twin's. */
    stock_put_back(outline->context, &builder->twin->holding, NULL);
    builder->twin->holding = holding;
    if (builder->should_plan_again) {
        keep_to_provided_lanes(outline, false);
    }
    return !builder->should_plan_again;
}

static bool claim(struct twin *twin, struct extent range, enum memory_use use) {
    return ARRAY_PUSH(&twin->claims, ((struct memory_claim){range.begin, range.end, use}));
}

static bool collect_claims(struct builder *builder) {
    struct twin *twin = builder->twin;
    const struct outline *outline = builder->outline;
    bool collected = true;
    twin->claims.count = 0;
    twin->claims_hold = false;
    FOR_EACH_IN (shared, &outline->claims) {
        collected &= ARRAY_PUSH(&twin->claims, *shared);
    }
    struct recent_extents recent = {0};
    /* A preload that made them may unmap even the shim's own. */
    for (uint32_t i = 0; i < builder->draft->reissues.count; i++) {
        const struct item *own = builder->draft->reissues.items[i].stand_in.workspace;
        struct extent range =
            own != NULL ? (struct extent){own->address, own->address + own->bytes} : NOWHERE;
        collected &=
            own == NULL || extent_is_recent(&recent, range) || claim(twin, range, USE_GEMM);
    }
    for (uint32_t i = 0; i < builder->draft->plan.fetches.ranges.count; i++) {
        const struct fetched *fetched = &builder->draft->plan.fetches.ranges.items[i];
        collected &= claim(
            twin, (struct extent){fetched->range.address, prefetch_range_end(&fetched->range)},
            fetched->is_guess ? USE_GUESS : USE_PREFETCH);
    }
    return collected;
}

static bool book(struct twin *twin, uint64_t nodes) {
    uint64_t bytes = nodes * twin->context->costs.bytes_per_node;
    stock_refund(twin->context, twin->booked);
    twin->booked = stock_book(twin->context, bytes) ? bytes : 0;
    return twin->booked != 0;
}

static bool instantiate(struct builder *builder) {
    struct outline *outline = builder->outline;
    const struct plan *plan = &builder->draft->plan;
    struct rebuilt *rebuilt = &builder->draft->rebuilt;
    bool is_rebuilt = builder->model != NULL;
    if (!is_rebuilt &&
        driver.cuGraphClone(&rebuilt->clone, outline->notes->graph) != CUDA_SUCCESS) {
        rebuilt->clone = NULL;
        return outline_refuse(outline, PLAIN_CANNOT_CLONE);
    }
    if (!is_rebuilt && !reissue_gemms(outline, &builder->draft->reissues, rebuilt->clone)) {
        builder->should_plan_again = true;
        return false;
    }
    if (!(is_rebuilt ? rebuild_without_prefetches(rebuilt)
                     : rebuild_graph(outline, plan, rebuilt)) ||
        driver.cuGraphInstantiateWithFlags(&builder->twin->exec, rebuilt->clone, rebuilt->flags) !=
            CUDA_SUCCESS) {
        builder->twin->exec = NULL;
        WARN_ONCE("the driver refused a twin, so that graph runs as the program made it");
        return outline_refuse(outline, PLAIN_ERROR);
    }
    return true;
}

static bool follow_plan(struct builder *builder) {
    struct outline *outline = builder->outline;
    if (builder->draft->plan.features == 0 ||
        (builder->least_features & ~builder->draft->plan.features) != 0) {
        return false;
    }
    if (!book(builder->twin,
              (uint64_t)outline->name.size + builder->draft->plan.fetches.launches.count) ||
        !take_stand_ins(builder)) {
        return outline_refuse(outline, PLAIN_BUDGET);
    }
    return (collect_claims(builder) || outline_refuse(outline, PLAIN_ERROR)) &&
           (twin_is_sound(builder->twin) || outline_refuse(outline, PLAIN_MEMORY)) &&
           instantiate(builder);
}

static void describe(struct twin *twin, const struct outline *outline, const struct plan *plan,
                     uint32_t variant) {
    tally_merge(&twin->gemms, &outline->notes->gemms);
    for (uint32_t i = 0; i < outline->topology.count; i++) {
        const struct op *op = &outline->ops[i];
        enum outcome outcome = plan->ops[i].overlaps ? GEMM_MOVES : op->outcome;
        if (op->kind == OP_GEMM && outcome != outline->nodes[i].note->op.outcome) {
            tally_add(&twin->gemms, op->shape, outline->nodes[i].note->op.outcome, -1);
            tally_add(&twin->gemms, op->shape, outcome, 1);
        }
        twin->lanes |= plan->ops[i].overlaps ? lane_bit(plan->ops[i].lane) : 0;
        twin->kernels += op->kind == OP_KERNEL && plan->ops[i].overlaps;
        twin->prefetch_bytes += plan->ops[i].prefetch_bytes;
    }
    twin->features = plan->features;
    twin->joins = plan->joins;
    twin->prefetches = plan->fetches.launches.count;
    twin->summary = plan_summary_new(outline->name, &outline->input, plan, variants[variant].lanes);
}

void draft_free(struct draft *draft) {
    plan_free(&draft->plan);
    rebuilt_free(&draft->rebuilt);
    ARRAY_FREE(&draft->reissues);
    draft->twin = NULL;
}

static bool make_plan(struct builder *builder, const struct variant *variant) {
    struct draft *draft = builder->draft;
    bool is_alike = variant->prefetch_percent == 0 && variant->lanes == draft->lanes &&
                    variant->moves_kernels == ((draft->plan.features & FEATURE_KERNELS) != 0);
    builder->model = is_alike ? draft->twin : NULL;
    draft->twin = NULL;
    draft->lanes = variant->lanes;
    if (builder->model != NULL) {
        plan_drop_prefetches(&draft->plan);
        return true;
    }
    draft_free(draft);
    return plan_make(&builder->outline->input, variant, &draft->plan);
}

struct twin *twin_build(struct outline *outline, struct draft *draft, uint32_t variant,
                        uint32_t least_features) {
    struct builder builder = {outline, calloc(1, sizeof *builder.twin), least_features, draft,
                              .should_plan_again = true};
    outline->why_plain = builder.twin == NULL     ? PLAIN_ERROR
                         : outline->notes->edited ? PLAIN_EDITED
                                                  : PLAIN_NOTHING_TO_GAIN;
    for (uint32_t plans = 1; builder.twin != NULL && builder.should_plan_again; plans++) {
        builder.twin->context = outline->context;
        builder.should_plan_again = false;
        if (plans == MOST_PLANS) {
            keep_to_provided_lanes(outline, true);
        }
        if (!make_plan(&builder, &variants[variant])) {
            outline->why_plain = PLAIN_ERROR;
        } else if (follow_plan(&builder)) {
            describe(builder.twin, outline, &draft->plan, variant);
            draft->twin = builder.twin;
        }
    }
    if (builder.twin != NULL && builder.twin->exec == NULL) {
        twin_free(builder.twin, NULL);
        return NULL;
    }
    return builder.twin;
}

void twin_free(struct twin *twin, struct fence *last_launch) {
    if (twin == NULL) {
        return;
    }
    /* Launches that are under way still finish. */
    if (twin->exec != NULL && !twin->context->is_going) {
        RELAX_CAPTURE_MODE();
        driver.cuGraphExecDestroy(twin->exec);
    }
    stock_put_back(twin->context, &twin->holding, twin->has_run ? last_launch : NULL);
    stock_refund(twin->context, twin->booked);
    free(twin->summary);
    ARRAY_FREE(&twin->gemms);
    ARRAY_FREE(&twin->claims);
    free(twin);
}

bool twin_is_sound(struct twin *twin) {
    uint64_t epoch = memory_epoch;
    /* New memory does not move the epoch, so a twin that waits for some must look each time. */
    if (!twin->claims_hold || twin->checked_epoch != epoch) {
        twin->checked_epoch = epoch;
        twin->claims_hold = memory_watch(twin->claims.items, twin->claims.count,
                                         twin->context->device, twin->context->cuda);
    }
    return twin->claims_hold;
}

static void add_to_totals(const struct twin *twin) {
    counts_add_totals(twin->gemms.items, twin->gemms.count, 1);
    counts_add(COUNT_KERNELS_REROUTED, twin->kernels);
    counts_add(COUNT_JOINS, twin->joins);
    counts_add(COUNT_PREFETCHES, twin->prefetches);
    counts_add(COUNT_PREFETCH_BYTES, (int64_t)twin->prefetch_bytes);
}

void twin_count(struct twin *twin, struct notes *notes) {
    twin->counted_ahead = true;
    add_to_totals(twin);
    counts_add_totals(notes->counted.items, notes->counted.count, -1);
    notes->counted.count = 0;
    counts_add(COUNT_TWINS, 1);
    counts_note_lanes(twin->lanes);
    int32_t moved = 0;
    int32_t all = 0;
    for (uint32_t i = 0; i < twin->gemms.count; i++) {
        moved += twin->gemms.items[i].outcome == GEMM_MOVES ? twin->gemms.items[i].count : 0;
        all += twin->gemms.items[i].count;
    }
    log_message(LOG_INFO, "twin: %d of %d GEMMs on branches, %u prefetches, %u kernels on branches",
                moved, all, twin->prefetches, twin->kernels);
}

void twin_count_replay(struct twin *twin) {
    if (!twin->counted_ahead) {
        add_to_totals(twin);
    }
    twin->counted_ahead = false;
    counts_add_launch(&twin->gemms, GEMM_MOVES);
    plan_summary_count_run(twin->summary);
    counts_add(COUNT_TWIN_REPLAYS, 1);
}
