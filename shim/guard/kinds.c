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

void kind_join(struct guard *guard, uint64_t key) {
    HOLD(&lock);
    struct kind *kind = TABLE_FIND(kinds, key);
    if (kind != NULL && kind->guards == NULL) {
        remove_from_unused(kind);
    } else if (kind == NULL && (kind = calloc(1, sizeof *kind)) != NULL) {
        kind->key = key;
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

void kind_announce_result(struct kind *kind) {
    HOLD(&lock);
    for (struct guard *guard = kind->guards; guard != NULL; guard = guard->next) {
        if (guard->on_result != NULL) {
            guard->on_result(guard);
        }
    }
}
