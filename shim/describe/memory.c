#include "shim/describe/memory.h"
#include "shim/base/locks.h"
#include "shim/base/table.h"
#include <search.h>

/* Regions are recycled and never freed, so that a stale pointer to one can still be checked. */
struct region {
    _Atomic uint64_t version; /* odd while it is spare */
    _Atomic uint64_t begin, end;
    _Atomic enum memory_kind kind;
    _Atomic CUdevice device;
    _Atomic(CUcontext) context;
    CUmemGenericAllocationHandle handle; /* of a mapping */
    uint64_t serial;
    atomic_bool stream_ordered;
    atomic_bool readable;
    atomic_bool watched;
    struct region *prev, *next;
};

enum {
    HINT_BITS = 15
};

struct allocation {
    CUmemGenericAllocationHandle handle;
    CUdevice device;
    bool exported;
    bool is_released; /* its mapping keeps it alive, and the program may retain it again */
    struct region *mapping;
    UT_hash_handle hh;
};

_Atomic uint64_t memory_epoch;
_Atomic uint64_t memory_exports;
_Atomic uint64_t memory_serial;

static struct shared_lock lock = NEW_SHARED_LOCK(RANK_MEMORY);
static void *region_tree;
static struct region *region_list;
static struct region *spare_regions;
static struct allocation *allocations;
static struct extent hull = {UINT64_MAX, 0};

/* Where addresses of each hash were last found. With these a GEMM takes no lock and no search. */
static struct region *_Atomic hints[1 << HINT_BITS];

static int compare_unless_overlapping(const void *a, const void *b) {
    const struct region *left = a;
    const struct region *right = b;
    return (left->begin >= right->end) - (left->end <= right->begin);
}

static struct region *find_region(uint64_t begin, uint64_t end) {
    struct region key = {.begin = begin, .end = end};
    struct region **found = tfind(&key, &region_tree, compare_unless_overlapping);
    return found != NULL ? *found : NULL;
}

static void remove_if_gone(struct allocation *allocation) {
    if (allocation->is_released && allocation->mapping == NULL) {
        HASH_DEL(allocations, allocation);
        free(allocation);
    }
}

static void remove_region(struct region *region) {
    struct allocation *allocation = TABLE_FIND(allocations, region->handle);
    if (allocation != NULL && allocation->mapping == region) {
        allocation->mapping = NULL;
        remove_if_gone(allocation);
    }
    memory_epoch += region->watched;
    tdelete(region, &region_tree, compare_unless_overlapping);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the list holds this item */
    DL_DELETE(region_list, region);
    region->version++;
    LL_PREPEND(spare_regions, region);
}

static bool remove_range(struct extent *range) {
    bool watched = false;
    for (struct region *region; (region = find_region(range->begin, range->end)) != NULL;) {
        *range = extents_hull(*range, (struct extent){region->begin, region->end});
        watched |= region->watched;
        remove_region(region);
    }
    return watched;
}

static struct region *add_region(struct allocation_facts facts,
                                 CUmemGenericAllocationHandle handle) {
    if (spare_regions == NULL && (spare_regions = calloc(1, sizeof *spare_regions)) != NULL) {
        spare_regions->version = 1;
    }
    struct region *region = spare_regions;
    if (region == NULL || facts.extent.begin == facts.extent.end) {
        return NULL;
    }
    region->begin = facts.extent.begin;
    region->end = facts.extent.end;
    region->kind = facts.kind;
    region->device = facts.device;
    region->context = facts.context;
    region->handle = handle;
    region->serial = ++memory_serial;
    region->stream_ordered = facts.is_stream_ordered;
    region->readable = facts.context != NULL;
    region->watched = false;
    if (tsearch(region, &region_tree, compare_unless_overlapping) == NULL) {
        return NULL;
    }
    hull = extents_hull(hull, facts.extent);
    spare_regions = region->next;
    region->version++;
    DL_APPEND(region_list, region);
    return region;
}

