#include "cli/tune/search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "cli/command.h"
#include "cli/diff/wording.h"
#include "cli/report/fields.h"
#include "cli/running/sample.h"

enum {
    FEWEST_PAIRS = 3,
    MOST_PAIRS = 12,
};

static const double least_gain = 0.005;
static const double deviations_in_a_median = 1.4826; /* of the sizes of normal errors */

struct candidate {
    size_t knob;
    const char *value;
    const char **shunned;
    struct choice choice;
    double measure; /* 0 if it has none */
};

/* After any other outcome of a candidate's, the search goes on. */
static bool ends_search(enum outcome outcome) {
    return outcome == OUTCOME_NO_TIME || outcome == OUTCOME_TROUBLE;
}

const char *outcome_cause(enum outcome outcome, const struct bench *bench) {
    switch (outcome) {
    case OUTCOME_DIFFERENT:
        return "the results differ from those of plain runs";
    case OUTCOME_UNPROVEN:
        return "the results could not be compared";
    case OUTCOME_FAILED:
        return bench->ending.text;
    default:
        return "it gave no figure";
    }
}

static json_t *setting_json(const struct candidate *candidate) {
    const struct knob *knob = &knobs[candidate->knob];
    return json_pack("{ss ss ss}", "section", knob->section, "key", knob->key, "value",
                     candidate->value);
}

/* Returns the outcome if that ends the search, and else OUTCOME_GOOD. */
static enum outcome shun_unless_good(struct search *search, struct candidate *candidate,
                                     enum outcome outcome) {
    if (outcome == OUTCOME_GOOD || ends_search(outcome)) {
        return outcome;
    }
    const struct bench *bench = search->bench;
    bool has_verdict = outcome == OUTCOME_DIFFERENT || outcome == OUTCOME_UNPROVEN;
    json_t *rejection = setting_json(candidate);
    json_object_set_new(rejection, "cause", json_text(outcome_cause(outcome, bench)));
    json_object_set_new(rejection, "diff",
                        has_verdict ? verdict_json(&bench->verdict) : json_null());
    json_array_append_new(search->rejected, rejection);
    *candidate->shunned = candidate->value;
    return OUTCOME_GOOD;
}

static void announce(const struct search *search, const char *verb,
                     const struct candidate *candidate) {
    struct bench *bench = search->bench;
    snprintf(bench->activity, sizeof bench->activity, "%.3fx%s; %s [%s] %s = %s", exp(search->gain),
             subject_time_mark(bench->subject), verb, knobs[candidate->knob].section,
             knobs[candidate->knob].key, candidate->value);
}

static enum outcome measure_best(struct search *search) {
    double measure = 0;
    enum outcome outcome = bench_measure(search->bench, &search->best, &measure);
    if (outcome == OUTCOME_GOOD) {
        if (search->last_of_best > 0) {
            search->jitters[search->jitter_count++ % MOST_JITTERS] =
                fabs(log(measure / search->last_of_best));
        }
        search->last_of_best = measure;
    }
    return outcome;
}

static enum outcome measure_candidate(struct search *search, struct candidate *candidate) {
    return shun_unless_good(search, candidate,
                            bench_measure(search->bench, &candidate->choice, &candidate->measure));
}

static double gain_of(const struct search *search, const struct candidate *candidate) {
    return subject_gain(search->bench->subject, search->last_of_best, candidate->measure);
}

static int compare_doubles(const void *first, const void *second) {
    double a = *(const double *)first;
    double b = *(const double *)second;
    return (a > b) - (a < b);
}

/* The deviation of a pair in which nothing differs. A few pairs may agree by chance, and of many
 * candidates one would then pass. A median is not thrown by one disturbed run. */
static double noise(const struct search *search) {
    double sorted[MOST_JITTERS];
    size_t count = MIN(search->jitter_count, MOST_JITTERS);
    memcpy(sorted, search->jitters, sizeof sorted);
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    return deviations_in_a_median * sorted[count / 2];
}

