#include "cli/report/gain.h"

#include "cli/report/fields.h"

bool gain_is_won(const json_t *guard) {
    return number_at(guard, "gain") > 0;
}

const json_t *gain_least_guard(const json_t *kind) {
    const json_t *least = NULL;
    FOR_EACH(guard, field(kind, "guards")) {
        least = !least || number_at(guard, "gain") < number_at(least, "gain") ? guard : least;
    }
    return least;
}

static bool comes_before(const json_t *kind, const json_t *other) {
    bool has_won = gain_is_won(gain_least_guard(kind));
    return has_won != gain_is_won(gain_least_guard(other))
               ? has_won
               : integer_at(kind, "changed_runs") > integer_at(other, "changed_runs");
}

const json_t *gain_main_kind(const json_t *kinds) {
    const json_t *chosen = NULL;
    FOR_EACH(kind, kinds) {
        bool counts = integer_at(kind, "changed_runs") > 0 || gain_least_guard(kind);
        chosen = counts && (!chosen || comes_before(kind, chosen)) ? kind : chosen;
    }
    return chosen;
}
