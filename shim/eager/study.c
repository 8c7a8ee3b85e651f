#include "shim/context/ops.h"
#include "shim/eager/loop.h"

struct studied {
    uint64_t token, sizes;
    struct gap_marks gap;
    bool has_rule; /* that lets it move */
    struct op op;
    struct footprint footprint;
};

/* The study as the planner's input: each step's GEMM, after its gap if it has one. */
struct line {
    struct loop *loop;
    struct op *ops;
    const struct studied **studied; /* for each op */
    uint32_t *step_of;
    struct topology topology;
    struct plan_input input;
};

struct study {
    struct context *context;
    CUstream stream;
    bool is_scattered; /* over several streams or contexts */
    struct line line;
    struct studied steps[];
};

struct study *study_new(uint32_t length) {
    return calloc(1, sizeof(struct study) + length * sizeof(struct studied));
}

void study_free(struct study *study) {
    if (study != NULL) {
        topology_free(&study->line.topology);
        plan_survey_free(&study->line.input);
        free(study->line.step_of);
        free(study->line.studied);
        free(study->line.ops);
    }
    free(study);
}

void study_add(struct study *study, uint32_t index, struct gap_marks gap,
               const struct gemm_call *call) {
    struct context *context = context_current();
    struct gemm gemm;
    gemm_measure(call, &gemm.shape);
    shape_id shape = shapes_find(&gemm.shape);
    bool is_known =
        call->describe(call, &gemm) && context != NULL && gemm_fits_context(&gemm, context);
    study->is_scattered |=
        context == NULL ||
        (index != 0 && (context != study->context || gemm.stream != study->stream));
    study->context = context;
    study->stream = gemm.stream;

    struct studied *step = &study->steps[index];
    step->gap = gap;
    step->sizes = hash_mix(hash_mix(gemm.shape.m, gemm.shape.n), gemm.shape.k);
    step->op = (struct op){OP_READS_UNKNOWN, .outcome = gemm.doubt, .shape = shape};
    if (is_known) {
        const struct rule_match *match = shapes_match(shape, &gemm.shape);
        step->has_rule = match->moves_eager_gemms;
        step->op = op_of_gemm(context, &gemm, shape);
        footprint_copy(&step->footprint, &gemm.footprint);
        step->op.footprint = &step->footprint;
        step->op.scratch = NOWHERE; /* each lane has its own */
        /* What a rule decides outright needs no plan. */
        step->op.lanes = match->action == POLICY_ACTION_AUTO ? step->op.lanes : 0;
        step->op.outcome = match->action == POLICY_ACTION_AUTO ? step->op.outcome : INLINE_POLICY;
    }
}

static void add_op(struct line *line, uint32_t step, const struct studied *studied, struct op op) {
    uint32_t index = line->topology.count++;
    line->ops[index] = op;
    line->studied[index] = studied;
    line->step_of[index] = step;
    if (index != 0) {
        line->topology.edges[line->topology.edge_count++] = (struct edge){index - 1, index};
    }
}

/* The guard joins the lanes at an iteration's end, which must not cut a region in two. */
static void lay_out(struct line *line, struct study *study) {
    struct loop *loop = line->loop;
    uint32_t first = 0;
    while (first < loop->length && study->steps[first].gap.barriers == 0) {
        first++;
    }
    for (uint32_t i = 0; i < loop->length; i++) {
        study->steps[i].token = loop->plain[i].token;
    }
    for (uint32_t i = 0; i < loop->length; i++) {
        const struct studied *step = &study->steps[(first + i) % loop->length];
        if (step->gap.barriers != 0) {
            add_op(line, i, NULL, (struct op){OP_KERNEL, .kernels = step->gap.launches});
        }
        add_op(line, i, step, step->op);
        loop->name.likeness = hash_mix(loop->name.likeness, step->sizes);
        loop->name.traffic += step->op.footprint != NULL ? footprint_bytes(step->op.footprint) : 0;
        loop->plain[i] = (struct loop_step){step->token, .outcome = step->op.outcome};
        for (enum operand operand = OPERAND_A; operand < OPERAND_NONE; operand++) {
            loop->forced |=
                step->op.footprint != NULL && step->op.wish[operand].prefetch == POLICY_SWITCH_ON
                    ? FEATURE_PREFETCHES
                    : 0;
        }
    }
}