static enum outcome adopt(struct search *search, struct candidate *candidate,
                          const struct sample *gains) {
    announce(search, "verifying", candidate);
    enum outcome outcome = bench_verify(search->bench, &candidate->choice);
    if (outcome != OUTCOME_GOOD) {
        return shun_unless_good(search, candidate, outcome);
    }
    double margin = sample_margin(gains, CONFIDENCE_95, noise(search));
    json_t *step = setting_json(candidate);
    json_object_set_new(step, "pairs", json_integer(gains->count));
    json_object_set_new(step, "speed", gain_json(gains->mean, margin));
    json_array_append_new(search->accepted, step);
    search->best = candidate->choice;
    search->last_of_best = candidate->measure;
    search->gain += gains->mean;
    search->margin = hypot(search->margin, margin);
    return OUTCOME_GOOD;
}

static enum outcome confirm(struct search *search, struct candidate *candidate) {
    struct sample gains = {0};
    announce(search, "confirming", candidate);
    while (gains.count < MOST_PAIRS) {
        /* Each goes first in turn, so that a drift favours neither. */
        for (uint32_t turn = gains.count; turn < gains.count + 2; turn++) {
            enum outcome outcome =
                turn % 2 == 0 ? measure_best(search) : measure_candidate(search, candidate);
            if (outcome != OUTCOME_GOOD || *candidate->shunned) {
                return outcome;
            }
        }
        sample_add(&gains, gain_of(search, candidate));
        /* One that is within a standard error of nothing would only use up the budget. */
        if (gains.count >= 2 && gains.mean < fmax(least_gain, noise(search) / sqrt(gains.count))) {
            break;
        }
        if (gains.count >= FEWEST_PAIRS &&
            gains.mean > sample_margin(&gains, CONFIDENCE_99, noise(search))) {
            return adopt(search, candidate, &gains);
        }
    }
    return OUTCOME_GOOD;
}

/* Leaves out the value that the best policy has, however it came by it. */
static bool list_candidates(struct search *search, size_t knob, enum grain grain,
                            struct candidate candidates[MOST_VALUES], size_t *count) {
    char *best = choice_text(&search->best, search->bench->start, POLICY_STYLE_PLAIN);
    bool listed = best != NULL;
    for (size_t i = 0; listed && knobs[knob].values[grain][i]; i++) {
        struct candidate candidate = {
            knob, knobs[knob].values[grain][i],
            &search->shunned[(size_t)grain * MOST_VALUES + i].values[knob], .choice = search->best};
        candidate.choice.values[knob] = candidate.value;
        char *text = choice_text(&candidate.choice, search->bench->start, POLICY_STYLE_PLAIN);
        listed = text != NULL;
        bool is_allowed =
            search->bench->verifies || !knob_moves_eager_gemms(&knobs[knob], candidate.value);
        if (listed && is_allowed && !*candidate.shunned && strcmp(text, best) != 0) {
            candidates[(*count)++] = candidate;
        }
        free(text);
    }
    free(best);
    return listed;
}

static struct candidate *most_promising(const struct search *search, struct candidate *candidates,
                                        size_t count) {
    struct candidate *leader = NULL;
    for (struct candidate *candidate = candidates; candidate < candidates + count; candidate++) {
        if (!*candidate->shunned &&
            gain_of(search, candidate) > (leader ? gain_of(search, leader) : least_gain)) {
            leader = candidate;
        }
    }
    return leader;
}

