#include "shim/plan/search.h"

static bool is_amount(uint32_t option) {
    return option >= OPTION_AMOUNT && option < OPTION_AMOUNT + GAP_CLASSES;
}

static bool may_take(const struct search_space *space, uint32_t option, uint16_t value) {
    return (space->options >> option & 1) != 0 &&
           (option != OPTION_BRANCHES || (space->forms >> value & 1) != 0) &&
           (!is_amount(option) || (space->gap_classes >> (option - OPTION_AMOUNT) & 1) != 0);
}

static void add_step(struct search *search, uint32_t option) {
    if (search->step_count < MOST_SEARCH_STEPS - (option != STEP_OF_THE_WINNER)) {
        search->steps[search->step_count++].option = option;
    }
}

/* Variants that prefetch nothing are all alike in the prefetch's options. */
static struct variant settled(const struct search_space *space, struct variant variant) {
    bool loads = space->gap_classes == 0;
    FOR_EACH_BIT (class, space->gap_classes) {
        loads |= variant.value[OPTION_AMOUNT + class] != 0;
    }
    if (loads && variant.value[OPTION_PREFETCHES]) {
        return variant;
    }
    struct variant without = space->usual;
    without.value[OPTION_BRANCHES] = variant.value[OPTION_BRANCHES];
    without.value[OPTION_PREFETCHES] = 0;
    return without;
}

void search_begin(struct search *search, const struct search_space *space, uint64_t seed) {
    *search = (struct search){*space, settled(space, space->start), .seed = seed};
    if (!space->only_checks) {
        add_step(search, STEP_OF_THE_START);
    }
    /* Whether to prefetch at all comes last, once the prefetches are at their best. */
    for (uint32_t turn = 1; !space->only_checks && turn <= VARIANT_OPTIONS; turn++) {
        uint32_t option = turn % VARIANT_OPTIONS;
        uint32_t values = 0;
        for (uint32_t i = 0; i < option_values[option].count; i++) {
            bool has_place = (space->shared >> option & 1) != 0 ||
                             may_take(space, option, option_values[option].value[i]);
            if (has_place && values++ != 0) {
                add_step(search, option);
            }
        }
    }
    add_step(search, STEP_OF_THE_WINNER);
}

static uint16_t value_in(const struct variant *variant, uint32_t option) {
    return is_amount(option) && !variant->value[OPTION_PREFETCHES] ? 0 : variant->value[option];
}

/* If it has no prefetches, an amount is tried for that class alone. */
static struct variant changed(const struct search_space *space, struct variant variant,
                              uint32_t option, uint16_t value) {
    if (option >= OPTION_AMOUNT && !variant.value[OPTION_PREFETCHES]) {
        variant.value[OPTION_PREFETCHES] = 1;
        for (uint32_t other = OPTION_AMOUNT; is_amount(option) && is_amount(other); other++) {
            variant.value[other] = may_take(space, other, 0) ? 0 : variant.value[other];
        }
    }
    variant.value[option] = value;
    return settled(space, variant);
}

/* The best with the option's next value that has not had its turn. */
static struct variant next_challenger(struct search *search, const struct search_step *step) {
    const struct option_values *values = &option_values[step->option];
    search->tried = step[-1].option == step->option ? search->tried : 0;
    for (uint32_t i = 0; i < values->count; i++) {
        search->tried |= (uint32_t)(values->value[i] == value_in(&search->best, step->option)) << i;
    }
    for (uint32_t i = 0; i < values->count; i++) {
        if ((search->tried >> i & 1) == 0 &&
            may_take(&search->space, step->option, values->value[i])) {
            search->tried |= 1U << i;
            return changed(&search->space, search->best, step->option, values->value[i]);
        }
    }
    return search->best;
}

static bool has_met(const struct search *search, const struct variant *a, const struct variant *b) {
    bool has = variants_equal(a, b);
    for (const struct search_step *step = search->steps; step < search->steps + search->begun;
         step++) {
        const struct trial *trial = &step->trial;
        has |= step->has_trial &&
               ((variants_equal(a, &trial->incumbent) && variants_equal(b, &trial->challenger)) ||
                (variants_equal(b, &trial->incumbent) && variants_equal(a, &trial->challenger)));
    }
    return has;
}

static bool changes_less(const struct variant *challenger, const struct variant *incumbent,
                         uint32_t option) {
    uint32_t own = variant_features(challenger);
    uint32_t others = variant_features(incumbent);
    return (own != others && (own & ~others) == 0) ||
           (is_amount(option) && value_in(challenger, option) == 0);
}

