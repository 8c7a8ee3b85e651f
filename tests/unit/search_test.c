/* The search, on made-up cards whose best variant is known. */
#include "shim/plan/search.h"
#include "tests/random.h"
#include "tests/unit/unit.h"

enum {
    SEEDS = 1000,
    MOST_RUNS = 600,
    LONGEST_LAG = 200,
};

static const struct variant usual = {{1, POLICY_BRANCHES_RENAMED, 100, 100, 100, 100, 100, 16}};
static const struct variant plain = {{0, POLICY_BRANCHES_NONE, 100, 100, 100, 100, 100, 16}};

/* A plain run takes 100. Each option at its best saves `gain`, and else costs `loss` or less. */
struct card {
    struct variant best;
    float gain, loss;
    float noise; /* the most, either way */
    float drift; /* for each run */
    uint32_t outlier_odds;
    uint32_t lag; /* in runs, until a time is known */
};

static float effect_of(const struct card *card, const struct variant *variant, uint32_t option) {
    float own = variant->value[option];
    float best = card->best.value[option];
    if (option < OPTION_AMOUNT || option >= OPTION_PACE) {
        bool is_idle = own == (float)plain.value[option];
        return is_idle ? 0 : own == best ? -card->gain : card->loss;
    }
    return own == 0 ? 0 : own <= best ? -card->gain * own / best : card->loss * own / 200;
}

static float true_time(const struct card *card, const struct variant *variant) {
    float time = 100 + effect_of(card, variant, OPTION_BRANCHES);
    for (uint32_t option = OPTION_AMOUNT;
         variant->value[OPTION_PREFETCHES] && option < VARIANT_OPTIONS; option++) {
        time += effect_of(card, variant, option);
    }
    return time;
}

static struct search search;
static struct search_space space;
static uint32_t runs_taken;
static float time_lost; /* over plain runs */
static uint8_t options_timed[20 * MOST_RUNS];

static void open_every_option(void) {
    space = (struct search_space){plain,
                                  usual,
                                  usual,
                                  UINT32_MAX,
                                  forms_between(0, ALL_FEATURES),
                                  .gap_classes = (1 << GAP_CLASSES) - 1};
}

static struct variant winner(const struct card *card, uint64_t seed) {
    static struct {
        struct search_step *step;
        float time;
    } runs[LENGTH(options_timed)];
    search_begin(&search, &space, seed % 4);
    time_lost = 0;
    for (runs_taken = 0;; runs_taken++) {
        assert_true(runs_taken < LENGTH(runs));
        if (runs_taken > card->lag && runs[runs_taken - card->lag - 1].step != NULL) {
            search_note_time(&search, runs[runs_taken - card->lag - 1].step,
                             (struct run_time){runs[runs_taken - card->lag - 1].time, 0});
        }
        if (search_is_over(&search)) {
            return search.best;
        }
        struct search_run run = search_next(&search);
        bool is_outlier = card->outlier_odds != 0 && random_below(&seed, card->outlier_odds) == 0;
        time_lost += true_time(card, &run.variant) - 100;
        options_timed[runs_taken] = run.step != NULL ? (uint8_t)run.step->option : UINT8_MAX;
        runs[runs_taken].step = run.step;
        runs[runs_taken].time = true_time(card, &run.variant) + card->drift * (float)runs_taken +
                                card->noise * ((float)random_below(&seed, 2001) / 1000 - 1) +
                                (is_outlier ? 1000.0F : 0);
    }
}

static struct variant random_optimum(uint64_t *seed) {
    struct variant best = usual;
    for (uint32_t option = OPTION_BRANCHES; option < VARIANT_OPTIONS; option++) {
        best.value[option] =
            option_values[option].value[random_below(seed, option_values[option].count)];
    }
    bool is_tried = (space.forms >> best.value[OPTION_BRANCHES] & 1) != 0;
    best.value[OPTION_BRANCHES] =
        is_tried ? best.value[OPTION_BRANCHES] : usual.value[OPTION_BRANCHES];
    best.value[OPTION_AMOUNT] = MAX(best.value[OPTION_AMOUNT], 25);
    return best;
}