static enum outcome turn_knob(struct search *search, size_t knob, enum grain grain) {
    struct candidate candidates[MOST_VALUES];
    size_t count = 0;
    enum outcome outcome =
        list_candidates(search, knob, grain, candidates, &count) ? OUTCOME_GOOD : OUTCOME_TROUBLE;
    for (size_t i = 0; i < count && outcome == OUTCOME_GOOD; i++) {
        announce(search, "trying", &candidates[i]);
        outcome = i == count / 2 ? measure_best(search) : OUTCOME_GOOD;
        if (outcome == OUTCOME_GOOD) {
            outcome = measure_candidate(search, &candidates[i]);
            search->tried += outcome == OUTCOME_GOOD;
        }
    }
    /* One that goes wrong makes way for the next. */
    struct candidate *leader = NULL;
    while (outcome == OUTCOME_GOOD && (!leader || *leader->shunned) &&
           (leader = most_promising(search, candidates, count))) {
        outcome = confirm(search, leader);
    }
    return outcome;
}

/* Of the graph whose twins took the most time in the first run. NULL if none has won. */
static const json_t *busiest_winner(const json_t *processes) {
    const json_t *busiest = NULL;
    double most = 0;
    FOR_EACH(process, processes) {
        FOR_EACH(kind, field(process, "kinds")) {
            const json_t *guard = json_array_get(field(kind, "guards"), 0);
            const json_t *arms = field(guard, "arms");
            const json_t *last = json_array_get(arms, json_array_size(arms) - 1);
            double time = number_at(kind, "changed_runs") * number_at(last, "microseconds");
            if (text_is(kind, "type", "graph") && time > most &&
                !text_is(guard, "chosen", text_at(guard, "baseline"))) {
                most = time;
                busiest = field(guard, "settings");
            }
        }
    }
    return busiest;
}

/* A policy holds for every graph, and others may have winners of their own. So the busiest one's is
 * kept only if the whole program is no slower for it. */
static enum outcome pin_the_winner(struct search *search) {
    const json_t *winner = busiest_winner(search->bench->processes);
    if (!json_is_object(winner)) {
        return OUTCOME_GOOD;
    }
    struct choice choice = {0};
    for (size_t i = 0; i < KNOB_COUNT; i++) {
        choice.values[i] = json_string_value(field(winner, knobs[i].key));
    }
    snprintf(search->bench->activity, sizeof search->bench->activity, "trying the guard's winner");
    struct sample gains = {0};
    double measure = 0;
    enum outcome outcome = OUTCOME_GOOD;
    while (outcome == OUTCOME_GOOD && gains.count < FEWEST_PAIRS) {
        if ((outcome = measure_best(search)) != OUTCOME_GOOD) {
            return outcome;
        }
        outcome = bench_measure(search->bench, &choice, &measure);
        sample_add(&gains, subject_gain(search->bench->subject, search->last_of_best, measure));
    }
    search->tried += outcome == OUTCOME_GOOD;
    if (outcome == OUTCOME_GOOD && gains.mean > -least_gain &&
        (outcome = bench_verify(search->bench, &choice)) == OUTCOME_GOOD) {
        search->winner = winner;
        search->best = choice;
        search->last_of_best = measure;
        search->gain = gains.mean;
        search->margin = sample_margin(&gains, CONFIDENCE_95, noise(search));
    }
    return outcome;
}

enum outcome search_run(struct search *search) {
    enum outcome pinned = pin_the_winner(search);
    if (pinned != OUTCOME_GOOD) {
        return pinned;
    }
    /* A gain may change what is best for every other knob, so each has another turn after it. */
    const size_t turns_in_a_round = (size_t)KNOB_COUNT * GRAIN_COUNT;
    for (size_t turn = 0, last_turn = turns_in_a_round; turn < last_turn; turn++) {
        size_t accepted = json_array_size(search->accepted);
        enum outcome outcome =
            turn_knob(search, turn % KNOB_COUNT, (enum grain)(turn / KNOB_COUNT % GRAIN_COUNT));
        if (outcome != OUTCOME_GOOD) {
            return outcome;
        }
        last_turn =
            json_array_size(search->accepted) > accepted ? turn + turns_in_a_round : last_turn;
    }
    return OUTCOME_GOOD;
}
