#include "shim/hints/spare_handles.h"

struct spare {
    const struct pool *pool;
    const struct library *library;
    cublasHandle_t handle;
    uint64_t cost;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ARRAY(struct spare) spares;

/* Of any library, if that is NULL. */
static bool is_of(const struct spare *spare, const struct pool *pool,
                  const struct library *library) {
    return spare->pool == pool && (library == NULL || spare->library == library);
}

static bool remove_one(const struct pool *pool, const struct library *library,
                       struct spare *removed) {
    pthread_mutex_lock(&lock);
    uint32_t i = 0;
    while (i < spares.count && !is_of(&spares.items[i], pool, library)) {
        i++;
    }
    bool found = i < spares.count;
    if (found) {
        *removed = spares.items[i];
        spares.items[i] = spares.items[--spares.count];
    }
    pthread_mutex_unlock(&lock);
    return found;
}

static uint32_t count_of(const struct pool *pool, const struct library *library) {
    uint32_t count = 0;
    pthread_mutex_lock(&lock);
    for (uint32_t i = 0; i < spares.count; i++) {
        count += is_of(&spares.items[i], pool, library);
    }
    pthread_mutex_unlock(&lock);
    return count;
}

static bool make_one(struct pool *pool, const struct library *library) {
    struct spare spare = {.pool = pool, .library = library};
    if (!stand_ins_book_handle(pool, library, &spare.cost)) {
        return false;
    }
    bool made = library->blas.cublasCreate_v2(&spare.handle) == CUBLAS_STATUS_SUCCESS;
    pthread_mutex_lock(&lock);
    bool kept = made && ARRAY_PUSH(&spares, spare);
    pthread_mutex_unlock(&lock);
    if (made && !kept) {
        library->blas.cublasDestroy_v2(spare.handle);
    }
    pool_refund(pool, kept ? 0 : spare.cost);
    return kept;
}

bool spare_handles_make(struct pool *pool, const struct library *library, uint32_t count) {
    while (count_of(pool, library) < count) {
        if (!make_one(pool, library)) {
            return false;
        }
    }
    return true;
}

bool spare_handles_take(struct pool *pool, const struct library *library, cublasHandle_t *handle,
                        uint64_t *cost) {
    struct spare spare;
    if (remove_one(pool, library, &spare)) {
        *handle = spare.handle;
        *cost = spare.cost;
        return true;
    }
    /* One at a time, or two forks would take each other for a safe point. */
    pthread_mutex_lock(&lock);
    bool taken = stand_ins_give_up_handle(pool, library, handle, cost);
    pthread_mutex_unlock(&lock);
    return taken;
}

bool spare_handles_destroy(struct pool *pool) {
    bool any = false;
    for (struct spare spare; remove_one(pool, NULL, &spare); any = true) {
        spare.library->blas.cublasDestroy_v2(spare.handle);
        pool_refund(pool, spare.cost);
    }
    return any;
}

void spare_handles_forget(const struct pool *pool) {
    for (struct spare spare; remove_one(pool, NULL, &spare);) {
    }
}
