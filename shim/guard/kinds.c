#include "shim/guard/kinds.h"

#include <pthread.h>

enum {
    MOST_UNUSED = 256
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kind *kinds;
static uint32_t unused;

struct kind *kind_acquire(uint64_t key) {
    struct kind *kind = NULL;
    pthread_mutex_lock(&lock);
    HASH_FIND(hh, kinds, &key, sizeof key, kind);
    if (kind != NULL) {
        unused -= kind->users++ == 0;
    } else if ((kind = calloc(1, sizeof *kind)) != NULL) {
        kind->key = key;
        kind->users = 1;
        HASH_ADD(hh, kinds, key, sizeof key, kind);
        if (kind->hh.tbl == NULL) {
            free(kind);
            kind = NULL;
        }
    }
    pthread_mutex_unlock(&lock);
    return kind;
}

void kind_release(struct kind *kind) {
    pthread_mutex_lock(&lock);
    unused += --kind->users == 0;
    for (struct kind *oldest = kinds; unused > MOST_UNUSED; oldest = oldest->hh.next) {
        if (oldest->users == 0) {
            HASH_DEL(kinds, oldest);
            free(oldest);
            unused--;
            break;
        }
    }
    pthread_mutex_unlock(&lock);
}
