/* Private memory for moved values. A window stands in for one range of one bank, for as long as its
 * block is held. Two graphs that write the same byte of the program's cannot do so at once, so
 * their twins may share that byte's stand-in, and no other. */
#include "shim/context/stock_items.h"

#define WINDOWS_CLAIM UINT64_MAX

static bool has_windows(const struct item *item) {
    return item->claimants != 0 && item->claim == WINDOWS_CLAIM;
}

static uint64_t bytes_of(struct extent extent) {
    return extent.end - extent.begin;
}

static uint64_t first_free(const struct item *block) {
    const struct window *last = has_windows(block) && block->windows.count != 0
                                    ? &block->windows.items[block->windows.count - 1]
                                    : NULL;
    return last != NULL ? last->address + bytes_of(last->stands_for)
                        : roundup(block->address, WINDOW_ALIGNMENT);
}

/* Leaves the address of each that is found. */
static bool share_windows(struct context *context, struct holding **holding,
                          const extent_set *wanted, CUdeviceptr *addresses) {
    FOR_EACH_ITEM (block, context) {
        for (uint32_t i = 0; has_windows(block) && i < block->windows.count; i++) {
            struct window window = block->windows.items[i];
            const struct extent *own = extents_find(wanted, window.stands_for);
            for (; own != NULL && own < wanted->items + wanted->count &&
                   own->end <= window.stands_for.end;
                 own++) {
                CUdeviceptr *address = &addresses[own - wanted->items];
                if (own->begin < window.stands_for.begin || *address != 0) {
                    continue;
                }
                if (stock_hold(holding, block, true, WINDOWS_CLAIM) == NULL) {
                    return false;
                }
                *address = window.address + (own->begin - window.stands_for.begin);
            }
        }
    }
    return true;
}

static struct item *find_room(struct context *context, uint64_t bytes) {
    FOR_EACH_ITEM (block, context) {
        if (has_windows(block) && first_free(block) + bytes <= block->address + block->bytes) {
            return block;
        }
    }
    struct item *block = stock_find_block(context, bytes + WINDOW_ALIGNMENT);
    if (block != NULL) {
        block->windows.count = 0;
    }
    return block;
}

bool stock_provide_windows(struct context *context, struct holding **holding,
                           const extent_set *wanted, CUdeviceptr *addresses) {
    HOLD(&context->stock.lock);
    memset(addresses, 0, wanted->count * sizeof *addresses);
    if (!share_windows(context, holding, wanted, addresses)) {
        return false;
    }
    uint64_t missing = 0;
    for (uint32_t i = 0; i < wanted->count; i++) {
        missing += addresses[i] == 0 ? bytes_of(wanted->items[i]) : 0;
    }
    if (missing == 0) {
        return true;
    }
    struct item *block = stock_hold(holding, find_room(context, missing), true, WINDOWS_CLAIM);
    for (uint32_t i = 0; block != NULL && i < wanted->count; i++) {
        if (addresses[i] == 0) {
            addresses[i] = first_free(block);
            if (!ARRAY_PUSH(&block->windows, ((struct window){wanted->items[i], addresses[i]}))) {
                return false;
            }
        }
    }
    return block != NULL;
}
