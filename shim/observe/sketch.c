#include "shim/observe/sketch.h"

#include "shim/observe/layer.h"
#include "shim/observe/record.h"
#include "shim/observe/trace.h"

#include <pthread.h>

enum {
    HAS_BRANCHES = 1,
    HAS_PREFETCHES = 2,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Takes the lock, even if there is no room and the result is NULL. */
static struct record_kind *lock_kind(struct kind_name name) {
    pthread_mutex_lock(&lock);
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
    kind->size = name.size != 0 ? name.size : kind->size;
    record->kind_count += kind == end;
    return kind;
}

static void add_step(struct sketch *sketch, const struct step *step) {
    struct record_step *next = &sketch->steps[sketch->step_count];
    if (step->kind == STEP_WORK && sketch->step_count > 0 && next[-1].kind == STEP_WORK) {
        next[-1].amount += step->amount;
        return;
    }
    *next = (struct record_step){.kind = (uint8_t)step->kind, .lane = RECORD_HOME};
    sketch->step_count++;
    sketch->features |= step->kind == STEP_PREFETCH ? HAS_PREFETCHES : 0;
    if (step->kind != STEP_GEMM) {
        next->amount = step->amount;
        return;
    }
    next->shape = step->shape;
    next->after = step->after;
    next->outcome = ledger_column(step->is_rerouted ? STAT_GEMMS_REROUTED : step->reason);
    if (step->is_rerouted) {
        next->lane = step->lane;
        sketch->features |= HAS_BRANCHES;
    }
}

static void tally_gemms(struct ledger_tally *tally, const struct ledger_tally *captured,
                        const struct step *steps, uint32_t step_count) {
    ledger_tally_merge(tally, captured);
    for (const struct step *step = steps; step < steps + step_count; step++) {
        if (step->kind == STEP_GEMM && step->is_rerouted) {
            ledger_tally_add(tally, step->shape, step->reason, -1);
            ledger_tally_add(tally, step->shape, STAT_GEMMS_REROUTED, 1);
        }
    }
}

/* A kind keeps the layer of its fullest sketch. */
static void keep_layer(struct record_kind *kind, const struct sketch *sketch) {
    if (kind->step_count != 0 && (sketch->features & ~kind->features) == 0) {
        return;
    }
    struct layer layer = layer_find(sketch->steps, sketch->step_count);
    memcpy(kind->steps, &sketch->steps[layer.first], layer.length * sizeof *kind->steps);
    kind->step_count = layer.length;
    kind->all_steps = sketch->step_count;
    kind->layers = layer.repeats;
    kind->features = sketch->features;
}

struct sketch *sketch_new(struct kind_name name, const struct ledger_tally *captured,
                          const struct step *steps, uint32_t step_count) {
    struct sketch *sketch = calloc(1, sizeof *sketch + step_count * sizeof *sketch->steps);
    if (sketch == NULL) {
        return NULL;
    }
    for (uint32_t i = 0; i < step_count; i++) {
        add_step(sketch, &steps[i]);
    }
    if (captured != NULL) {
        tally_gemms(&sketch->per_run, captured, steps, step_count);
    }
    sketch->kind = lock_kind(name);
    if (sketch->kind != NULL) {
        keep_layer(sketch->kind, sketch);
    }
    pthread_mutex_unlock(&lock);
    if (trace_is_on) {
        return sketch;
    }
    sketch->step_count = 0;
    struct sketch *smaller = realloc(sketch, sizeof *sketch);
    return smaller != NULL ? smaller : sketch;
}

void sketch_free(struct sketch *sketch) {
    if (sketch != NULL) {
        ledger_tally_free(&sketch->per_run);
        free(sketch);
    }
}

void sketch_count_gemms(const struct sketch *sketch) {
    if (sketch != NULL) {
        ledger_count_tally(&sketch->per_run, 1);
    }
}

void sketch_count_run(const struct sketch *sketch) {
    if (sketch != NULL && sketch->kind != NULL) {
        __atomic_fetch_add(&sketch->kind->runs, 1, __ATOMIC_RELAXED);
    }
}

void sketch_note_trial(struct kind_name name, uint32_t baseline, uint32_t chosen,
                       const struct record_arm arms[RECORD_ARMS]) {
    struct record_kind *kind = lock_kind(name);
    if (kind != NULL) {
        memcpy(kind->arms, arms, sizeof kind->arms);
        kind->baseline = baseline;
        kind->chosen = chosen;
        kind->trials++;
    }
    pthread_mutex_unlock(&lock);
    TRACE(trace_trial(name.is_loop, baseline, chosen, arms));
}

void sketch_note_state(struct kind_name name, const char *state) {
    struct record_kind *kind = lock_kind(name);
    if (kind != NULL) {
        RECORD_TEXT(kind->state, state);
    }
    pthread_mutex_unlock(&lock);
}
