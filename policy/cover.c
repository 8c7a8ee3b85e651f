/* A rule's tests make a box. Each earlier rule is cut out of it, and what is left is again boxes.
 */
#include "policy/cover.h"

#include <string.h>

enum {
    RANGES = 5,
    SETS = 5,
};

struct box {
    struct policy_range ranges[RANGES];
    uint64_t sets[SETS];
};

struct search {
    const struct policy_rule *end; /* the rule in question */
    struct span program;           /* one of its patterns */
    uint64_t steps_left;
    struct cover cover;
};

static struct policy_range from_one(struct policy_range range) {
    return (struct policy_range){range.low == 0 ? 1 : range.low, range.high};
}

static uint64_t up_to(uint64_t set, uint32_t last) {
    return set & ((UINT64_C(2) << last) - 1);
}

static struct box box_of(const struct policy_rule *rule) {
    return (struct box){
        {from_one(rule->m), from_one(rule->n), from_one(rule->k), from_one(rule->batch),
         from_one(rule->weight_bytes)},
        {up_to(rule->modes, POLICY_MODE_GRAPH), up_to(rule->entries, POLICY_ENTRY_LT),
         up_to(rule->dtypes, POLICY_DTYPE_OTHER), up_to(rule->transposes, POLICY_TRANSPOSES_TT),
         rule->devices},
    };
}

static bool overlap(const struct box *a, const struct box *b) {
    for (size_t i = 0; i < RANGES; i++) {
        if (a->ranges[i].low > b->ranges[i].high || b->ranges[i].low > a->ranges[i].high ||
            b->ranges[i].high == 0) {
            return false;
        }
    }
    for (size_t i = 0; i < SETS; i++) {
        if ((a->sets[i] & b->sets[i]) == 0) {
            return false;
        }
    }
    return true;
}

static bool spend(struct search *search, uint64_t steps) {
    search->steps_left -= steps < search->steps_left ? steps : search->steps_left;
    return search->steps_left != 0;
}

/* A pattern that matches the text of another, stars and all, matches whatever that one does. */
static bool has_the_program(struct search *search, const struct policy_rule *rule) {
    return !rule->programs ||
           (spend(search, strlen(rule->programs) * (1 + span_length(search->program) / 16)) &&
            policy_rule_names(rule, search->program));
}

static bool is_covered(struct search *search, struct box box, const struct policy_rule *from);

/* Whether the rules from `next` on cover the part of `box` that lies outside `hole`. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than there are rules */
static bool rest_is_covered(struct search *search, struct box box, const struct box *hole,
                            const struct policy_rule *next) {
    for (size_t i = 0; i < RANGES; i++) {
        struct policy_range whole = box.ranges[i];
        struct policy_range cut = hole->ranges[i];
        box.ranges[i] = (struct policy_range){whole.low, cut.low - 1};
        if (whole.low < cut.low && !is_covered(search, box, next)) {
            return false;
        }
        box.ranges[i] = (struct policy_range){cut.high + 1, whole.high};
        if (whole.high > cut.high && !is_covered(search, box, next)) {
            return false;
        }
        box.ranges[i] = (struct policy_range){whole.low > cut.low ? whole.low : cut.low,
                                              whole.high < cut.high ? whole.high : cut.high};
    }
    for (size_t i = 0; i < SETS; i++) {
        uint64_t whole = box.sets[i];
        box.sets[i] = whole & ~hole->sets[i];
        if (box.sets[i] != 0 && !is_covered(search, box, next)) {
            return false;
        }
        box.sets[i] = whole & hole->sets[i];
    }
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool is_covered(struct search *search, struct box box, const struct policy_rule *from) {
    for (const struct policy_rule *rule = from; rule != search->end && spend(search, 1); rule++) {
        struct box hole = box_of(rule);
        if (overlap(&box, &hole) && has_the_program(search, rule)) {
            struct cover *cover = &search->cover;
            cover->first = !cover->first || rule < cover->first ? rule : cover->first;
            cover->last = !cover->last || rule > cover->last ? rule : cover->last;
            return rest_is_covered(search, box, &hole, rule + 1);
        }
    }
    return false;
}

struct cover cover_find(const struct policy *policy, size_t index, uint64_t *steps_left) {
    const struct policy_rule *rule = &policy->rules[index];
    struct search search = {.end = rule, .steps_left = *steps_left, .cover = {.is_whole = true}};
    struct span patterns = span_of(rule->programs ? rule->programs : "*");
    while (search.cover.is_whole && span_take_item(&patterns, &search.program)) {
        search.cover.is_whole = is_covered(&search, box_of(rule), policy->rules);
    }
    *steps_left = search.steps_left;
    return search.cover;
}