/* Of cards with random optima. */
static uint32_t times_found(struct card card) {
    uint32_t found = 0;
    open_every_option();
    for (uint64_t seed = 1, picks = 1; seed <= SEEDS; seed++) {
        card.best = random_optimum(&picks);
        struct variant won = winner(&card, seed);
        found += variants_equal(&won, &card.best);
        assert_true(card.lag > 2 || runs_taken <= MOST_RUNS);
    }
    return found;
}

static uint32_t times_kept(struct card card) {
    uint32_t kept = 0;
    open_every_option();
    card.best = (struct variant){{0, POLICY_BRANCHES_NONE, 0, 0, 0, 0, 100, 16}};
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct variant won = winner(&card, seed);
        kept += variant_features(&won) != 0;
    }
    return kept;
}

TEST(it_finds_any_optimum_within_600_runs) {
    assert_int_equal(times_found((struct card){.gain = 4, .loss = 3}), SEEDS);
    assert_int_equal(times_found((struct card){.gain = 4, .loss = 3, .lag = 2}), SEEDS);
}

TEST(noise_drift_and_a_few_slow_runs_seldom_hide_it) {
    assert_true(times_found((struct card){.gain = 4, .loss = 3, .noise = 0.3F}) > 950);
    assert_true(times_found((struct card){.gain = 8, .loss = 6, .drift = 0.2F}) > 950);
    assert_true(times_found((struct card){.gain = 4, .loss = 3, .outlier_odds = 100}) > 900);
}

TEST(it_finds_it_though_the_times_come_long_after) {
    assert_true(times_found((struct card){.gain = 4, .loss = 3, .lag = LONGEST_LAG}) > 950);
}

TEST(a_loser_is_kept_in_under_one_search_of_100) {
    assert_int_equal(times_kept((struct card){.loss = 2}), 0);
    assert_true(times_kept((struct card){.loss = 0.1F, .noise = 20}) < SEEDS / 100);
    assert_true(times_kept((struct card){.loss = 0, .noise = 5, .outlier_odds = 10}) < SEEDS / 100);
    assert_int_equal(times_kept((struct card){.loss = 0.1F, .drift = 5}), 0);
    assert_int_equal(times_kept((struct card){.loss = 0.1F, .drift = -0.15F}), 0);
}

TEST(a_gain_under_one_percent_is_not_kept) {
    struct card card = {usual, .gain = 0.15F};
    open_every_option();
    struct variant won = winner(&card, 1);
    assert_int_equal(variant_features(&won), 0);
}

TEST(losers_are_dropped_so_early_that_they_cost_under_half_a_percent_of_10000_runs) {
    for (uint32_t loss = 1; loss <= 16; loss *= 2) {
        assert_int_equal(times_kept((struct card){.loss = (float)loss, .noise = 0.3F, .lag = 1}),
                         0);
        assert_true(time_lost < 0.005F * 10000 * 100);
    }
}

TEST(ranks_with_other_results_still_time_the_same_option_at_each_run) {
    static uint8_t first_ranks[MOST_RUNS];
    uint64_t picks = 5;
    open_every_option();
    for (uint32_t round = 0; round < 100; round++) {
        winner(&(struct card){random_optimum(&picks), 4, 3, .lag = 0}, 1);
        uint32_t first_ranks_runs = runs_taken;
        memcpy(first_ranks, options_timed, sizeof first_ranks);
        winner(&(struct card){random_optimum(&picks), 1, 9, .lag = 2}, 1);
        uint32_t together = 0;
        for (uint32_t run = 0; run < MIN(runs_taken, first_ranks_runs); run++) {
            bool both_time = first_ranks[run] != UINT8_MAX && options_timed[run] != UINT8_MAX;
            assert_true(!both_time || first_ranks[run] == options_timed[run]);
            together += both_time;
        }
        assert_true(together > 100);
    }
}

