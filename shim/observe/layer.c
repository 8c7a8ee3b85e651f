#include "shim/observe/layer.h"

#include <stdbool.h>

/* Lanes are left out, since each layer may take others. */
static bool are_alike(const struct record_step *a, const struct record_step *b) {
    return a->kind == b->kind && a->shape == b->shape && a->outcome == b->outcome &&
           a->amount == b->amount;
}

static bool is_change(const struct record_step *step) {
    return step->kind == STEP_PREFETCH || step->lane != RECORD_HOME;
}

/* The stretch through the middle in which each step is like the one a period later. */
static struct layer stretch_of(const struct record_step *steps, uint32_t count, uint32_t period) {
    uint32_t first = (count - period) / 2;
    uint32_t end = first;
    while (first > 0 && are_alike(&steps[first - 1], &steps[first - 1 + period])) {
        first--;
    }
    while (end + period < count && are_alike(&steps[end], &steps[end + period])) {
        end++;
    }
    return (struct layer){first, period, (end - first) / period + 1};
}

/* A picture starts best where no lane is pending: with a prefetch, or else with work. */
static uint32_t best_start(const struct record_step *steps, struct layer layer) {
    uint32_t end = layer.first + layer.length;
    uint32_t work = end;
    for (uint32_t i = layer.first; i < end; i++) {
        if (steps[i].kind == STEP_PREFETCH && steps[i + 1].kind == STEP_WORK) {
            return i;
        }
        work = work == end && steps[i].kind == STEP_WORK ? i : work;
    }
    return work;
}

static struct layer around_first_change(const struct record_step *steps, uint32_t count) {
    if (count <= RECORD_LAYER_STEPS) {
        return (struct layer){0, count, 1};
    }
    uint32_t first = 0;
    while (first + RECORD_LAYER_STEPS < count && !is_change(&steps[first + 1])) {
        first++;
    }
    return (struct layer){first, RECORD_LAYER_STEPS, 1};
}

struct layer layer_find(const struct record_step *steps, uint32_t count) {
    for (uint32_t period = 2; period <= RECORD_LAYER_STEPS && 2 * period <= count; period++) {
        struct layer layer = stretch_of(steps, count, period);
        if (layer.repeats < 2 || (uint64_t)layer.repeats * period * 3 < (uint64_t)count * 2) {
            continue;
        }
        /* With nothing to join them, these are GEMMs side by side and not layers. */
        uint32_t start = best_start(steps, layer);
        if (start < layer.first + period) {
            return (struct layer){start, period, layer.repeats};
        }
    }
    return around_first_change(steps, count);
}
