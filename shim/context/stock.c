#include "shim/base/process.h"
#include "shim/context/stock_items.h"
#include "shim/describe/memory.h"
#include "shim/observe/record.h"

enum {
    GRANULE = 1 << 20,
    RESERVE_FRACTION = 32, /* of the device's memory stays free */
    TWINS_FRACTION = 32,   /* of the budget is for executable graphs alone */
};

struct held {
    struct item *item;
    bool is_claimed;
};

struct holding {
    ARRAY(struct held) held;
    struct fence *fence;
    struct holding *prev, *next;
};

struct fence *fence_new(void) {
    RELAX_CAPTURE_MODE();
    struct fence *fence = calloc(1, sizeof *fence);
    if (fence == NULL || !driver_provide_event(&fence->event)) {
        free(fence);
        return NULL;
    }
    fence->users = 1;
    return fence;
}

void fence_release(const struct context *context, struct fence *fence) {
    if (fence != NULL && --fence->users == 0) {
        context_destroy_event(context, fence->event);
        free(fence);
    }
}

uint64_t device_room(void) {
    RELAX_CAPTURE_MODE();
    size_t free_bytes = 0;
    size_t total = 0;
    bool known = driver.cuMemGetInfo_v2(&free_bytes, &total) == CUDA_SUCCESS;
    return known ? free_bytes - MIN(free_bytes, total / RESERVE_FRACTION) : 0;
}

/* cuBLAS may take a handle's memory in ways that the shim cannot see. */
static uint64_t cost_of(const struct item *item) {
    return MAX(item->bytes, GRANULE);
}

static uint64_t items_budget(void) {
    return process.policy.workspace_budget - process.policy.workspace_budget / TWINS_FRACTION;
}

static void book(struct context *context, uint64_t bytes) {
    context->stock.spent += bytes;
    record_held_bytes((int64_t)bytes);
}

static void unbook(struct context *context, uint64_t bytes) {
    context->stock.spent -= bytes;
    record_held_bytes(-(int64_t)bytes);
}

static bool spend(struct context *context, uint64_t bytes, uint64_t budget) {
    struct stock *stock = &context->stock;
    if (bytes > budget || stock->spent > budget - bytes) {
        return false;
    }
    if (device_room() < bytes) {
        log_message(LOG_INFO, "device %d is nearly full, so the shim takes no more",
                    context->device);
        stock->is_short = true;
        return false;
    }
    book(context, bytes);
    return true;
}

bool stock_book(struct context *context, uint64_t bytes) {
    HOLD(&context->stock.lock);
    return spend(context, bytes, process.policy.workspace_budget);
}

void stock_refund(struct context *context, uint64_t bytes) {
    HOLD(&context->stock.lock);
    unbook(context, bytes);
}

static void drop_holder(struct item *item) {
    if (--item->holders == 0 && item->is_gone) {
        free(item);
    }
}

static void let_go(struct context *context, struct holding *holding) {
    FOR_EACH_IN (held, &holding->held) {
        held->item->claimants -= held->is_claimed;
        drop_holder(held->item);
    }
    fence_release(context, holding->fence);
    ARRAY_FREE(&holding->held);
    free(holding);
}

/* Unless it is thorough it stops at the first that is in use, so that its cost does not grow. */
static void collect(struct context *context, bool is_thorough) {
    if (context->stock.returning == NULL) {
        return;
    }
    RELAX_CAPTURE_MODE();
    for (struct holding *holding = context->stock.returning, *next; holding != NULL;
         holding = next) {
        next = holding->next;
        if (driver.cuEventQuery(holding->fence->event) == CUDA_SUCCESS) {
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the list holds this item */
            DL_DELETE(context->stock.returning, holding);
            let_go(context, holding);
        } else if (!is_thorough) {
            return;
        }
    }
}

bool stock_collect(struct context *context) {
    HOLD(&context->stock.lock);
    collect(context, true);
    return context->stock.returning == NULL;
}

void stock_put_back(struct context *context, struct holding **holding, struct fence *fence) {
    HOLD(&context->stock.lock);
    if (*holding != NULL && (fence == NULL || context->is_going)) {
        let_go(context, *holding);
    } else if (*holding != NULL) {
        fence->users++;
        (*holding)->fence = fence;
        collect(context, false);
        DL_APPEND(context->stock.returning, *holding);
    }
    *holding = NULL;
}

