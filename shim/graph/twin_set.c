#include "shim/graph/twin_set.h"

static struct twin_slot *find(struct twin_set *set, const struct variant *variant) {
    for (struct twin_slot *slot = set->slots; slot < set->slots + set->count; slot++) {
        if (variants_equal(&slot->variant, variant)) {
            return slot;
        }
    }
    return NULL;
}

static struct twin *add(struct twin_set *set, const struct variant *variant, struct twin *twin) {
    set->slots[set->count++] = (struct twin_slot){*variant, twin};
    return twin;
}

/* The last takes its place. */
static void drop(struct twin_set *set, struct twin_slot *slot) {
    /* A new twin may get its address. */
    set->marked = slot->twin != NULL && set->marked == slot->twin->exec ? NULL : set->marked;
    twin_free(slot->twin, set->fence);
    *slot = set->slots[--set->count];
}

static void drop_unwanted(struct twin_set *set) {
    for (uint32_t i = set->count; i-- > 0;) {
        if (!guard_wants(&set->guard, &set->slots[i].variant)) {
            drop(set, &set->slots[i]);
        }
    }
}

static void drop_source(struct twin_set *set) {
    notes_free_private(set->source);
    set->source = NULL;
}

/* A rank shares a graph's buffers with its peers between instantiating it and the first launch. */
static bool awaits_exports(const struct twin_set *set) {
    return set->guard.has_peers && !set->was_launched;
}

struct twin *twin_set_begin(struct twin_set *set, struct outline *outline) {
    struct guard *guard = &set->guard;
    set->exports_seen = memory_exports;
    guard->has_peers = outline->has_collectives;
    struct variant first = guard_begin(guard, outline->name, outline->forced);
    if (variant_features(&first) == 0) {
        outline_refuse(outline, PLAIN_NO_GAIN);
        return NULL;
    }
    struct twin *twin = twin_build(outline, &(struct twin_order){&first, .least_features = 0});
    if (twin == NULL) {
        return NULL;
    }
    first = guard_adopt(guard, twin->features, twin->gap_classes);
    add(set, &first, twin);
    const struct variant *baseline = &guard->space.baseline;
    if (variant_features(baseline) != 0 && find(set, baseline) == NULL) {
        add(set, baseline,
            twin_build(outline, &(struct twin_order){baseline, .least_features = 0}));
    }
    bool needs_source = !guard_has_settled(guard) || awaits_exports(set);
    set->source = needs_source ? notes_copy_privately(outline->notes) : NULL;
    return twin;
}

bool twin_set_is_live(const struct twin_set *set) {
    bool is_live = set->source != NULL;
    for (uint32_t i = 0; i < set->count; i++) {
        is_live |= set->slots[i].twin != NULL;
    }
    return is_live;
}

struct notes *twin_set_check_exports(struct twin_set *set) {
    uint64_t exports = memory_exports;
    set->was_launched = true;
    if (set->source == NULL || set->exports_seen == exports) {
        return NULL;
    }
    set->exports_seen = exports;
    for (uint32_t i = 0; i < set->count; i++) {
        if (set->slots[i].twin != NULL && !twin_is_sound(set->slots[i].twin)) {
            struct notes *source = set->source;
            set->source = NULL;
            twin_set_clear(set);
            return source;
        }
    }
    return NULL;
}

/* A twin that may be retuned has a node for every gap that the usual amounts load in. */
static struct twin *build_from_source(const struct twin_set *set, const struct variant *variant) {
    const struct guard *guard = &set->guard;
    RELAX_CAPTURE_MODE();
    bool is_step = guard_is_searching(guard);
    struct variant usual = guard->space.usual;
    usual.value[OPTION_BRANCHES] = variant->value[OPTION_BRANCHES];
    bool is_tunable =
        is_step && variant->value[OPTION_PREFETCHES] && guard->space.options >> OPTION_AMOUNT != 0;
    struct twin_order order = {is_tunable ? &usual : variant,
                               is_step ? variant_features(variant) : 0, is_tunable};
    struct outline outline;
    struct twin *twin =
        outline_read(set->source, set->plain, &outline) ? twin_build(&outline, &order) : NULL;
    outline_free(&outline);
    if (twin != NULL && !variants_equal(order.variant, variant) &&
        (twin->tuning == NULL || !twin_retune(twin, variant))) {
        twin_free(twin, NULL);
        return NULL;
    }
    return twin;
}

static struct twin *retune_a_spare(struct twin_set *set, const struct variant *variant) {
    for (struct twin_slot *slot = set->slots; slot < set->slots + set->count; slot++) {
        if (slot->twin != NULL && slot->twin->tuning != NULL && variant->value[OPTION_PREFETCHES] &&
            form_of(&slot->variant) == form_of(variant) &&
            !guard_wants(&set->guard, &slot->variant)) {
            if (!twin_retune(slot->twin, variant)) {
                return NULL;
            }
            slot->variant = *variant;
            return slot->twin;
        }
    }
    return NULL;
}

/* Once the search is down to its winner, a twin is left as it is, unless it has nodes to spare. */
static void end_tuning(struct twin_set *set) {
    for (uint32_t i = set->count; i-- > 0;) {
        struct twin *twin = set->slots[i].twin;
        if (twin == NULL || twin->tuning == NULL) {
            continue;
        }
        if (tuning_has_idle_nodes(twin->tuning)) {
            drop(set, &set->slots[i]);
        } else {
            tuning_free(twin->tuning, twin->context);
            twin->tuning = NULL;
        }
    }
}

struct twin *twin_set_provide(struct twin_set *set, const struct variant *variant) {
    if (set->source != NULL && !guard_is_searching(&set->guard)) {
        end_tuning(set);
    }
    const struct twin_slot *slot = find(set, variant);
    if (slot != NULL || variant_features(variant) == 0 || set->source == NULL) {
        return slot != NULL ? slot->twin : NULL;
    }
    struct twin *spare = retune_a_spare(set, variant);
    drop_unwanted(set);
    return spare != NULL || set->count == MOST_TWINS
               ? spare
               : add(set, variant, build_from_source(set, variant));
}

bool twin_set_drop_losers(struct twin_set *set) {
    struct guard *guard = &set->guard;
    bool was_live = twin_set_is_live(set);
    guard_catch_up(guard);
    if (guard->running == NULL) {
        drop_unwanted(set);
    }
    if (guard_has_settled(guard) && set->source != NULL) {
        end_tuning(set);
        if (variant_features(&guard->chosen) == 0 ||
            (find(set, &guard->chosen) != NULL && !awaits_exports(set))) {
            drop_source(set);
        }
    }
    return was_live && !twin_set_is_live(set);
}

bool twin_set_clear(struct twin_set *set) {
    bool was_live = twin_set_is_live(set);
    while (set->count != 0) {
        drop(set, set->slots);
    }
    drop_source(set);
    return was_live;
}