/* Plans with either the GEMMs that a rule lets move, or the others. */
static bool plan_line(struct line *line, bool with_rule, const struct variant *variant,
                      struct plan *plan) {
    for (uint32_t i = 0; i < line->topology.count; i++) {
        const struct studied *step = line->studied[i];
        line->ops[i].lanes = step != NULL && step->has_rule == with_rule ? step->op.lanes : 0;
    }
    return plan_make(&line->input, variant, plan);
}

/* Marks the GEMMs that could move. */
static bool find_chances(struct line *line, bool with_rule) {
    struct loop *loop = line->loop;
    struct plan plan;
    struct variant variant = variant_with(line->input.costs->usual,
                                          FEATURE_BRANCHES | (with_rule ? FEATURE_PREFETCHES : 0));
    bool planned = plan_line(line, with_rule, &variant, &plan);
    for (uint32_t i = 0; planned && i < line->topology.count; i++) {
        if (plan.ops[i].is_moved) {
            loop->plain[line->step_of[i]].outcome = INLINE_EAGER;
            line->ops[i].outcome = INLINE_NEEDS_RULE; /* for the summary, unless it moves there */
        }
    }
    if (planned && with_rule) {
        loop->features = plan.features;
        loop->forced &= plan.features;
        loop->summary = plan_summary_new(loop->name, &line->input, &plan, &variant);
        loop->gap_classes = plan.gap_classes;
    }
    loop->wants_rule |= !with_rule && plan.features != 0;
    plan_free(&plan);
    return planned;
}

static bool add_range(struct loop_plan *own, struct range_list *list, struct prefetch_range range) {
    list->first = list->count++ == 0 ? own->ranges.count : list->first;
    return ARRAY_PUSH(&own->ranges, range);
}

static bool follow_plan(const struct line *line, const struct plan *plan, struct loop_plan *own) {
    const struct loop *loop = line->loop;
    struct loop_step *steps = own->steps = malloc(loop->length * sizeof *steps);
    if (steps == NULL) {
        return false;
    }
    memcpy(steps, loop->plain, loop->length * sizeof *steps);
    for (uint32_t i = 0; i < line->topology.count; i++) {
        struct loop_step *step = &steps[line->step_of[i]];
        if (plan->ops[i].is_moved) {
            *step = (struct loop_step){step->token, GEMM_MOVES,
                                       .ends_segment = plan->ops[i].ends_block};
        } else if (line->studied[i] != NULL && !line->studied[i]->has_rule &&
                   step->outcome == INLINE_EAGER && (plan->features & FEATURE_BRANCHES) != 0) {
            step->outcome = INLINE_NEEDS_RULE;
        }
    }
    bool added = true;
    for (uint32_t i = 0; i < plan->migrations.count; i++) {
        const struct migration *migration = &plan->migrations.items[i];
        added &= add_range(own, &steps[line->step_of[migration->before]].migrations_before,
                           migration->range);
    }
    for (uint32_t i = 0; i < plan->fetches.launches.count; i++) {
        const struct fetch *fetch = &plan->fetches.launches.items[i];
        struct loop_step *before =
            &steps[(line->step_of[fetch->start] + loop->length - 1) % loop->length];
        for (uint32_t j = 0; j < fetch->range_count; j++) {
            added &= add_range(own, &before->prefetches_after,
                               plan->fetches.ranges.items[fetch->first_range + j].range);
        }
    }
    return added;
}

bool study_plan(struct study *study, struct loop_plan *plan) {
    struct plan made;
    bool planned = plan_line(&study->line, true, &plan->variant, &made) &&
                   follow_plan(&study->line, &made, plan);
    plan_free(&made);
    return planned;
}

bool study_conclude(struct study *study, struct loop *loop) {
    loop->name = (struct kind_name){.is_loop = true, .size = loop->length};
    loop->guard.context = study->context;
    if (study->is_scattered) {
        return true;
    }
    size_t most = (size_t)2 * loop->length;
    struct line *line = &study->line;
    *line = (struct line){
        .loop = loop,
        .ops = calloc(most, sizeof *line->ops),
        .studied = calloc(most, sizeof(const struct studied *)),
        .step_of = calloc(most, sizeof *line->step_of),
        .topology.edges = calloc(most, sizeof(struct edge)),
    };
    line->input =
        (struct plan_input){line->ops, &line->topology, &study->context->costs, .is_loop = true};
    if (line->ops == NULL || line->studied == NULL || line->step_of == NULL ||
        line->topology.edges == NULL) {
        return false;
    }
    lay_out(line, study);
    return topology_build(&line->topology) && plan_survey(&line->input) &&
           find_chances(line, false) && find_chances(line, true);
}