bool stock_put_back_after(struct context *context, struct holding **holding, CUstream stream) {
    struct fence *fence = NULL;
    bool marked =
        *holding == NULL || context->is_going ||
        ((fence = fence_new()) != NULL && INSIST(driver.cuEventRecord(fence->event, stream)));
    if (marked) {
        stock_put_back(context, holding, fence);
    }
    fence_release(context, fence);
    return marked;
}

struct item *stock_hold(struct holding **holding, struct item *item, bool claims, uint64_t claim) {
    if (item == NULL || (*holding == NULL && (*holding = calloc(1, sizeof **holding)) == NULL)) {
        return NULL;
    }
    FOR_EACH_IN (held, &(*holding)->held) {
        if (held->item == item && held->is_claimed == claims) {
            return item;
        }
    }
    if (!ARRAY_PUSH(&(*holding)->held, ((struct held){item, claims}))) {
        return NULL;
    }
    item->holders++;
    item->claimants += claims;
    item->claim = claims ? claim : item->claim;
    return item;
}

static bool is_handle_of(const struct item *item, const struct library *library) {
    return item->library == library && !item->is_lent && !item->is_gone;
}

static bool has_scratch_for(const struct item *item, const struct need *need) {
    return !item->is_reserved && (need->scratch.kind == SCRATCH_DEFAULT_POOL
                                      ? is_handle_of(item, need->library)
                                      : item->library == NULL && item->bytes >= need->scratch.size);
}

static struct item *find_claimed(const struct context *context, const struct need *need) {
    FOR_EACH_ITEM (item, context) {
        if (item->claimants != 0 && item->claim == need->claim && has_scratch_for(item, need)) {
            return item;
        }
    }
    return NULL;
}

static void add_workspace(struct context *context, struct item *item) {
    LL_PREPEND(context->stock.items, item);
    memory_add((struct allocation_facts){{item->address, item->address + item->bytes},
                                         .device = context->device,
                                         .context = context->cuda});
}

static struct item *allocate(struct context *context, uint64_t size) {
    uint64_t bytes = roundup(size, GRANULE);
    if (!spend(context, bytes, items_budget())) {
        return NULL;
    }
    RELAX_CAPTURE_MODE();
    struct item *item = calloc(1, sizeof *item);
    if (item == NULL || driver.cuMemAlloc_v2(&item->address, bytes) != CUDA_SUCCESS) {
        unbook(context, bytes);
        context->stock.is_short = true;
        free(item);
        return NULL;
    }
    item->bytes = bytes;
    add_workspace(context, item);
    return item;
}

struct item *stock_find_block(struct context *context, uint64_t size) {
    collect(context, false);
    FOR_EACH_ITEM (item, context) {
        if (item->library == NULL && item->holders == 0 && !item->is_reserved &&
            item->bytes == roundup(size, GRANULE)) {
            return item;
        }
    }
    return context->stock.is_short ? NULL : allocate(context, size);
}

uint64_t stock_room(struct context *context) {
    uint64_t spent = context->stock.spent;
    uint64_t room = context->stock.is_short ? 0 : items_budget() - MIN(spent, items_budget());
    return MIN(room, device_room()) / GRANULE * GRANULE;
}

bool stock_adopt(struct context *context, struct extent block) {
    struct item *item = malloc(sizeof *item);
    if (item != NULL) {
        *item = (struct item){.address = block.begin, block.end - block.begin, .is_reserved = true};
        HOLD(&context->stock.lock);
        book(context, cost_of(item));
        LL_PREPEND(context->stock.items, item);
    }
    return item != NULL;
}

static struct item *find_scratch(struct context *context, const struct need *need) {
    struct item *best = find_claimed(context, need);
    if (best != NULL || context->stock.is_short) {
        return best;
    }
    collect(context, false);
    FOR_EACH_ITEM (item, context) {
        bool fits = item->claimants == 0 && has_scratch_for(item, need);
        best = fits && (best == NULL || item->bytes < best->bytes) ? item : best;
    }
    return best == NULL && need->scratch.kind == SCRATCH_WORKSPACE
               ? allocate(context, need->scratch.size)
               : best;
}

