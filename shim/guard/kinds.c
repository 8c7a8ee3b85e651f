#include "shim/guard/kinds.h"
#include "shim/guard/guard.h"

enum {
    MOST_UNUSED = 256
};

static struct lock lock = NEW_LOCK(RANK_KINDS);
static struct kind *kinds, *unused;
static uint32_t unused_count;

static void remove_from_unused(struct kind *kind) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the list holds this item */
    DL_DELETE(unused, kind);
    unused_count--;
}

void kind_join(struct guard *guard) {
    uint64_t family =
        hash_mix(hash_mix(guard->name.is_loop, (uint64_t)guard->context->device), guard->forced);
    uint64_t key = hash_mix(guard->name.likeness, family);
    HOLD(&lock);
    struct kind *kind = TABLE_FIND(kinds, key);
    if (kind != NULL && kind->guards == NULL) {
        remove_from_unused(kind);
    } else if (kind == NULL && (kind = calloc(1, sizeof *kind)) != NULL) {
        kind->key = key;
        kind->family = family;
        kind->name = guard->name;
        HASH_ADD(hh, kinds, key, sizeof key, kind);
    }
    if (kind == NULL || kind->hh.tbl == NULL) {
        free(kind);
        return;
    }
    guard->kind = kind;
    DL_APPEND(kind->guards, guard);
}

void kind_leave(struct guard *guard) {
    HOLD(&lock);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the list holds this item */
    DL_DELETE(guard->kind->guards, guard);
    if (guard->kind->guards == NULL && guard->kind->launches == 0) {
        HASH_DEL(kinds, guard->kind);
        free(guard->kind);
    } else if (guard->kind->guards == NULL) {
        DL_APPEND(unused, guard->kind);
        unused_count++;
    }
    guard->kind = NULL;
    if (unused_count > MOST_UNUSED) {
        struct kind *oldest = unused;
        remove_from_unused(oldest);
        HASH_DEL(kinds, oldest);
        free(oldest);
    }
}

struct variant kind_winner(const struct kind *kind) {
    struct variant winner;
    for (uint32_t option = 0; option < VARIANT_OPTIONS; option++) {
        winner.value[option] = kind->winner[option];
    }
    return winner;
}

static double ratio_of(uint64_t a, uint64_t b) {
    return (double)(MAX(a, b) + 1) / (double)(MIN(a, b) + 1);
}

bool kind_find_neighbours_winner(const struct kind *kind, struct variant *winner) {
    HOLD(&lock);
    double least = 0;
    for (const struct kind *other = kinds; other != NULL; other = other->hh.next) {
        double distance = ratio_of(kind->name.size, other->name.size) *
                          ratio_of(kind->name.traffic, other->name.traffic);
        if (other->has_gained && other->family == kind->family &&
            (least == 0 || distance < least)) {
            least = distance;
            *winner = kind_winner(other);
        }
    }
    return least != 0;
}

void kind_announce_result(struct kind *kind, const struct variant *winner, bool has_gained) {
    HOLD(&lock);
    for (uint32_t option = 0; option < VARIANT_OPTIONS; option++) {
        kind->winner[option] = winner->value[option];
    }
    kind->has_gained = has_gained;
    kind->results++;
    for (struct guard *guard = kind->guards; guard != NULL; guard = guard->next) {
        if (guard->on_result != NULL) {
            guard->on_result(guard);
        }
    }
}
