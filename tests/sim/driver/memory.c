#include "driver/memory.h"

#include "driver/device.h"
#include "driver/region.h"

#include <sys/mman.h>
#include <unistd.h>

/* PyTorch's expandable segments each reserve more than a whole card. */
static uint64_t arena_bytes;

/* TSan leaves a process too few addresses for the default. */
__attribute__((constructor)) static void size_arena(void) {
    arena_bytes = setting("SIDESTREAM_SIM_ADDRESSES_GIB", 1024) * GIB;
}

#define UNBACKED (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

struct span {
    uint64_t address, bytes;
};

struct late_release {
    struct physical *physical;
    struct stamp after;
};

static VECTOR(struct late_release) late_releases;
static uint64_t arena, next_address;
static VECTOR(struct span) reservations;  /* by address */
static VECTOR(struct mapping *) mappings; /* by address */
static uint64_t last_id;

bool memory_is_device_address(uint64_t address) {
    return arena && address - arena < arena_bytes;
}

void *host_view(uint64_t address) {
    return (void *)(memory_is_device_address(address) ? address + arena_bytes : address);
}

bool memory_is_pageable(uint64_t address) {
    return !memory_is_device_address(address) && !mapping_at(address);
}

bool memory_holds(const struct region *region) {
    uint64_t end = region_end(region);
    const struct mapping *first = mapping_at(region->address), *last = mapping_at(end - 1);
    return end > region->address && first && last &&
           (first == last || (first->kind == MEMORY_VIRTUAL && last->kind == MEMORY_VIRTUAL));
}