TEST(a_rank_with_less_to_try_keeps_the_places_of_the_others) {
    static uint8_t first_ranks[MOST_RUNS];
    const struct card card = {usual, 4, .loss = 3};
    open_every_option();
    space.shared = UINT32_MAX;
    winner(&card, 1);
    uint32_t first_ranks_runs = runs_taken;
    memcpy(first_ranks, options_timed, sizeof first_ranks);
    space.forms = forms_between(0, FEATURE_PREFETCHES);
    space.gap_classes = 1 << GAP_COLLECTIVE;
    space.start.value[OPTION_BRANCHES] = POLICY_BRANCHES_NONE;
    winner(&card, 1);
    assert_true(runs_taken == first_ranks_runs && runs_taken <= MOST_RUNS);
    for (uint32_t run = 0; run < runs_taken; run++) {
        assert_true(options_timed[run] == UINT8_MAX || first_ranks[run] == UINT8_MAX ||
                    options_timed[run] == first_ranks[run]);
    }
}

TEST(an_option_that_is_not_open_keeps_its_value) {
    uint64_t picks = 9;
    for (uint32_t option = OPTION_AMOUNT; option < VARIANT_OPTIONS; option++) {
        open_every_option();
        space.options &= ~(1U << option);
        for (uint32_t round = 0; round < 20; round++) {
            struct variant won = winner(&(struct card){random_optimum(&picks), 4, .loss = 3}, 1);
            assert_int_equal(won.value[option], usual.value[option]);
        }
    }
}

TEST(runs_that_were_not_timed_are_no_wins) {
    struct trial trial = trial_plan(plain, usual, STANDARD_CLEAR_GAIN, 0);
    for (; trial.timed < 2 * trial.pairs; trial.timed++) {
        trial.times[trial.timed].on_device = trial_runs_challenger(&trial, trial.timed) ? 50 : 100;
    }
    assert_true(trial_result_of(&trial).is_won && trial_result_of(&trial).gain == 0.5F);
    memset(trial.times, 0, 10 * sizeof *trial.times);
    assert_true(!trial_result_of(&trial).is_won && trial_result_of(&trial).is_void);
}

TEST(no_run_counts_as_shorter_than_the_host_needs_for_one) {
    struct trial trial = trial_plan(plain, usual, STANDARD_GAIN, 0);
    for (; trial.timed < 2 * trial.pairs; trial.timed++) {
        trial.times[trial.timed] = trial_runs_challenger(&trial, trial.timed)
                                       ? (struct run_time){50, 120}
                                       : (struct run_time){100, 10};
    }
    assert_true(!trial_result_of(&trial).is_won && trial_result_of(&trial).microseconds == 120);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_finds_any_optimum_within_600_runs),
        cmocka_unit_test(noise_drift_and_a_few_slow_runs_seldom_hide_it),
        cmocka_unit_test(it_finds_it_though_the_times_come_long_after),
        cmocka_unit_test(a_loser_is_kept_in_under_one_search_of_100),
        cmocka_unit_test(a_gain_under_one_percent_is_not_kept),
        cmocka_unit_test(
            losers_are_dropped_so_early_that_they_cost_under_half_a_percent_of_10000_runs),
        cmocka_unit_test(ranks_with_other_results_still_time_the_same_option_at_each_run),
        cmocka_unit_test(a_rank_with_less_to_try_keeps_the_places_of_the_others),
        cmocka_unit_test(an_option_that_is_not_open_keeps_its_value),
        cmocka_unit_test(runs_that_were_not_timed_are_no_wins),
        cmocka_unit_test(no_run_counts_as_shorter_than_the_host_needs_for_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
