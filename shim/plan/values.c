#include "shim/plan/values.h"
#include "shim/plan/planner.h"

/* A span with more runs is only known to lie between its ends. These keep the search linear. */
enum {
    MOST_RUNS = 64,
    MOST_PIECES = 2048,
};

static uint64_t count_runs(const struct span *span) {
    int64_t inner = span->level[0].count;
    int64_t outer = span->level[1].count;
    return (uint64_t)(MIN(inner, MOST_RUNS + 1) * MIN(outer, MOST_RUNS + 1));
}

static struct extent run_of(const struct span *span, uint32_t run) {
    uint32_t inner = (uint32_t)span->level[0].count;
    uint64_t begin = span->begin + (run == 0 ? 0
                                             : run % inner * (uint64_t)span->level[0].stride +
                                                   run / inner * (uint64_t)span->level[1].stride);
    return (struct extent){begin, begin + (uint64_t)span->width};
}

static uint32_t first_piece_past(const struct values *values, uint64_t address) {
    uint32_t low = 0;
    for (uint32_t high = values->pieces.count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (values->pieces.items[middle].extent.end > address) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

/* NO_INDEX unless one value has all those bytes. */
static uint32_t owner_of_run(const struct values *values, struct extent run) {
    uint32_t at = first_piece_past(values, run.begin);
    const struct piece *piece = at < values->pieces.count ? &values->pieces.items[at] : NULL;
    return piece != NULL && piece->extent.begin <= run.begin && run.end <= piece->extent.end
               ? piece->value
               : NO_INDEX;
}

static uint32_t owner_of(const struct values *values, const struct span *span) {
    uint32_t owner = owner_of_run(values, span_extent(span));
    uint64_t runs = count_runs(span);
    if (owner != NO_INDEX || runs == 1 || runs > MOST_RUNS) {
        return owner;
    }
    owner = owner_of_run(values, run_of(span, 0));
    for (uint32_t run = 1; owner != NO_INDEX && run < runs; run++) {
        owner = owner_of_run(values, run_of(span, run)) == owner ? owner : NO_INDEX;
    }
    return owner;
}

static void pin_all_under(struct values *values, const struct span *span) {
    for (uint32_t at = first_piece_past(values, span->begin);
         at < values->pieces.count && values->pieces.items[at].extent.begin < span->end; at++) {
        struct extent own = values->pieces.items[at].extent;
        struct span run = {own.begin, own.end, (int64_t)(own.end - own.begin), {ONCE, ONCE}};
        values->list.items[values->pieces.items[at].value].is_pinned |= spans_overlap(&run, span);
    }
}

/* The run's bytes pass from their owners to the value. */
static bool hand_over(struct values *values, struct extent run, uint32_t value) {
    if (values->pieces.count + 2 > values->pieces.capacity &&
        !array_grow(&values->pieces.items, &values->pieces.capacity, sizeof(struct piece))) {
        return false;
    }
    struct piece *pieces = values->pieces.items;
    uint32_t first = first_piece_past(values, run.begin);
    uint32_t end = first;
    for (; end < values->pieces.count && pieces[end].extent.begin < run.end; end++) {
        values->list.items[pieces[end].value].live_bytes -=
            MIN(pieces[end].extent.end, run.end) - MAX(pieces[end].extent.begin, run.begin);
    }
    values->list.items[value].live_bytes += run.end - run.begin;
    struct piece fresh[3];
    uint32_t count = 0;
    if (first != end && pieces[first].extent.begin < run.begin) {
        fresh[count++] =
            (struct piece){{pieces[first].extent.begin, run.begin}, pieces[first].value};
    }
    fresh[count++] = (struct piece){run, value};
    if (first != end && pieces[end - 1].extent.end > run.end) {
        fresh[count++] =
            (struct piece){{run.end, pieces[end - 1].extent.end}, pieces[end - 1].value};
    }
    if (first + count != end) {
        memmove(&pieces[first + count], &pieces[end],
                (values->pieces.count - end) * sizeof *pieces);
    }
    for (uint32_t i = 0; i < count; i++) {
        pieces[first + i] = fresh[i];
    }
    values->pieces.count += count - (end - first);
    return true;
}

/* A write to bytes that the op also reads is an update in place, and continues their value. */
static bool begins_value(const struct values *values, const struct op *op, uint32_t index) {
    const struct span *span = &op->footprint->span[index];
    bool begins = (op->whole >> index & 1) != 0 && count_runs(span) <= MOST_RUNS &&
                  values->pieces.count < MOST_PIECES;
    for (uint32_t i = 0; begins && i < op->footprint->count; i++) {
        begins = i == index || !spans_overlap(span, &op->footprint->span[i]);
    }
    return begins;
}

static bool add_use(struct values *values, const struct op *op, uint32_t index, uint32_t step,
                    bool may_move) {
    const struct span *span = &op->footprint->span[index];
    bool writes = footprint_writes(op->footprint, index);
    bool begins = begins_value(values, op, index);
    uint32_t owner = begins ? NO_INDEX : owner_of(values, span);
    if (owner == NO_INDEX) {
        owner = values->list.count;
        struct value fresh = {span_extent(span), .last_use = NO_USE, .first_step = (uint8_t)step,
                              .is_written = writes, .is_pinned = !begins};
        if (!ARRAY_PUSH(&values->list, fresh)) {
            return false;
        }
        if (!begins) {
            pin_all_under(values, span);
        }
    }
    for (uint32_t run = 0; begins && run < count_runs(span); run++) {
        if (!hand_over(values, run_of(span, run), owner)) {
            return false;
        }
    }
    struct value *value = &values->list.items[owner];
    struct use use = {(uint16_t)owner, value->last_use, (uint8_t)step, writes};
    value->is_pinned |= !may_move || span->end > BANK_BYTES;
    value->last_use = (uint16_t)values->uses.count;
    return ARRAY_PUSH(&values->uses, use);
}

bool values_find(const struct plan_input *input, uint32_t first, struct values *values) {
    values->list.count = values->uses.count = values->pieces.count = 0;
    uint32_t step = 0;
    FOR_EACH_IN_STRETCH(index, input->sites, first) {
        const struct op *op = &input->ops[index];
        const struct site *site = &input->sites[index];
        uint32_t movable = op->lanes != 0 ? op->movable & ~(uint32_t)site->shared : 0;
        movable &= site->is_flag ? ~op->footprint->written : UINT32_MAX;
        for (uint32_t i = 0; i < op->footprint->count; i++) {
            if (!add_use(values, op, i, step, (movable >> i & 1) != 0)) {
                return false;
            }
        }
        step++;
    }
    return true;
}

void values_free(struct values *values) {
    ARRAY_FREE(&values->list);
    ARRAY_FREE(&values->uses);
    ARRAY_FREE(&values->pieces);
}