/* Any will do for a GEMM that brings its own workspace, as cuBLAS allows. */
static struct item *find_shared_handle(const struct context *context, const struct holding *holding,
                                       const struct library *library) {
    for (uint32_t i = 0; holding != NULL && i < holding->held.count; i++) {
        if (is_handle_of(holding->held.items[i].item, library)) {
            return holding->held.items[i].item;
        }
    }
    struct item *best = NULL;
    FOR_EACH_ITEM (item, context) {
        best = is_handle_of(item, library) && (best == NULL || item->holders < best->holders)
                   ? item
                   : best;
    }
    return best;
}

bool stock_provide(struct context *context, struct holding **holding, const struct need *need,
                   struct stand_in *stand_in) {
    HOLD(&context->stock.lock);
    *stand_in = (struct stand_in){0};
    if (need->scratch.kind == SCRATCH_DEFAULT_POOL) {
        stand_in->handle = stock_hold(holding, find_scratch(context, need), true, need->claim);
    } else if (need->library != NULL) {
        stand_in->handle =
            stock_hold(holding, find_shared_handle(context, *holding, need->library), false, 0);
    }
    if (need->library != NULL && stand_in->handle == NULL) {
        return false;
    }
    return need->scratch.kind != SCRATCH_WORKSPACE ||
           (stand_in->workspace =
                stock_hold(holding, find_scratch(context, need), true, need->claim)) != NULL;
}

bool stock_has_provided(struct context *context, const struct need *need) {
    HOLD(&context->stock.lock);
    return find_claimed(context, need) != NULL;
}

static struct item *take_for_loan(struct context *context, struct holding **holding,
                                  const struct library *library) {
    HOLD(&context->stock.lock);
    struct item *best = NULL;
    uint32_t count = 0;
    FOR_EACH_ITEM (item, context) {
        count += is_handle_of(item, library);
        best = is_handle_of(item, library) && item->claimants == 0 &&
                       (best == NULL || !best->is_reserved)
                   ? item
                   : best;
    }
    /* One is enough for all the eager GEMMs that bring workspaces. */
    bool is_needed = count == 1 && process_moves_eager_gemms() && process.policy.lanes > 1;
    if (best == NULL || (is_needed && !best->is_reserved) ||
        stock_hold(holding, best, true, 0) == NULL) {
        return NULL;
    }
    best->is_lent = true;
    return best;
}

struct item *stock_lend_handle(struct context *context, struct holding **holding,
                               const struct library *library) {
    struct item *item = take_for_loan(context, holding, library);
    if (item != NULL) {
        HOLD(&item->lock); /* a GEMM may still be inside */
        item->serial = handles_add(item->handle, library, context->cuda, HANDLE_LENT);
    }
    return item;
}

uint32_t stock_count_handles(struct context *context, const struct library *library) {
    HOLD(&context->stock.lock);
    uint32_t count = 0;
    FOR_EACH_ITEM (item, context) {
        count += is_handle_of(item, library);
    }
    return count;
}

uint32_t stock_reserve_handles(struct context *context, const struct library *library,
                               uint32_t count) {
    HOLD(&context->stock.lock);
    uint32_t reserved = 0;
    FOR_EACH_ITEM (item, context) {
        if (reserved < count && is_handle_of(item, library) && item->claimants == 0) {
            item->is_reserved = true;
            reserved++;
        }
    }
    return reserved;
}

uint64_t stock_reclaimable(struct context *context) {
    HOLD(&context->stock.lock);
    uint64_t bytes = 0;
    FOR_EACH_ITEM (item, context) {
        bytes += item->is_kept ? 0 : item->bytes;
    }
    return bytes;
}

bool stock_has_spare(struct context *context) {
    HOLD(&context->stock.lock);
    const struct item *item = NULL;
    LL_SEARCH_SCALAR(context->stock.items, item, holders, 0);
    return item != NULL;
}

