#include "shim/observe/plan_summary.h"
#include "shim/base/locks.h"
#include "shim/observe/record.h"
#include "shim/observe/trace.h"

static struct lock lock = NEW_LOCK(RANK_TABLE);

/* NULL if there is no room. */
static struct record_kind *find_kind(struct kind_name name) {
    struct record_kind *kind = record->kinds;
    const struct record_kind *end = kind + record->kind_count;
    while (kind < end && (kind->likeness != name.likeness || kind->is_loop != name.is_loop)) {
        kind++;
    }
    if (kind == record->kinds + RECORD_KINDS) {
        record->kinds_left_out = 1;
        return NULL;
    }
    kind->likeness = name.likeness;
    kind->is_loop = name.is_loop;
    kind->size = name.size;
    if (kind == end) {
        record->kind_count++;
        record_name();
    }
    return kind;
}

static void add_steps(struct plan_summary *summary, const struct op *op,
                      const struct planned_op *planned, bool is_loop) {
    struct record_step *next = &summary->steps[summary->step_count];
    if (planned->prefetch_bytes != 0) {
        *next++ = (struct record_step){planned->prefetch_bytes, .kind = STEP_PREFETCH,
                                       .lane = RECORD_HOME};
    }
    bool moves = is_loop ? planned->is_moved : planned->overlaps;
    bool has_lane = (summary->features & FEATURE_KERNELS) != 0 ? planned->is_moved : moves;
    struct record_step step = {MAX(op->kernels, 1), .after = has_lane ? planned->after : 0,
                               .kind = has_lane ? STEP_KERNELS : STEP_WORK,
                               .lane = has_lane ? planned->lane : RECORD_HOME};
    if (op->outcome != GEMM_MOVES) {
        *next++ = (struct record_step){.shape = op->shape,
                                       .after = planned->after,
                                       .kind = STEP_GEMM,
                                       .lane = step.lane,
                                       .outcome = (uint8_t)(moves ? GEMM_MOVES : op->outcome)};
    } else if (next != summary->steps && next[-1].kind == step.kind && next[-1].lane == step.lane &&
               step.after == 0) {
        next[-1].amount += op->kernels;
    } else {
        *next++ = step;
    }
    summary->step_count = (uint32_t)(next - summary->steps);
}

/* A kind keeps the layer of its fullest summary. */
static bool has_layer(const struct record_kind *kind, uint32_t features) {
    return kind == NULL || (kind->step_count != 0 && (features & ~kind->features) == 0);
}

static bool needs_steps(struct kind_name name, struct plan_summary *summary) {
    HOLD(&lock);
    summary->kind = find_kind(name);
    return trace_is_on || !has_layer(summary->kind, summary->features);
}

static struct record_changes changes_of(const struct plan_summary *summary) {
    struct record_changes changes = {0};
    for (uint32_t i = 0; i < summary->step_count; i++) {
        const struct record_step *step = &summary->steps[i];
        changes.gemms += step->kind == STEP_GEMM;
        changes.moved_gemms += step->kind == STEP_GEMM && step->outcome == GEMM_MOVES;
        changes.moved_kernels += step->kind == STEP_KERNELS ? (uint32_t)step->amount : 0;
        changes.prefetches += step->kind == STEP_PREFETCH;
    }
    return changes;
}

static void keep_layer(const struct plan_summary *summary, const struct moves *moves,
                       uint32_t chain) {
    HOLD(&lock);
    struct record_kind *kind = summary->kind;
    if (has_layer(kind, summary->features)) {
        return;
    }
    struct layer layer = layer_find(summary->steps, summary->step_count);
    memcpy(kind->steps, &summary->steps[layer.first], layer.length * sizeof *kind->steps);
    kind->step_count = layer.length;
    kind->all_steps = summary->step_count;
    kind->layers = layer.repeats;
    kind->features = summary->features;
    kind->chain_after = chain;
    kind->moved_values = moves->values;
    kind->moved_bytes = moves->bytes;
    kind->changes = changes_of(summary);
}

struct plan_summary *plan_summary_new(struct kind_name name, const struct plan_input *input,
                                      const struct plan *plan, const struct variant *variant) {
    struct plan_summary head = {.features = plan->features,
                                .variant = variant_with(*variant, plan->features)};
    size_t most_steps = needs_steps(name, &head)
                            ? (size_t)input->topology->count + plan->fetches.launches.count
                            : 0;
    struct plan_summary *summary = malloc(sizeof *summary + most_steps * sizeof *summary->steps);
    if (summary == NULL) {
        return NULL;
    }
    memcpy(summary, &head, sizeof head);
    if (most_steps == 0) {
        return summary;
    }
    for (uint32_t rank = 0; rank < input->topology->count; rank++) {
        uint32_t op = input->topology->order[rank];
        add_steps(summary, &input->ops[op], &plan->ops[op], input->is_loop);
    }
    keep_layer(summary, &plan->moves,
               input->is_loop ? 0 : plan_longest_chain(input->topology, plan));
    if (trace_is_on) {
        return summary;
    }
    summary->step_count = 0;
    struct plan_summary *smaller = realloc(summary, sizeof *summary);
    return smaller != NULL ? smaller : summary;
}

struct plan_summary *plan_summary_of_kind(struct kind_name name) {
    struct plan_summary *summary = calloc(1, sizeof *summary);
    HOLD(&lock);
    if (summary != NULL) {
        summary->kind = find_kind(name);
    }
    return summary;
}

void plan_summary_note_graph(struct kind_name name, const struct topology *topology,
                             const struct record_kernels *kernels) {
    uint32_t chain = plan_longest_chain(topology, NULL);
    HOLD(&lock);
    struct record_kind *kind = find_kind(name);
    if (kind != NULL) {
        kind->kernels = *kernels;
        kind->chain_before = chain;
        kind->chain_after = kind->step_count != 0 ? kind->chain_after : chain;
    }
}

void plan_summary_note_search(struct kind_name name, const struct search_record *search) {
    TRACE(trace_search(name.is_loop, search));
    HOLD(&lock);
    struct record_kind *kind = find_kind(name);
    if (kind != NULL) {
        uint32_t first = search->only_checks && kind->arm_count != 0 ? kind->arm_count - 1 : 0;
        memcpy(&kind->arms[first], search->arms, search->arm_count * sizeof *kind->arms);
        kind->arm_count = first + search->arm_count;
        kind->has_options = 1;
        kind->baseline = search->baseline;
        kind->chosen = search->chosen;
        kind->trials++;
    }
}

void plan_summary_note_state(struct kind_name name, const char *state) {
    HOLD(&lock);
    struct record_kind *kind = find_kind(name);
    if (kind != NULL) {
        RECORD_TEXT(kind->state, state);
    }
}
