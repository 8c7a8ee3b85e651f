#include "shim/guard/guard.h"
#include "shim/base/process.h"
#include "shim/guard/clocks.h"

/* Counted in launches of the kind, and not in time or in results, which differ between ranks. */
enum {
    STALLED_AFTER = 512, /* without a run of the search: another graph of the kind may begin one */
    FIRST_REST = 8192,   /* from the start of one search to the next */
    MOST_REST_DOUBLINGS = 4,
    RETRY_EVERY = 512, /* after a first search that was sat out */
};

struct running_search {
    uint64_t first_launch;
    bool has_sat_out;
    struct search search;
    struct clocks clocks;
};

static void end_search(struct guard *guard) {
    if (guard->running != NULL) {
        clocks_free(&guard->running->clocks, guard->context);
    }
    free(guard->running);
    guard->running = NULL;
}

/* Then the next such graph need not wait for this one's search. */
static void abandon_search(struct guard *guard) {
    if (guard->running != NULL) {
        guard->kind->next_search = 0;
    }
    end_search(guard);
}

void guard_catch_up(struct guard *guard) {
    if (guard->kind != NULL && guard->kind->results != guard->results_seen) {
        guard->results_seen = guard->kind->results;
        guard->chosen = kind_winner(guard->kind);
        end_search(guard);
    }
}

static struct variant fullest_with(const struct guard *guard, uint32_t forced) {
    const struct variant *usual = &guard->context->costs.usual;
    return variant_with(*usual, variant_features(usual) | features_within(forced, ALL_FEATURES));
}

struct variant guard_begin(struct guard *guard, struct kind_name name, uint32_t forced) {
    struct variant fullest = fullest_with(guard, forced);
    forced = process.role == DIGEST_SHIMMED ? ALL_FEATURES : forced;
    if (forced != guard->forced) {
        guard_close(guard);
    }
    guard->forced = forced;
    if (forced != ALL_FEATURES && guard->kind == NULL) {
        guard->name = name;
        kind_join(guard);
    }
    guard_catch_up(guard);
    return guard->results_seen != 0 ? guard->chosen : fullest;
}

/* What a rule asks for is not tried. */
static uint32_t options_to_try(const struct guard *guard, uint32_t features, uint32_t gap_classes) {
    uint32_t options = 1U << OPTION_BRANCHES;
    uint32_t open = guard->context->costs.open_options | (guard->name.is_loop ? options : 0);
    if ((features & ~guard->forced & FEATURE_PREFETCHES) != 0) {
        options |= gap_classes != 0 ? UINT32_MAX : 1U << OPTION_PREFETCHES;
    }
    return options & open;
}

struct variant guard_adopt(struct guard *guard, uint32_t features, uint32_t gap_classes) {
    const struct variant *usual = &guard->context->costs.usual;
    uint32_t forced = features_within(guard->forced, features);
    struct search_space space = {variant_with(*usual, forced),
                                 variant_with(*usual, features),
                                 *usual,
                                 options_to_try(guard, features, gap_classes),
                                 forms_between(forced, features),
                                 .gap_classes = gap_classes,
                                 .shared =
                                     guard->has_peers ? guard->context->costs.open_options : 0};
    if (forced == features) {
        guard_close(guard);
    } else if (!variants_equal(&space.baseline, &guard->space.baseline)) {
        abandon_search(guard);
    }
    guard->space = space;
    guard->chosen = guard->results_seen != 0 ? guard->chosen : space.baseline;
    return guard->results_seen != 0 ? guard->chosen : space.start;
}

/* It takes from a winner what the space allows. */
static void start_like(struct search_space *space, struct variant winner) {
    for (uint32_t option = 0; option < VARIANT_OPTIONS; option++) {
        bool fits = option != OPTION_BRANCHES || (space->forms >> winner.value[option] & 1) != 0;
        if (fits && (space->options >> option & 1) != 0) {
            space->start.value[option] = winner.value[option];
        }
    }
}

/* A graph keeps no twin that has lost, and so only checks its winner again. A loop holds no memory
 * for a variant, and searches anew. */
