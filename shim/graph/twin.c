#include "shim/graph/twin.h"
#include "shim/base/log.h"
#include "shim/plan/flags.h"

enum {
    MOST_PLANS_WITH_MOVES = 5,
    MOST_PLANS = 4, /* after those; the last moves no GEMM to another scratch */
};

struct builder {
    struct outline *outline;
    struct twin *twin;
    uint32_t least_features;
    struct draft *draft;
    const struct twin *model; /* the draft's, if this is the same without prefetches */
    bool should_plan_again;   /* some ops now have fewer lanes, or fewer values may move */
};

static bool take_supplies(struct builder *builder) {
    struct draft *draft = builder->draft;
    struct holding **holding = &builder->twin->holding;
    if (builder->model != NULL) {
        return stock_share(builder->outline->context, holding, builder->model->holding);
    }
    builder->should_plan_again =
        !supplies_take(&draft->supplies, builder->outline, &draft->plan, holding);
    return !builder->should_plan_again;
}

static bool claim(struct twin *twin, struct extent range, enum memory_use use) {
    return ARRAY_PUSH(&twin->claims, ((struct memory_claim){range.begin, range.end, use}));
}

/* A preload that made them may unmap even the shim's own. */
static bool claim_supplies(struct twin *twin, const struct draft *draft) {
    struct recent_extents recent = {0};
    bool claimed = true;
    FOR_EACH_IN (reissue, &draft->supplies.reissues) {
        const struct item *own = reissue->stand_in.workspace;
        struct extent range =
            own != NULL ? (struct extent){own->address, own->address + own->bytes} : NOWHERE;
        claimed &= own == NULL || extent_is_recent(&recent, range) || claim(twin, range, USE_GEMM);
    }
    FOR_EACH_IN (window, &draft->plan.moves.windows) {
        CUdeviceptr address = draft->supplies.windows[window - draft->plan.moves.windows.items];
        claimed &=
            claim(twin, (struct extent){address, address + window->end - window->begin}, USE_GEMM);
    }
    return claimed;
}

/* No other process may come to watch a moved value's place. Other ops claim as much anyway. */
static bool claim_moved_results(struct twin *twin, const struct outline *outline,
                                const struct plan *plan) {
    struct recent_extents recent = {0};
    bool claimed = true;
    for (uint32_t i = 0; i < outline->topology.count; i++) {
        const struct op *op = &outline->ops[i];
        if (op->kind == OP_GEMM && (plan->ops[i].renamed & op->whole) != 0) {
            struct extent range = span_extent(&op->footprint->span[GEMM_RESULT_SPAN]);
            claimed &= extent_is_recent(&recent, range) || claim(twin, range, USE_TRANSFER);
        }
    }
    return claimed;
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
    const struct plan *plan = &builder->draft->plan;
    collected &= claim_supplies(twin, builder->draft) &&
                 (plan->moves.values == 0 || claim_moved_results(twin, outline, plan));
    for (uint32_t i = 0; i < plan->fetches.ranges.count; i++) {
        const struct fetched *fetched = &plan->fetches.ranges.items[i];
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
    const struct supplies *supplies = &builder->draft->supplies;
    if (!is_rebuilt &&
        !(reissue_gemms(outline, plan, supplies->windows, &supplies->reissues, rebuilt->clone) &&
          readdress_nodes(outline, plan, supplies->windows, rebuilt->clone))) {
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
        !take_supplies(builder)) {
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
    twin->moved_values = plan->moves.values;
    twin->moved_bytes = plan->moves.bytes;
    twin->prefetches = plan->fetches.launches.count;
    twin->summary = plan_summary_new(outline->name, &outline->input, plan, variants[variant].lanes);
}

void draft_free(struct draft *draft) {
    plan_free(&draft->plan);
    rebuilt_free(&draft->rebuilt);
    supplies_free(&draft->supplies);
    draft->twin = NULL;
}

static bool make_plan(struct builder *builder, const struct variant *variant) {
    struct draft *draft = builder->draft;
    bool is_alike = variant->prefetch_percent == 0 && variant->lanes == draft->lanes &&
                    variant->moves_kernels == ((draft->plan.features & FEATURE_KERNELS) != 0) &&
                    variant->renames == ((draft->plan.features & FEATURE_RENAMES) != 0);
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
    draft->supplies.has_asked_lanes = false;
    for (uint32_t plans = 0, with_moves = 0; builder.twin != NULL && builder.should_plan_again;) {
        builder.twin->context = outline->context;
        builder.should_plan_again = false;
        if (with_moves == MOST_PLANS_WITH_MOVES) {
            outline->input.most_moved_bytes = 0;
        }
        if (plans + 1 == MOST_PLANS) {
            outline->input.most_moved_bytes = 0;
            keep_to_own_scratch(outline);
        }
        if (!make_plan(&builder, &variants[variant])) {
            outline->why_plain = PLAIN_ERROR;
        } else if (follow_plan(&builder)) {
            describe(builder.twin, outline, &draft->plan, variant);
            draft->twin = builder.twin;
        }
        ++*(draft->plan.moves.values != 0 ? &with_moves : &plans);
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
    if (twin->moved_values != 0) {
        counts_add(COUNT_VALUES_MOVED, twin->moved_values);
        counts_add(COUNT_VALUE_BYTES_MOVED, (int64_t)twin->moved_bytes);
    }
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
    log_message(
        LOG_INFO,
        "twin: %d of %d GEMMs on branches, %u prefetches, %u kernels on branches, %u values moved",
        moved, all, twin->prefetches, twin->kernels, twin->moved_values);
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
