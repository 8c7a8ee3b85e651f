#include "shim/plan/planner.h"

bool plan_survey(struct plan_input *input) {
    const struct topology *topology = input->topology;
    struct site *sites = input->sites = calloc((size_t)topology->count + 1, sizeof *sites);
    for (uint32_t rank = 0; sites != NULL && rank < topology->count; rank++) {
        uint32_t op = topology->order[rank];
        const struct vertex *vertex = &topology->vertices[op];
        uint32_t before = vertex->predecessor_count == 1 ? vertex->predecessors[0] : op;
        bool is_known = input->ops[op].footprint != NULL;
        bool continues = is_known && before != op &&
                         topology->vertices[before].successor_count == 1 &&
                         input->ops[before].footprint != NULL;
        sites[op] = (struct site){.next = NO_INDEX, .starts_region = is_known && !continues};
        sites[before].next = continues ? op : sites[before].next;
        input->has_known_kernels |= is_known && input->ops[op].kind == OP_KERNEL;
    }
    for (uint32_t op = 0; sites != NULL && op < topology->count; op++) {
        const struct op *own = &input->ops[op];
        sites[op].is_flag = op_is_flag(input, op);
        sites[op].is_signal = sites[op].is_flag || own->kind == OP_WAITS;
        input->has_signals |= sites[op].is_signal;
        sites[op].traffic = own->kind == OP_KERNEL || own->footprint == NULL
                                ? own->traffic
                                : footprint_bytes(own->footprint);
    }
    return sites != NULL && plan_conflicts(input) && plan_weights(input) &&
           (input->most_moved_bytes == 0 || plan_forks(input));
}

void plan_survey_free(struct plan_input *input) {
    free(input->sites);
    ARRAY_FREE(&input->waits);
}

/* Neighbouring hints that start together share a launch. */
static bool add_hint(struct planner *planner, const struct hinted_prefetch *hint) {
    struct fetches *fetches = &planner->plan->fetches;
    if (hint == planner->input->hints || hint[-1].after != hint->after ||
        fetches->launches.items[fetches->launches.count - 1].range_count == PREFETCH_MAX_RANGES) {
        struct fetch fetch = {hint->after != NO_INDEX ? hint->after : planner->topology->order[0],
                              .first_range = fetches->ranges.count, .gap = NO_INDEX};
        if (!ARRAY_PUSH(&fetches->launches, fetch)) {
            return false;
        }
    }
    fetches->launches.items[fetches->launches.count - 1].range_count++;
    return ARRAY_PUSH(&fetches->ranges, ((struct fetched){hint->range, true}));
}

static bool plan_all_prefetches(struct planner *planner) {
    const struct plan_input *input = planner->input;
    struct plan *plan = planner->plan;
    bool planned = (input->costs->fetch.per_gap == 0 || plan_prefetches(planner)) &&
                   (!input->is_loop || plan_migrations(planner));
    for (uint32_t i = 0; planned && i < input->hint_count; i++) {
        planned = add_hint(planner, &input->hints[i]);
    }
    planned =
        planned && (input->is_loop || plan->fetches.launches.count == 0 || plan_chain(planner));
    for (uint32_t i = 0; planned && i < plan->fetches.launches.count; i++) {
        const struct fetch *fetch = &plan->fetches.launches.items[i];
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a plan that was freed has no launches */
        plan->ops[fetch->start].prefetch_bytes += fetch_bytes(&plan->fetches, fetch);
        plan->gap_classes |=
            fetch->gap != NO_INDEX ? 1U << plan->readers.line.items[fetch->gap].gap_class : 0;
    }
    plan->features |=
        plan->fetches.launches.count + plan->migrations.count != 0 ? FEATURE_PREFETCHES : 0;
    return planned;
}

static bool plan_with(const struct plan_input *input, const struct variant *variant,
                      bool moves_kernels, struct plan *plan) {
    *plan = (struct plan){.ops = calloc((size_t)input->topology->count + 1, sizeof *plan->ops)};
    struct planner planner = {
        input,      variant,         form_of(variant),
        input->ops, input->topology, input->sites,
        plan,       moves_kernels,   .is_thrifty = moves_kernels && !input->takes_every_chance};
    return plan->ops != NULL && (planner.form->lanes == 1 || plan_branches(&planner)) &&
           (!moves_kernels || (plan->features & FEATURE_KERNELS) != 0) &&
           (!variant->value[OPTION_PREFETCHES] || plan_all_prefetches(&planner));
}

/* If no kernel moves, the plan is that for GEMMs alone, since it counts as that variant's. */
bool plan_make(const struct plan_input *input, const struct variant *variant, struct plan *plan) {
    if ((variant_features(variant) & FEATURE_KERNELS) != 0 && input->has_known_kernels) {
        if (plan_with(input, variant, true, plan)) {
            return true;
        }
        plan_free(plan);
    }
    return plan_with(input, variant, false, plan);
}

uint32_t plan_longest_chain(const struct topology *topology, const struct plan *plan) {
    struct chain {
        uint32_t ops, in_block; /* up to the op or its block, and the most since */
    } *chains = calloc((size_t)topology->count + 1, sizeof *chains);
    uint32_t longest = 0;
    for (uint32_t rank = 0; chains != NULL && rank < topology->count; rank++) {
        uint32_t op = topology->order[rank];
        const struct vertex *vertex = &topology->vertices[op];
        struct chain *own = &chains[op];
        for (uint32_t i = 0; i < vertex->predecessor_count; i++) {
            const struct chain *earlier = &chains[vertex->predecessors[i]];
            *own = earlier->ops >= own->ops ? *earlier : *own;
        }
        bool is_moved = plan != NULL && plan->ops[op].is_moved;
        own->in_block = is_moved ? MAX(own->in_block, plan->ops[op].depth) : 1;
        if (!is_moved || plan->ops[op].ends_block) {
            *own = (struct chain){own->ops + own->in_block, 0};
        }
        longest = MAX(longest, own->ops);
    }
    free(chains);
    return longest;
}

void plan_free(struct plan *plan) {
    free(plan->ops);
    ARRAY_FREE(&plan->removed_edges);
    ARRAY_FREE(&plan->added_edges);
    ARRAY_FREE(&plan->moves.banks);
    ARRAY_FREE(&plan->moves.windows);
    readers_free(&plan->readers);
    fetches_free(&plan->fetches);
    ARRAY_FREE(&plan->prefetch_edges);
    ARRAY_FREE(&plan->migrations);
    plan->ops = NULL;
}
