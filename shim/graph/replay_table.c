#include "shim/graph/replay_table.h"

#include "shim/real/driver.h"

#include <utlist.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct replay *all;
static struct replay *live_by_exec;
static struct replay *retired;

_Atomic uint32_t replay_filter[1 << REPLAY_FILTER_BITS];

/* Moves whenever a replay stops being live, and so voids what each thread remembers. */
static _Atomic uint64_t departures = 1;

enum {
    REMEMBERED = 8
};

static _Thread_local struct found {
    CUgraphExec exec;
    struct replay *replay;
    uint64_t departures;
} remembered[REMEMBERED];

void replay_free(struct replay *replay) {
    driver_destroy_event(replay->launched);
    twins_free(&replay->twins, false);
    free(replay);
}

bool replay_table_add(struct replay *replay) {
    pthread_mutex_lock(&lock);
    HASH_ADD_PTR(live_by_exec, plain, replay);
    bool added = replay->hh.tbl != NULL;
    if (added) {
        DL_APPEND(all, replay);
        replay_filter[replay_hash(replay->plain)]++;
    }
    pthread_mutex_unlock(&lock);
    return added;
}

struct replay *replay_table_lock(CUgraphExec exec) {
    struct found *found = &remembered[replay_hash(exec) % REMEMBERED];
    if (found->exec != exec || found->departures != departures || found->replay == NULL) {
        pthread_mutex_lock(&lock);
        *found = (struct found){exec, NULL, departures};
        HASH_FIND_PTR(live_by_exec, &exec, found->replay);
        pthread_mutex_unlock(&lock);
    }
    if (found->replay != NULL) {
        pthread_mutex_lock(&found->replay->lock);
    }
    return found->replay;
}

static void remove_from_live(struct replay *replay) {
    HASH_DEL(live_by_exec, replay);
    replay_filter[replay_hash(replay->plain)]--;
    departures++;
}

static void unlist(struct replay *replay) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the list holds this item */
    DL_DELETE(all, replay);
    replay_free(replay);
}

void replay_table_retire(struct replay *replay) {
    RELAX_CAPTURE_MODE();
    pthread_mutex_lock(&lock);
    remove_from_live(replay);
    replay->state = REPLAY_RETIRED;
    LL_PREPEND2(retired, replay, next_retired);
    for (struct replay **link = &retired; (replay = *link) != NULL;) {
        if (replay->visitors == 0 && driver.cuEventQuery(replay->launched) == CUDA_SUCCESS) {
            *link = replay->next_retired;
            unlist(replay);
        } else {
            link = &replay->next_retired;
        }
    }
    pthread_mutex_unlock(&lock);
}

void replay_table_visit(void (*visit)(struct replay *replay, void *data), void *data) {
    pthread_mutex_lock(&lock);
    for (struct replay *replay = all, *next; replay != NULL; replay = next) {
        replay->visitors++;
        pthread_mutex_unlock(&lock);
        pthread_mutex_lock(&replay->lock);
        if (replay->launched != NULL) {
            visit(replay, data);
        }
        pthread_mutex_unlock(&replay->lock);
        pthread_mutex_lock(&lock);
        next = replay->next;
        if (--replay->visitors == 0 && replay->state == REPLAY_FORGOTTEN) {
            unlist(replay);
        }
    }
    pthread_mutex_unlock(&lock);
}

void replay_table_forget(struct replay *replay) {
    pthread_mutex_lock(&lock);
    if (replay->state == REPLAY_LIVE) {
        remove_from_live(replay);
    } else {
        LL_DELETE2(retired, replay, next_retired);
    }
    replay->state = REPLAY_FORGOTTEN;
    replay->launched = NULL;
    pthread_mutex_unlock(&lock);
}