static void begin_if_due(struct guard *guard, uint64_t launch) {
    struct kind *kind = guard->kind;
    uint64_t due = kind->next_search;
    bool has_winner = !variants_equal(&guard->chosen, &guard->space.baseline);
    bool only_checks = guard->results_seen != 0 && !guard->name.is_loop;
    if (launch < due || (only_checks && !has_winner) ||
        !atomic_compare_exchange_strong(&kind->next_search, &due, launch + STALLED_AFTER)) {
        return;
    }
    struct search_space space = guard->space;
    struct variant neighbours;
    space.only_checks = only_checks;
    if (has_winner) {
        space.start = guard->chosen;
    } else if (kind_find_neighbours_winner(kind, &neighbours)) {
        start_like(&space, neighbours);
    }
    guard->running = calloc(1, sizeof *guard->running);
    if (guard->running != NULL) {
        guard->running->first_launch = launch;
        search_begin(&guard->running->search, &space, kind->searches++);
    }
}

static void conclude(struct guard *guard, uint64_t launch) {
    struct kind *kind = guard->kind;
    const struct search *search = &guard->running->search;
    uint64_t rest = (uint64_t)FIRST_REST << MIN(kind->searches - 1, MOST_REST_DOUBLINGS);
    uint64_t first = guard->running->first_launch;
    if (search_is_void(search) && guard->running->has_sat_out && !guard_has_settled(guard)) {
        rest = RETRY_EVERY;
    }
    kind->next_search = first + roundup(launch - first + rest / 2, rest);
    if (search_is_void(search)) {
        end_search(guard);
        return;
    }
    guard_report(guard->name, search);
    kind_announce_result(kind, &search->best,
                         !variants_equal(&search->best, &search->space.baseline));
    guard_catch_up(guard);
}

struct variant guard_choose(struct guard *guard) {
    if (guard->kind == NULL) {
        return guard->chosen;
    }
    uint64_t launch = guard->kind->launches++;
    guard_catch_up(guard);
    if (guard->running != NULL) {
        clocks_collect(&guard->running->clocks, guard->context, &guard->running->search);
        if (search_is_over(&guard->running->search)) {
            conclude(guard, launch);
        }
    } else {
        begin_if_due(guard, launch);
    }
    if (guard->running == NULL) {
        return guard->chosen;
    }
    guard->kind->next_search = launch + STALLED_AFTER;
    struct search_run run = search_next(&guard->running->search);
    clocks_expect(&guard->running->clocks, run.step);
    return run.variant;
}

/* Its peers go on, so it keeps its place in their search, with runs that have no time. One with no
 * peers simply pauses. */
void guard_sit_out(struct guard *guard) {
    struct kind *kind = guard->kind;
    if (kind == NULL || !guard->has_peers) {
        return;
    }
    /* A retry waits until it can be whole, and until a launch that all ranks agree on. */
    if (kind->searches != 0 && kind->results == 0 && kind->launches == kind->next_search) {
        kind->next_search += RETRY_EVERY;
    }
    guard_choose(guard);
    if (guard->running != NULL) {
        guard->running->has_sat_out = true;
    }
}

void guard_start_clock(struct guard *guard, CUstream stream) {
    if (guard->running != NULL) {
        clocks_start(&guard->running->clocks, guard->context, stream, guard->name.is_loop);
    }
}

void guard_stop_clock(struct guard *guard, CUstream stream, float work) {
    if (guard->running != NULL) {
        clocks_stop(&guard->running->clocks, guard->context, stream, work);
    }
}

bool guard_wants(const struct guard *guard, const struct variant *variant) {
    const struct variant *next = guard_has_settled(guard) ? &guard->chosen : &guard->space.start;
    return variants_equal(variant, &guard->space.baseline) ||
           (guard->running != NULL ? search_wants(&guard->running->search, variant)
                                   : variants_equal(variant, next));
}

bool guard_has_settled(const struct guard *guard) {
    return guard->kind == NULL || guard->results_seen != 0;
}

bool guard_is_searching(const struct guard *guard) {
    return guard->running != NULL && !guard_has_settled(guard) &&
           !search_is_on_its_last_step(&guard->running->search);
}

void guard_close(struct guard *guard) {
    abandon_search(guard);
    if (guard->kind != NULL) {
        kind_leave(guard);
    }
    *guard = (struct guard){guard->context, guard->has_peers, .on_result = guard->on_result};
}