void memory_add(struct allocation_facts facts) {
    HOLD_ALONE(&lock);
    remove_range(&(struct extent){facts.extent.begin, facts.extent.end});
    add_region(facts, 0);
}

void memory_create_allocation(CUmemGenericAllocationHandle handle, CUdevice device) {
    struct allocation *allocation = calloc(1, sizeof *allocation);
    if (allocation == NULL) {
        return;
    }
    allocation->handle = handle;
    allocation->device = device;
    HOLD_ALONE(&lock);
    /* A driver may use a released handle's number again while its mapping lives. */
    struct allocation *earlier = TABLE_FIND(allocations, handle);
    if (earlier != NULL) {
        *earlier = (struct allocation){handle, .is_released = true, .hh = earlier->hh};
        remove_if_gone(earlier);
    }
    if (!TABLE_ADD(allocations, handle, allocation)) {
        free(allocation);
    }
}

void memory_release_allocation(CUmemGenericAllocationHandle handle) {
    HOLD_ALONE(&lock);
    struct allocation *allocation = TABLE_FIND(allocations, handle);
    if (allocation != NULL) {
        allocation->is_released = true;
        remove_if_gone(allocation);
    }
}

void memory_map(uint64_t address, uint64_t size, CUmemGenericAllocationHandle handle) {
    struct allocation_facts facts = {.extent = {address, address + size}};
    HOLD_ALONE(&lock);
    remove_range(&(struct extent){address, address + size});
    struct allocation *allocation = TABLE_FIND(allocations, handle);
    if (allocation != NULL && allocation->mapping == NULL) {
        facts.kind = allocation->exported ? MEMORY_EXPORTED : MEMORY_PRIVATE;
        facts.device = allocation->device;
        allocation->mapping = add_region(facts, handle);
    }
}

/* The tree gives any region that meets a range, so the parts on both sides of it follow. */
static bool set_readable(struct extent range, CUdevice device, bool readable) {
    struct region *region = range.begin < range.end ? find_region(range.begin, range.end) : NULL;
    if (region == NULL) {
        return false;
    }
    bool lost = false;
    bool whole = range.begin <= region->begin && region->end <= range.end;
    if (region->context == NULL && region->device == device && (whole || !readable)) {
        lost = region->watched && region->readable && !readable;
        region->readable = readable;
    }
    lost |= set_readable((struct extent){range.begin, region->begin}, device, readable);
    return set_readable((struct extent){region->end, range.end}, device, readable) || lost;
}

void memory_set_readable(struct extent range, CUdevice device, bool readable) {
    HOLD_ALONE(&lock);
    memory_epoch += set_readable(range, device, readable);
}

static void export_region(struct region *region) {
    if (region != NULL && region->kind == MEMORY_PRIVATE) {
        region->kind = MEMORY_EXPORTED;
        memory_epoch += region->watched;
        memory_exports += region->watched;
    }
}

void memory_export_address(uint64_t address) {
    HOLD_ALONE(&lock);
    export_region(find_region(address, address + 1));
}

void memory_export_allocation(CUmemGenericAllocationHandle handle) {
    HOLD_ALONE(&lock);
    struct allocation *allocation = TABLE_FIND(allocations, handle);
    if (allocation != NULL) {
        allocation->exported = true;
        export_region(allocation->mapping);
    }
}

bool memory_remove(struct extent *range) {
    HOLD_ALONE(&lock);
    return range->begin < range->end && remove_range(range);
}

void memory_forget_context(CUcontext context) {
    HOLD_ALONE(&lock);
    for (struct region *region = region_list, *next; region != NULL; region = next) {
        next = region->next;
        if (region->context == context) {
            remove_region(region);
        }
    }
}

