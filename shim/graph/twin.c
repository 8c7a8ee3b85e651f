#include "shim/graph/twin.h"
#include "shim/base/log.h"
#include "shim/graph/supplies.h"
#include "shim/observe/record.h"
#include "shim/plan/flags.h"

enum {
    MOST_PLANS_WITH_MOVES = 5,
    MOST_PLANS = 4, /* after those; the last moves no GEMM to another scratch */
};

struct builder {
    struct outline *outline;
    struct twin *twin;
    const struct twin_order *order;
    bool should_plan_again; /* some ops now have fewer lanes, or fewer values may move */
    struct plan plan;
    struct supplies supplies;
    struct rebuilt rebuilt;
};

static bool take_supplies(struct builder *builder) {
    builder->should_plan_again = !supplies_take(&builder->supplies, builder->outline,
                                                &builder->plan, &builder->twin->holding);
    return !builder->should_plan_again;
}

static bool claim(struct twin *twin, struct extent range, enum memory_use use) {
    return ARRAY_PUSH(&twin->claims, ((struct memory_claim){range.begin, range.end, use}));
}

/* A preload that made them may unmap even the shim's own. */
static bool claim_supplies(struct twin *twin, const struct builder *builder) {
    struct recent_extents recent = {0};
    bool claimed = true;
    FOR_EACH_IN (reissue, &builder->supplies.reissues) {
        const struct item *own = reissue->stand_in.workspace;
        struct extent range =
            own != NULL ? (struct extent){own->address, own->address + own->bytes} : NOWHERE;
        claimed &= own == NULL || extent_is_recent(&recent, range) || claim(twin, range, USE_GEMM);
    }
    FOR_EACH_IN (window, &builder->plan.moves.windows) {
        CUdeviceptr address = builder->supplies.windows[window - builder->plan.moves.windows.items];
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

static bool take_prefetches(struct twin *twin, const struct fetches *fetches, bool of_hints,
                            struct prefetch_totals *totals) {
    bool claimed = true;
    *totals = (struct prefetch_totals){0};
    FOR_EACH_IN (fetch, &fetches->launches) {
        if ((fetch->gap == NO_INDEX) != of_hints) {
            continue;
        }
        totals->launches++;
        totals->bytes += fetch_bytes(fetches, fetch);
        for (uint32_t i = 0; i < fetch->range_count; i++) {
            const struct fetched *own = &fetches->ranges.items[fetch->first_range + i];
            claimed &=
                claim(twin, (struct extent){own->range.address, prefetch_range_end(&own->range)},
                      own->is_guess ? USE_GUESS : USE_PREFETCH);
        }
    }
    return claimed;
}

bool twin_take_gaps(struct twin *twin, const struct fetches *fetches) {
    twin->claims.count = twin->lasting_claims;
    twin->claims_hold = false;
    return take_prefetches(twin, fetches, false, &twin->of_gaps);
}

static bool collect_claims(struct builder *builder) {
    struct twin *twin = builder->twin;
    const struct outline *outline = builder->outline;
    bool collected = true;
    twin->claims.count = 0;
    FOR_EACH_IN (shared, &outline->claims) {
        collected &= ARRAY_PUSH(&twin->claims, *shared);
    }
    const struct plan *plan = &builder->plan;
    collected &= claim_supplies(twin, builder) &&
                 (plan->moves.values == 0 || claim_moved_results(twin, outline, plan));
    collected &= take_prefetches(twin, &plan->fetches, true, &twin->of_hints);
    twin->lasting_claims = twin->claims.count;
    return collected && twin_take_gaps(twin, &plan->fetches);
}

static bool book(struct twin *twin, uint64_t nodes) {
    uint64_t bytes = nodes * twin->context->costs.bytes_per_node;
    stock_refund(twin->context, twin->booked);
    twin->booked = stock_book(twin->context, bytes) ? bytes : 0;
    return twin->booked != 0;
}

static bool instantiate(struct builder *builder) {
    struct outline *outline = builder->outline;
    const struct plan *plan = &builder->plan;
    struct rebuilt *rebuilt = &builder->rebuilt;
    if (driver.cuGraphClone(&rebuilt->clone, outline->notes->graph) != CUDA_SUCCESS) {
        rebuilt->clone = NULL;
        return outline_refuse(outline, PLAIN_CANNOT_CLONE);
    }
    const struct supplies *supplies = &builder->supplies;
    if (!(reissue_gemms(outline, plan, supplies->windows, &supplies->reissues, rebuilt->clone) &&
          readdress_nodes(outline, plan, supplies->windows, rebuilt->clone))) {
        builder->should_plan_again = true;
        return false;
    }
    if (!rebuild_graph(outline, plan, builder->order->variant, rebuilt) ||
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
    if (builder->plan.features == 0 ||
        (builder->order->least_features & ~builder->plan.features) != 0) {
        return false;
    }
    if (!book(builder->twin, (uint64_t)outline->name.size + builder->plan.fetches.launches.count) ||
        !take_supplies(builder)) {
        return outline_refuse(outline, PLAIN_BUDGET);
    }
    return (collect_claims(builder) || outline_refuse(outline, PLAIN_ERROR)) &&
           (twin_is_sound(builder->twin) || outline_refuse(outline, PLAIN_MEMORY)) &&
           instantiate(builder);
}

static void describe(struct twin *twin, const struct outline *outline, const struct plan *plan,
                     const struct variant *variant) {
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
    }
    twin->features = plan->features;
    twin->joins = plan->joins;
    twin->moved_values = plan->moves.values;
    twin->moved_bytes = plan->moves.bytes;
    twin->gap_classes = plan->gap_classes;
    twin->summary = plan_summary_new(outline->name, &outline->input, plan, variant);
}

static void forget_plan(struct builder *builder) {
    plan_free(&builder->plan);
    rebuilt_free(&builder->rebuilt);
    supplies_free(&builder->supplies);
}

struct twin *twin_build(struct outline *outline, const struct twin_order *order) {
    struct builder builder = {outline, calloc(1, sizeof *builder.twin), order,
                              .should_plan_again = true};
    outline->why_plain = builder.twin == NULL     ? PLAIN_ERROR
                         : outline->notes->edited ? PLAIN_EDITED
                                                  : PLAIN_NOTHING_TO_GAIN;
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
        if (!plan_make(&outline->input, order->variant, &builder.plan)) {
            outline->why_plain = PLAIN_ERROR;
        } else if (follow_plan(&builder)) {
            describe(builder.twin, outline, &builder.plan, order->variant);
            builder.twin->tuning =
                order->is_tunable ? tuning_new(&builder.plan, &builder.rebuilt) : NULL;
        }
        ++*(builder.plan.moves.values != 0 ? &with_moves : &plans);
        forget_plan(&builder);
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
    tuning_free(twin->tuning, twin->context);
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
    counts_add(COUNT_PREFETCHES, twin->of_hints.launches + twin->of_gaps.launches);
    counts_add(COUNT_PREFETCH_BYTES, (int64_t)(twin->of_hints.bytes + twin->of_gaps.bytes));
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
    twin->changes_ahead =
        (int64_t)moved + twin->kernels + twin->of_hints.launches + twin->of_gaps.launches;
    record_unlaunched_changes(twin->changes_ahead);
    log_message(
        LOG_INFO,
        "twin: %d of %d GEMMs on branches, %u prefetches, %u kernels on branches, %u values moved",
        moved, all, twin->of_hints.launches + twin->of_gaps.launches, twin->kernels,
        twin->moved_values);
}

void twin_count_replay(struct twin *twin) {
    if (twin->counted_ahead) {
        record_unlaunched_changes(-twin->changes_ahead);
    } else {
        add_to_totals(twin);
    }
    twin->counted_ahead = false;
    counts_add_launch(&twin->gemms, GEMM_MOVES);
    plan_summary_count_run(twin->summary);
    counts_add(COUNT_TWIN_REPLAYS, 1);
}
