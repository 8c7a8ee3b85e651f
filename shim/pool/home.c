#include "shim/pool/home.h"

#include "shim/process/stats.h"
#include "shim/real/driver.h"

enum {
    MOST_HOMES = 4096
};

_Atomic uint32_t homes_pending;

struct home_key home_key_of(CUstream stream) {
    return (struct home_key){stream,
                             stream == CU_STREAM_PER_THREAD ? (uintptr_t)pthread_self() : 0};
}

bool home_key_is(struct home_key key, CUstream stream) {
    return key.stream == stream && key.thread == home_key_of(stream).thread;
}

static bool is_blocking(CUstream stream) {
    unsigned int flags = 0;
    return is_default_stream(stream) || driver.cuStreamGetFlags(stream, &flags) != CUDA_SUCCESS ||
           (flags & CU_STREAM_NON_BLOCKING) == 0;
}

static struct home *find_home(struct pool *pool, struct home_key key) {
    struct home *home = NULL;
    HASH_FIND(hh, pool->homes, &key, sizeof key, home);
    return home;
}

static struct home *add_home(struct pool *pool, struct home_key key) {
    struct home *home = HASH_COUNT(pool->homes) < MOST_HOMES ? calloc(1, sizeof *home) : NULL;
    if (home == NULL) {
        return NULL;
    }
    home->key = key;
    home->pool = pool;
    pthread_mutex_init(&home->lock, NULL);
    HASH_ADD(hh, pool->homes, key, sizeof key, home);
    if (home->hh.tbl == NULL) {
        free(home);
        return NULL;
    }
    return home;
}

static void examine(struct home *home) {
    RELAX_CAPTURE_MODE();
    CUstream stream = home->key.stream;
    int priority = 0;
    home->blocking = is_blocking(stream);
    home->lanes_match = driver_is_ordinary_stream(stream, home->pool->context) &&
                        driver.cuStreamGetPriority(stream, &priority) == CUDA_SUCCESS &&
                        priority == 0;
    home->examined = driver_provide_event(&home->fork);
}

struct home *home_lock(struct pool *pool, CUstream stream) {
    struct home_key key = home_key_of(stream);
    pthread_mutex_lock(&pool->lock);
    struct home *home = find_home(pool, key);
    home = home != NULL ? home : add_home(pool, key);
    pthread_mutex_unlock(&pool->lock);
    if (home == NULL) {
        return NULL;
    }
    pthread_mutex_lock(&home->lock);
    if (!home->examined) {
        examine(home);
    }
    if (!home->examined) {
        pthread_mutex_unlock(&home->lock);
        return NULL;
    }
    return home;
}

void home_set_pending(struct home *home, bool pending) {
    if (home->pending != pending) {
        home->pending = pending;
        homes_pending += pending ? 1 : UINT32_MAX;
    }
}

void home_join(struct home *home, struct frontier frontier) {
    if (frontier.lanes != 0) {
        /* Another thread's per-thread stream has no name here, but it waits for the legacy one. */
        CUstream waiter =
            home_key_is(home->key, home->key.stream) ? home->key.stream : CU_STREAM_LEGACY;
        bool entered = is_default_stream(waiter) && driver_enter_context(home->pool->context);
        FOR_EACH_LANE (lane, frontier.lanes) {
            uint32_t tag = home->schedule.pending.items[frontier.index[lane]].tag;
            lane_join(&home->pool->lanes[lane], tag, waiter);
        }
        if (entered) {
            driver_leave_context();
        }
        stats_add(STAT_JOINS, __builtin_popcount(frontier.lanes));
        schedule_retire(&home->schedule, frontier);
    }
    home_set_pending(home, home->schedule.pending.count != 0);
}

static bool is_on_current_device(const struct pool *pool) {
    CUdevice device = 0;
    return driver.cuCtxGetDevice(&device) != CUDA_SUCCESS || device == pool->device;
}

/* Whether CUDA orders new work on `stream` after the home's. With no stream, always. */
static bool is_ordered_with(const struct home *home, CUstream stream) {
    if (stream == NULL) {
        return true;
    }
    bool ordered = home_key_is(home->key, stream) ||
                   (stream == CU_STREAM_LEGACY && home->blocking) ||
                   (home->key.stream == CU_STREAM_LEGACY && is_blocking(stream));
    return ordered && (!is_default_stream(stream) || is_on_current_device(home->pool));
}

enum own_lanes {
    JOIN_OWN_LANES,
    JOIN_OWN_CONFLICTS,
};

static void join_home(struct home *home, CUstream stream, enum own_lanes which,
                      const struct footprint *footprint) {
    /* Two contexts of one device have the same names for their default streams. */
    bool spared = which == JOIN_OWN_CONFLICTS && home_key_is(home->key, stream) &&
                  (!is_default_stream(stream) || home->pool->context == driver_current_context());
    if (spared && footprint == NULL) {
        return;
    }
    pthread_mutex_lock(&home->lock);
    home_join(home, spared ? schedule_conflicts(&home->schedule, footprint) : home->schedule.tails);
    pthread_mutex_unlock(&home->lock);
}

/* A home with pending work holds a lease, so the lanes lead to all of them. */
static void join_homes(CUstream stream, enum own_lanes which, const struct footprint *footprint) {
    for (struct pool *pool = all_pools; pool != NULL && homes_pending != 0; pool = pool->next) {
        const struct home *previous = NULL;
        for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
            struct home *home = pool->lanes[lane].home;
            if (home != NULL && home != previous && home->pending &&
                is_ordered_with(home, stream)) {
                join_home(home, stream, which, footprint);
            }
            previous = home;
        }
    }
}

void homes_join(CUstream stream) {
    join_homes(stream, JOIN_OWN_LANES, NULL);
}

void homes_join_for(CUstream stream, const struct footprint *footprint) {
    join_homes(stream, JOIN_OWN_CONFLICTS, footprint);
}

void homes_join_all(void) {
    join_homes(NULL, JOIN_OWN_LANES, NULL);
}

void homes_forget_stream(CUstream stream) {
    homes_join(stream);
    for (struct pool *pool = all_pools; pool != NULL; pool = pool->next) {
        pthread_mutex_lock(&pool->lock);
        struct home *home = find_home(pool, home_key_of(stream));
        pthread_mutex_unlock(&pool->lock);
        if (home != NULL) {
            pthread_mutex_lock(&home->lock);
            home->examined = false;
            schedule_free(&home->schedule);
            home_set_pending(home, false);
            pthread_mutex_unlock(&home->lock);
        }
    }
}

void homes_forget_pool(struct pool *pool) {
    /* Nobody may use a context while it goes, so the table holds still. */
    for (struct home *home = pool->homes; home != NULL; home = home->hh.next) {
        pthread_mutex_lock(&home->lock);
        home->examined = false;
        home->fork = NULL;
        schedule_free(&home->schedule);
        home_set_pending(home, false);
        pthread_mutex_unlock(&home->lock);
    }
}