static void begin_step(struct search *search) {
    struct search_step *step = &search->steps[search->begun];
    const struct search_space *space = &search->space;
    uint64_t seed = hash_mix(search->seed, search->runs);
    if (step->option == STEP_OF_THE_WINNER) {
        step->has_trial = !variants_equal(&search->best, &space->baseline);
        step->trial =
            trial_plan(space->baseline, search->best,
                       space->only_checks ? STANDARD_STILL_GAINS : STANDARD_CLEAR_GAIN, seed);
    } else {
        struct variant challenger =
            step->option == STEP_OF_THE_START ? space->baseline : next_challenger(search, step);
        bool is_less = changes_less(&challenger, &search->best, step->option);
        step->has_trial = !has_met(search, &search->best, &challenger);
        step->trial =
            trial_plan(search->best, challenger, is_less ? STANDARD_NO_LOSS : STANDARD_GAIN, seed);
    }
    search->begun++;
    search->step_began = search->runs;
}

static bool is_running(const struct search_step *step) {
    return step->has_trial && !step->result.is_over;
}

static bool has_all_results(const struct search *search) {
    bool has = true;
    for (uint32_t i = 0; i < search->begun; i++) {
        has &= !is_running(&search->steps[i]);
    }
    return has;
}

static bool needs_all_results(const struct search_step *step) {
    return step->option == OPTION_PREFETCHES || step->option == STEP_OF_THE_WINNER;
}

bool search_is_on_its_last_step(const struct search *search) {
    return search->begun == search->step_count;
}

bool search_is_over(const struct search *search) {
    return search_is_on_its_last_step(search) && has_all_results(search);
}

bool search_is_void(const struct search *search) {
    return search->steps[search->step_count - 1].result.is_void;
}

struct search_run search_next(struct search *search) {
    bool is_due = search->runs % SEARCH_STEP_RUNS == SEARCH_OPENING_RUNS;
    if (is_due && !search_is_on_its_last_step(search) &&
        (!needs_all_results(&search->steps[search->begun]) || has_all_results(search))) {
        begin_step(search);
    }
    uint32_t run = search->runs++ - search->step_began;
    struct search_step *step = &search->steps[MAX(search->begun, 1) - 1];
    if (!is_running(step) || run > 2 * step->trial.pairs) {
        return (struct search_run){search->best, NULL};
    }
    /* A graph's first launch also uploads it. */
    bool is_challengers = run == 0 || trial_runs_challenger(&step->trial, run - 1);
    return (struct search_run){is_challengers ? step->trial.challenger : step->trial.incumbent,
                               run != 0 ? step : NULL};
}

bool search_wants(const struct search *search, const struct variant *variant) {
    const struct search_step *step = &search->steps[MAX(search->begun, 1) - 1];
    return variants_equal(variant, &search->best) ||
           (is_running(step) && search->runs - search->step_began <= 1 + 2 * step->trial.pairs &&
            (variants_equal(variant, &step->trial.challenger) ||
             variants_equal(variant, &step->trial.incumbent)));
}

/* Times that come late may find that the best has moved on. The change then still holds, unless an
 * earlier one of the same option has gained more. */
static bool still_holds(const struct search *search, const struct search_step *step) {
    const struct variant *incumbent = &step->trial.incumbent;
    bool holds = step->option < OPTION_AMOUNT ||
                 (incumbent->value[OPTION_PREFETCHES] && search->best.value[OPTION_PREFETCHES]);
    for (const struct search_step *other = search->steps; other < step; other++) {
        holds &= other->option != step->option || !other->is_kept ||
                 other->result.gain < step->result.gain;
    }
    return holds;
}

static void keep_if_won(struct search *search, struct search_step *step) {
    const struct trial *trial = &step->trial;
    if (step->option == STEP_OF_THE_WINNER) {
        step->is_kept = step->result.is_won;
        search->best = step->is_kept ? search->best : trial->incumbent;
    } else if (!step->result.is_won) {
        return;
    } else if (variants_equal(&search->best, &trial->incumbent)) {
        /* Later steps have built on the start, and may yet mend it. */
        step->is_kept = step->option != STEP_OF_THE_START || search->begun == 1;
        search->best = step->is_kept ? trial->challenger : search->best;
    } else if ((step->is_kept = still_holds(search, step))) {
        search->best = changed(&search->space, search->best, step->option,
                               value_in(&trial->challenger, step->option));
    }
}

void search_note_time(struct search *search, struct search_step *step, struct run_time time) {
    if (!is_running(step)) {
        return;
    }
    step->trial.times[step->trial.timed++] = time;
    if (step->trial.timed % 2 == 0 && (step->result = trial_result_of(&step->trial)).is_over) {
        keep_if_won(search, step);
    }
}
