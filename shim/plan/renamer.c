#include "shim/plan/renamer.h"

struct renamer *renamer_new(const struct planner *planner) {
    struct renamer *renamer = malloc(sizeof *renamer);
    if (renamer != NULL) {
        memset(renamer, 0, offsetof(struct renamer, steps));
        renamer->planner = planner;
    }
    return renamer;
}

void renamer_free(struct renamer *renamer) {
    if (renamer != NULL) {
        values_free(&renamer->values);
        ARRAY_FREE(&renamer->fates);
        ARRAY_FREE(&renamer->overlaps);
        ARRAY_FREE(&renamer->written);
        ARRAY_FREE(&renamer->clusters);
        ARRAY_FREE(&renamer->waits);
    }
    free(renamer);
}

static bool has_value_that_may_move(const struct values *values) {
    FOR_EACH_IN (value, &values->list) {
        if (value_may_move(value)) {
            return true;
        }
    }
    return false;
}

/* A set joins extents that only touch, and these do not. */
static struct extent spaced(struct extent extent) {
    return (struct extent){2 * extent.begin, 2 * extent.end - 1};
}

static bool add_cluster(struct renamer *renamer) {
    return ARRAY_PUSH(&renamer->clusters, ((struct cluster){.last_value = NO_INDEX}));
}

static bool find_clusters(struct renamer *renamer) {
    extent_set *written = &renamer->written;
    written->count = renamer->clusters.count = 0;
    bool found = true;
    FOR_EACH_IN (value, &renamer->values.list) {
        found &= !value->is_written || extents_add(written, spaced(value->extent));
    }
    FOR_EACH_IN (value, &renamer->values.list) {
        found &= value->is_written || extents_find(written, spaced(value->extent)) == NULL ||
                 extents_add(written, spaced(value->extent));
    }
    while (found && renamer->clusters.count <= written->count) {
        found = add_cluster(renamer);
    }
    return found;
}

static bool find_overlaps(struct renamer *renamer) {
    const struct value *values = renamer->values.list.items;
    renamer->fates.count = renamer->overlaps.count = 0;
    for (uint32_t i = 0; i < renamer->values.list.count; i++) {
        const struct extent *met = extents_find(&renamer->written, spaced(values[i].extent));
        struct fate fate = {.first_overlap = renamer->overlaps.count, .previous = NO_INDEX};
        if (met != NULL) {
            fate.cluster = 1 + (uint32_t)(met - renamer->written.items);
            fate.previous = renamer->clusters.items[fate.cluster].last_value;
            renamer->clusters.items[fate.cluster].last_value = i;
        }
        for (uint32_t j = fate.previous; j != NO_INDEX; j = renamer->fates.items[j].previous) {
            if (extents_meet(values[i].extent, values[j].extent) &&
                (values[i].is_written || values[j].is_written) &&
                !ARRAY_PUSH(&renamer->overlaps, (uint16_t)j)) {
                return false;
            }
        }
        fate.end_of_overlaps = renamer->overlaps.count;
        if (!ARRAY_PUSH(&renamer->fates, fate)) {
            return false;
        }
    }
    return true;
}

static uint8_t bank_of(const struct renamer *renamer, uint32_t use) {
    return renamer->fates.items[renamer->values.uses.items[use].value].bank;
}

/* The earlier steps that use the same clusters, unless both only read. */
static struct step_set find_suspects(struct renamer *renamer, const struct renamed_step *step) {
    struct step_set suspects = {0};
    for (uint32_t at = step->first_use; at < step->end_of_uses; at++) {
        const struct use *use = &renamer->values.uses.items[at];
        struct cluster *cluster =
            &renamer->clusters.items[renamer->fates.items[use->value].cluster];
        steps_merge(&suspects, use->writes ? &cluster->users : &cluster->writers);
        steps_add(&cluster->users, use->step);
        if (use->writes) {
            steps_add(&cluster->writers, use->step);
        }
    }
    return suspects;
}

/* The op's own if nothing of it has moved, and else from malloc. NULL if memory is short. */
static const struct footprint *moved_footprint(const struct renamer *renamer,
                                               const struct renamed_step *step) {
    const struct footprint *own = renamer->planner->ops[step->op].footprint;
    struct footprint *moved = NULL;
    for (uint32_t i = 0; i < own->count; i++) {
        uint8_t bank = bank_of(renamer, step->first_use + i);
        if (bank == OWN_BANK) {
            continue;
        }
        if (moved == NULL && (moved = footprint_clone(own)) == NULL) {
            return NULL;
        }
        moved->span[i].begin = in_bank(bank, own->span[i].begin);
        moved->span[i].end = in_bank(bank, own->span[i].end);
    }
    return moved != NULL ? moved : own;
}