bool memory_describe(uint64_t address, struct allocation_facts *facts) {
    HOLD_SHARED(&lock);
    const struct region *region = address != UINT64_MAX ? find_region(address, address + 1) : NULL;
    if (region != NULL) {
        *facts = (struct allocation_facts){
            .extent = {region->begin, region->end},
            .serial = region->serial,
            .kind = region->kind,
            .device = region->device,
            .context = region->context,
            .is_stream_ordered = region->stream_ordered,
        };
    }
    return region != NULL;
}

bool memory_find_device(uint64_t address, CUdevice *device) {
    struct allocation_facts facts;
    bool known = memory_describe(address, &facts);
    if (known) {
        *device = facts.kind == MEMORY_MANAGED ? ANY_DEVICE : facts.device;
    }
    return known;
}

struct extent memory_hull(void) {
    HOLD_SHARED(&lock);
    return hull;
}

static inline bool suits(const struct region *region, enum memory_use use, CUdevice device) {
    enum memory_kind kind = region->kind;
    if (kind == MEMORY_MANAGED) {
        return use == USE_GEMM || use == USE_MIGRATION;
    }
    if (region->device != device) {
        return false;
    }
    return use == USE_GEMM || (use == USE_TRANSFER && kind == MEMORY_PRIVATE) ||
           (use == USE_PREFETCH && region->readable) ||
           (use == USE_GUESS && region->context != NULL && !region->stream_ordered);
}

static struct region *_Atomic *hint_for(uint64_t address) {
    return &hints[hash_place(address, HINT_BITS)];
}

/* False says nothing. */
static inline bool is_hinted(struct memory_claim claim, CUdevice device) {
    const struct region *region = *hint_for(claim.begin);
    uint64_t version = region != NULL ? region->version : 1;
    return version % 2 == 0 && region->begin <= claim.begin && claim.end <= region->end &&
           suits(region, claim.use, device) && region->version == version;
}

/* One buffer may lie across several mappings. */
static bool covers(struct memory_claim claim, CUdevice device, CUcontext watcher) {
    for (uint64_t address = claim.begin; address < claim.end;) {
        struct region *region = *hint_for(address);
        if (region == NULL || region->version % 2 != 0 || address < region->begin ||
            address >= region->end) {
            region = find_region(address, address + 1);
        }
        if (region == NULL || !suits(region, claim.use, device) ||
            (claim.use == USE_GUESS && watcher != NULL && watcher != region->context)) {
            return false;
        }
        *hint_for(address) = region;
        if (watcher != NULL) {
            region->watched = true;
        }
        address = region->end;
    }
    return true;
}

__attribute__((noinline)) bool memory_watch(const struct memory_claim *claims, uint32_t count,
                                            CUdevice device, CUcontext watcher) {
    bool covered = true;
    HOLD_SHARED(&lock);
    for (uint32_t i = 0; covered && i < count; i++) {
        covered = covers(claims[i], device, watcher);
    }
    return covered;
}

__attribute__((noinline)) bool memory_allows(struct memory_claim claim, CUdevice device) {
    return is_hinted(claim, device) || memory_watch(&claim, 1, device, NULL);
}

__attribute__((noinline)) static bool allows_each_span(const struct footprint *footprint,
                                                       enum memory_use use, CUdevice device) {
    for (const struct span *span = footprint->span; span < footprint->span + footprint->count;
         span++) {
        if (!memory_allows((struct memory_claim){span->begin, span->end, use}, device)) {
            return false;
        }
    }
    return true;
}

bool memory_allows_footprint(const struct footprint *footprint, enum memory_use use,
                             CUdevice device) {
    const struct span *span = footprint->span;
    const struct span *end = span + footprint->count;
    while (use == USE_GEMM && span < end &&
           is_hinted((struct memory_claim){span->begin, span->end, USE_GEMM}, device)) {
        span++;
    }
    return span == end || allows_each_span(footprint, use, device);
}

bool memory_allows_workspace(uint64_t address, uint64_t size, CUdevice device) {
    return is_hinted((struct memory_claim){address, address + size, USE_GEMM}, device) ||
           memory_allows((struct memory_claim){address, address + size, USE_GEMM}, device);
}