/* The index of the first reservation that ends after the address. */
static size_t reservation_from(uint64_t address) {
    size_t low = 0, high = reservations.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (reservations.items[middle].address + reservations.items[middle].bytes <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static uint64_t reserve_from(uint64_t address, uint64_t bytes, uint64_t alignment) {
    address = round_up(address, alignment);
    size_t index = reservation_from(address - PAGE_BYTES);
    /* A page stays free on both sides, so that an overrun lands on nothing. */
    for (; index < reservations.count &&
           reservations.items[index].address < address + bytes + PAGE_BYTES;
         index++) {
        struct span taken = reservations.items[index];
        address = max_u64(address, round_up(taken.address + taken.bytes + PAGE_BYTES, alignment));
    }
    if (address + bytes > arena + arena_bytes) {
        return 0;
    }
    struct span span = {address, bytes};
    VECTOR_INSERT(reservations, index, span);
    next_address = address + bytes + PAGE_BYTES;
    return address;
}

uint64_t addresses_reserve(uint64_t bytes, uint64_t alignment) {
    if (!arena) {
        void *space = mmap(NULL, 2 * arena_bytes, PROT_NONE, UNBACKED, -1, 0);
        if (space == MAP_FAILED) {
            fault("host-memory", "the simulator cannot reserve its address space");
        }
        arena = next_address = (uint64_t)space;
    }
    if (bytes > arena_bytes || alignment > arena_bytes) {
        return 0;
    }
    uint64_t address = reserve_from(next_address, bytes, alignment);
    return address ? address : reserve_from(arena, bytes, alignment);
}

bool addresses_are_reserved(uint64_t address, uint64_t bytes) {
    size_t index = reservation_from(address);
    REQUIRE(index < reservations.count, false);
    struct span span = reservations.items[index];
    return address >= span.address && bytes <= span.bytes &&
           address - span.address <= span.bytes - bytes;
}

bool addresses_release(uint64_t address, uint64_t bytes) {
    size_t index = reservation_from(address);
    REQUIRE(index < reservations.count && reservations.items[index].address == address &&
                reservations.items[index].bytes == bytes,
            false);
    VECTOR_ERASE(reservations, index);
    return true;
}

CUresult physical_create(uint64_t bytes, CUdevice charged_to, struct physical **physical) {
    if (charged_to != NO_DEVICE) {
        TRY(device_take_memory(charged_to, bytes));
    }
    *physical = allocate(sizeof **physical);
    **physical = (struct physical){
        .references = 1, .id = ++last_id, .bytes = bytes, .charged_to = charged_to, .file = -1};
    return CUDA_SUCCESS;
}

void physical_release(struct physical *physical) {
    if (--physical->references) {
        return;
    }
    if (physical->charged_to != NO_DEVICE) {
        device_return_memory(physical->charged_to, physical->bytes);
    }
    if (physical->file >= 0) {
        close(physical->file);
    }
    if (physical->handle) {
        object_destroy(physical->handle);
    }
    history_free(&physical->history);
    free(physical);
}

void physical_create_file(struct physical *physical) {
    physical->file = memfd_create("simulated device memory", MFD_CLOEXEC);
    if (physical->file < 0 ||
        ftruncate(physical->file, (off_t)round_up(physical->bytes, PAGE_BYTES)) != 0) {
        fault("host-memory", "the simulator cannot make a file for device memory");
    }
}

void physical_show(const struct physical *physical, void *view, uint64_t bytes) {
    if (mmap(view, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, physical->file, 0) ==
        MAP_FAILED) {
        fault("host-memory", "the simulator cannot map a file of device memory");
    }
}

void physical_release_once_observed(struct physical *physical, const struct op *op) {
    VECTOR_PUSH(late_releases, ((struct late_release){physical, op->stamp}));
}

void physical_release_observed(void) {
    size_t kept = 0;
    for (size_t i = 0; i < late_releases.count; i++) {
        struct late_release release = late_releases.items[i];
        if (host_has_observed(release.after)) {
            physical_release(release.physical);
        } else {
            late_releases.items[kept++] = release;
        }
    }
    late_releases.count = kept;
}

static size_t index_from(uint64_t address) {
    size_t low = 0, high = mappings.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (mappings.items[middle]->address + mappings.items[middle]->bytes <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

struct mapping *mapping_from(uint64_t address) {
    size_t index = index_from(address);
    return index < mappings.count ? mappings.items[index] : NULL;
}

struct mapping *mapping_at(uint64_t address) {
    struct mapping *mapping = mapping_from(address);
    return mapping && mapping->address <= address ? mapping : NULL;
}

bool mapping_is_host_memory(const struct mapping *mapping) {
    const struct physical_handle *handle = mapping->physical->handle;
    return mapping->kind == MEMORY_PINNED || mapping->kind == MEMORY_REGISTERED ||
           (handle && handle->properties.location.type != CU_MEM_LOCATION_TYPE_DEVICE);
}

void mapping_add(struct mapping description) {
    struct mapping *mapping = allocate(sizeof *mapping);
    *mapping = description;
    mapping->id = ++last_id;
    size_t index = index_from(mapping->address);
    VECTOR_INSERT(mappings, index, mapping);
}

void mapping_destroy(struct mapping *mapping) {
    uint64_t pages = round_up(mapping->bytes, PAGE_BYTES);
    if (memory_is_device_address(mapping->address)) {
        (void)mmap(host_view(mapping->address), pages, PROT_NONE, UNBACKED | MAP_FIXED, -1, 0);
        if (mapping_is_host_memory(mapping)) {
            (void)mmap((void *)mapping->address, pages, PROT_NONE, UNBACKED | MAP_FIXED, -1, 0);
        }
        if (mapping->kind != MEMORY_VIRTUAL) {
            (void)addresses_release(mapping->address, pages);
        }
    } else if (mapping->kind != MEMORY_REGISTERED) {
        munmap((void *)mapping->address, pages);
    }
    size_t index = index_from(mapping->address);
    VECTOR_ERASE(mappings, index);
    physical_release(mapping->physical);
    free(mapping);
}

static uint64_t map_pages(uint64_t pages, bool on_host) {
    if (on_host) {
        void *memory = mmap(NULL, pages, PROT_READ | PROT_WRITE, UNBACKED, -1, 0);
        return memory == MAP_FAILED ? 0 : (uint64_t)memory;
    }
    uint64_t address = addresses_reserve(pages, PAGE_BYTES);
    if (address && mmap(host_view(address), pages, PROT_READ | PROT_WRITE, UNBACKED | MAP_FIXED, -1,
                        0) == MAP_FAILED) {
        fault("host-memory", "the simulator cannot back a device allocation");
    }
    return address;
}

CUresult memory_allocate(enum memory_kind kind, uint64_t bytes, CUcontext context, CUdevice device,
                         CUdeviceptr *address) {
    REQUIRE(address && bytes, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(bytes <= arena_bytes, CUDA_ERROR_OUT_OF_MEMORY);
    bool on_host = kind == MEMORY_MANAGED || kind == MEMORY_PINNED;
    struct physical *physical;
    TRY(physical_create(bytes, on_host || kind == MEMORY_OPENED ? NO_DEVICE : device, &physical));
    *address = map_pages(round_up(bytes, PAGE_BYTES), on_host);
    if (!*address) {
        physical_release(physical);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    mapping_add((struct mapping){.address = *address,
                                 .bytes = bytes,
                                 .kind = kind,
                                 .physical = physical,
                                 .context = context,
                                 .device = device,
                                 .live = kind != MEMORY_GRAPH,
                                 .readable = true,
                                 .writable = true});
    return CUDA_SUCCESS;
}

void memory_free_all(CUcontext context) {
    for (size_t i = mappings.count; i-- > 0;) {
        if (mappings.items[i]->context == context) {
            judge_unmap(mappings.items[i]);
            mapping_destroy(mappings.items[i]);
        }
    }
}