/* Books what the library's other handles took. */
static uint64_t book_handle(struct context *context, const struct library *library,
                            uint64_t most_bytes) {
    HOLD(&context->stock.lock);
    uint64_t cost = GRANULE;
    uint64_t taken = 0;
    FOR_EACH_ITEM (item, context) {
        cost = item->library == library ? MAX(cost, item->bytes) : cost;
        taken += is_handle_of(item, library) ? cost_of(item) : 0;
    }
    bool has_room = !context->stock.is_short && taken + cost <= most_bytes;
    return has_room && spend(context, cost, items_budget()) ? cost : 0;
}

bool stock_make_handle(struct context *context, const struct library *library,
                       uint64_t most_bytes) {
    uint64_t booked = book_handle(context, library, most_bytes);
    struct item *item = booked != 0 ? calloc(1, sizeof *item) : NULL;
    uint64_t before = this_thread.allocated_bytes;
    if (item == NULL || library->blas.cublasCreate_v2(&item->handle) != CUBLAS_STATUS_SUCCESS) {
        stock_refund(context, booked);
        free(item);
        return false;
    }
    item->library = library;
    item->bytes = this_thread.allocated_bytes - before;
    item->lock = (struct lock)NEW_LOCK(RANK_HANDLE);
    bool kept = blas_read_settings(&library->blas, item->handle, item->settings);
    lock_take(&context->stock.lock);
    unbook(context, booked);
    kept = kept && context->stock.spent + cost_of(item) <= items_budget();
    if (kept) {
        book(context, cost_of(item));
        LL_PREPEND(context->stock.items, item);
    }
    lock_leave(&context->stock.lock);
    if (!kept) {
        library->blas.cublasDestroy_v2(item->handle);
        free(item);
    }
    return kept;
}

static struct item *unlist(struct context *context, struct item *item) {
    LL_DELETE(context->stock.items, item);
    unbook(context, cost_of(item));
    return item;
}

static struct item *remove_handle(struct context *context, const struct library *library) {
    HOLD(&context->stock.lock);
    FOR_EACH_ITEM (item, context) {
        if (item->library != NULL && (library == NULL || item->library == library) &&
            (item->holders == 0 || (library != NULL && !item->is_lent))) {
            item->holders++;
            item->is_gone = true;
            return unlist(context, item);
        }
    }
    return NULL;
}

bool stock_destroy_handles(struct context *context, const struct library *library) {
    bool any = false;
    for (struct item *item; (item = remove_handle(context, library)) != NULL; any = true) {
        lock_leave(lock_take(&item->lock)); /* a GEMM may still be inside */
        /* The program may have destroyed one that it was lent. */
        if (item->serial == 0 || handles_serial_of(item->handle) == item->serial) {
            handles_remove(item->handle);
            item->library->blas.cublasDestroy_v2(item->handle);
        }
        HOLD(&context->stock.lock);
        drop_holder(item);
    }
    return any;
}

static struct item *remove_workspace(struct context *context, bool free_waits) {
    HOLD(&context->stock.lock);
    FOR_EACH_ITEM (item, context) {
        if (item->library == NULL && item->holders == 0 && (free_waits || !item->is_reserved)) {
            return unlist(context, item);
        }
    }
    return NULL;
}

bool stock_free_spare_workspaces(struct context *context, CUstream stream) {
    bool any = false;
    for (struct item *item; (item = remove_workspace(context, stream == NULL)) != NULL;
         any = true) {
        RELAX_CAPTURE_MODE();
        memory_remove(&(struct extent){item->address, item->address + item->bytes});
        if (!INSIST(stream == NULL ? driver.cuMemFree_v2(item->address)
                                   : driver.cuMemFreeAsync(item->address, stream))) {
            HOLD(&context->stock.lock);
            book(context, cost_of(item));
            add_workspace(context, item);
            break;
        }
        (void)(stream == NULL || INSIST(driver.cuStreamSynchronize(stream)));
        ARRAY_FREE(&item->windows);
        free(item);
    }
    return any;
}

void stock_forget(struct context *context) {
    struct stock *stock = &context->stock;
    HOLD(&stock->lock);
    for (struct holding *next; stock->returning != NULL; stock->returning = next) {
        next = stock->returning->next;
        let_go(context, stock->returning);
    }
    for (struct item *next; stock->items != NULL; stock->items = next) {
        next = stock->items->next;
        ARRAY_FREE(&stock->items->windows);
        free(stock->items);
    }
    unbook(context, stock->spent);
    stock->is_short = false;
}
