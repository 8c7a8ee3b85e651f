/* Mutants of the values that twins move, and of their private memory. */
#include "shim/graph/rebuild.h"
#include "shim/plan/renamer.h"
#include "tests/mutants/mutant.h"

static bool lies_in_a_later_value(const struct values *values, const struct value *value) {
    for (const struct value *later = value + 1; later < values->list.items + values->list.count;
         later++) {
        if (later->is_written && later->extent.begin <= value->extent.begin &&
            value->extent.end <= later->extent.end) {
            return true;
        }
    }
    return false;
}

WRAP(values_find);
bool __wrap_values_find(const struct plan_input *input, uint32_t first, struct values *values) {
    FOR_EACH_IN_STRETCH(index, input->sites, first) {
        struct op *op = (struct op *)&input->ops[index];
        op->whole |= is("update_as_whole") ? (uint16_t)op->footprint->written : 0;
    }
    bool found = __real_values_find(input, first, values);
    FOR_EACH_IN (value, &values->list) {
        if (is("value_outlives") || (is("gaps_as_whole") && lies_in_a_later_value(values, value))) {
            value->live_bytes = 0;
        }
        bool has_two_uses = found && values->uses.items[value->last_use].earlier != NO_USE;
        value->is_pinned &= !(is("pins_ignored") && has_two_uses);
    }
    return found;
}

WRAP(renamer_end);
bool __wrap_renamer_end(struct renamer *renamer) {
    for (uint32_t i = 0; is("bank_reused_early") && i < renamer->count; i++) {
        renamer->steps[i].block = renamer->count;
    }
    bool noted = __real_renamer_end(renamer);
    for (uint32_t i = 0; i < renamer->count; i++) {
        const struct op *op = &renamer->planner->ops[renamer->steps[i].op];
        bool stays = is(op->kind == OP_KERNEL ? "kernel_left_behind" : "copy_left_behind");
        renamer->planner->plan->ops[renamer->steps[i].op].renamed &=
            stays && op->kind != OP_GEMM ? (uint16_t)op->footprint->written : UINT16_MAX;
    }
    return noted;
}

WRAP(shifts_of);
void __wrap_shifts_of(const struct outline *outline, const struct plan *plan,
                      const CUdeviceptr *windows, uint32_t op,
                      uint64_t shifts[FOOTPRINT_MAX_SPANS]) {
    __real_shifts_of(outline, plan, windows, op, shifts);
    shifts[OPERAND_B] = is("reader_left_behind") ? 0 : shifts[OPERAND_B];
}

WRAP(plan_forks);
bool __wrap_plan_forks(const struct plan_input *input) {
    return is("forks_ignored") || __real_plan_forks(input);
}

WRAP(stock_provide_windows);
bool __wrap_stock_provide_windows(struct context *context, struct holding **holding,
                                  const extent_set *wanted, CUdeviceptr *addresses) {
    extent_set asked = {0};
    bool provided = true;
    FOR_EACH_IN (window, wanted) {
        uint64_t lower = is("graphs_share_windows") ? wanted->items->begin % BANK_BYTES : 0;
        provided &=
            ARRAY_PUSH(&asked, ((struct extent){window->begin - lower, window->end - lower}));
    }
    provided = provided && __real_stock_provide_windows(context, holding, &asked, addresses);
    for (uint32_t i = wanted->count; provided && i-- > 0;) {
        bool is_like_first = (wanted->items[i].begin - wanted->items->begin) % BANK_BYTES == 0;
        addresses[i] = is("two_values_in_one_place") && is_like_first ? addresses[0] : addresses[i];
        addresses[i] += is("private_alignment") ? 256 : 0;
    }
    ARRAY_FREE(&asked);
    return provided;
}