static bool find_conflicts(struct renamer *renamer) {
    const struct planner *planner = renamer->planner;
    struct stretch *stretch = &renamer->stretch;
    bool found = true;
    FOR_EACH_IN (fate, &renamer->fates) {
        if (fate->bank != OWN_BANK) {
            fate->cluster = renamer->clusters.count;
            found &= add_cluster(renamer);
        }
    }
    stretch->count = renamer->waits.count = 0;
    uint32_t count = 0;
    for (; found && count < renamer->count; count++) {
        struct renamed_step *step = &renamer->steps[count];
        struct step_set suspects = find_suspects(renamer, step);
        step->moved = moved_footprint(renamer, step);
        step->first_wait = renamer->waits.count;
        found = step->moved != NULL &&
                stretch_add(stretch, step->moved, planner->sites[step->op].is_flag, &suspects,
                            &renamer->waits);
        step->wait_count = renamer->waits.count - step->first_wait;
    }
    for (const struct renamed_step *step = renamer->steps; step < renamer->steps + count; step++) {
        free(step->moved != planner->ops[step->op].footprint ? (void *)step->moved : NULL);
    }
    return found;
}

bool renamer_begin(struct renamer *renamer, uint32_t first_op) {
    const struct planner *planner = renamer->planner;
    renamer->count = renamer->moved = 0;
    if (!values_find(planner->input, first_op, &renamer->values)) {
        return false;
    }
    if (!has_value_that_may_move(&renamer->values)) {
        return true;
    }
    uint32_t uses = 0;
    FOR_EACH_IN_STRETCH(op, planner->sites, first_op) {
        struct renamed_step *step = &renamer->steps[renamer->count];
        step->op = op;
        step->first_use = uses;
        step->end_of_uses = uses += planner->ops[op].footprint->count;
        step->block = renamer->count++;
    }
    if (!find_clusters(renamer) || !find_overlaps(renamer)) {
        return false;
    }
    moves_choose(renamer);
    return renamer->moved == 0 || find_conflicts(renamer);
}

/* Whether the plan has all uses of the one end before the other's first. */
static bool ends_before(const struct renamer *renamer, uint32_t earlier, uint32_t later) {
    const struct values *values = &renamer->values;
    uint32_t first = values->list.items[later].first_step;
    const struct renamed_step *step = &renamer->steps[first];
    for (uint32_t at = values->list.items[earlier].last_use;
         at != NO_USE && values->uses.items[at].step >= step->block;
         at = values->uses.items[at].earlier) {
        uint32_t user = values->uses.items[at].step;
        if (user >= first || !steps_have(&step->follows, user - step->segment)) {
            return false;
        }
    }
    return true;
}

/* Each value takes the first bank that adds no dependency, be that the program's memory. */
static void assign_banks(struct renamer *renamer) {
    struct fate *fates = renamer->fates.items;
    for (uint32_t i = 0; i < renamer->fates.count; i++) {
        fates[i].must_leave = false;
        FOR_EACH_OVERLAP(earlier, renamer, &fates[i]) {
            fates[earlier].must_leave |= fates[i].bank == OWN_BANK &&
                                         fates[earlier].bank != OWN_BANK &&
                                         !ends_before(renamer, earlier, i);
        }
    }
    for (uint32_t i = 0; i < renamer->fates.count; i++) {
        if (fates[i].bank == OWN_BANK) {
            continue;
        }
        struct step_set taken = {{fates[i].must_leave}};
        FOR_EACH_OVERLAP(earlier, renamer, &fates[i]) {
            if (!steps_have(&taken, fates[earlier].bank) && !ends_before(renamer, earlier, i)) {
                steps_add(&taken, fates[earlier].bank);
            }
        }
        fates[i].bank = (uint8_t)steps_first_missing(&taken);
    }
}

bool renamer_end(struct renamer *renamer) {
    struct plan *plan = renamer->planner->plan;
    struct moves *moves = &plan->moves;
    uint64_t window = renamer->planner->input->costs->window_bytes;
    bool noted = true;
    assign_banks(renamer);
    for (uint32_t i = 0; i < renamer->fates.count; i++) {
        uint8_t bank = renamer->fates.items[i].bank;
        struct extent own = renamer->values.list.items[i].extent;
        if (bank != OWN_BANK) {
            moves->values++;
            moves->bytes += own.end - own.begin;
            own = (struct extent){in_bank(bank, own.begin & -window),
                                  in_bank(bank, (own.end + window - 1) & -window)};
            noted &= extents_add(&moves->windows, own);
            plan->features |= FEATURE_RENAMES;
        }
    }
    for (const struct renamed_step *step = renamer->steps; step < renamer->steps + renamer->count;
         step++) {
        struct planned_op *planned = &plan->ops[step->op];
        planned->first_bank = moves->banks.count;
        for (uint32_t use = step->first_use; use < step->end_of_uses; use++) {
            uint8_t bank = bank_of(renamer, use);
            planned->renamed |= (uint16_t)((bank != OWN_BANK) << (use - step->first_use));
            noted &= bank == OWN_BANK || ARRAY_PUSH(&moves->banks, bank);
        }
    }
    return noted;
}
