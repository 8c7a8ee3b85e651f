/* The address space: which physical memory each address shows. Guarded by the driver lock.
 *
 * As on a GPU, the host cannot follow a device pointer. The bytes live at a fixed distance. */
#ifndef SIM_MEMORY_H
#define SIM_MEMORY_H

#include "driver/judge.h"

enum {
    PAGE_BYTES = 4096,
    NO_DEVICE = -1
};

enum memory_kind {
    MEMORY_DEVICE,
    MEMORY_POOL,
    MEMORY_GRAPH, /* of an allocation node; keeps its address from launch to launch */
    MEMORY_VIRTUAL,
    MEMORY_MANAGED,
    MEMORY_PINNED,
    MEMORY_REGISTERED,
    MEMORY_OPENED, /* another process's, by an IPC handle */
};

/* It keeps its value while any mapping lives, so that it can be retained again. */
struct physical_handle {
    struct object object;
    struct physical *physical;
    unsigned retained;
    CUmemAllocationProp properties;
};

struct physical {
    unsigned references;
    uint64_t id, bytes;
    CUdevice charged_to; /* or NO_DEVICE */
    int file;            /* of cuMemCreate's memory, and of what processes share; else -1 */
    struct physical_handle *handle; /* of cuMemCreate's memory; owned */
    struct history history;
};

/* Shows the first `bytes` of its physical memory. */
struct mapping {
    uint64_t id, address, bytes;
    enum memory_kind kind;
    struct physical *physical;
    CUcontext context; /* NULL if it outlives contexts */
    CUmemoryPool pool;
    uint64_t pool_id; /* tells whether `pool` is still the same pool */
    CUdevice device;
    bool live; /* false once a stream-ordered free is submitted */
    bool readable, writable;
    unsigned openings;       /* of another process's memory, that are not closed */
    unsigned nodes;          /* how many graph nodes allocate or free it */
    unsigned int host_flags; /* as given to cuMemHostAlloc */
};

void *host_view(uint64_t address);
bool memory_is_device_address(uint64_t address);
bool memory_is_pageable(uint64_t address);
/* Whether the first and last bytes are in one allocation, or both in virtual mappings. */
bool memory_holds(const struct region *region);

/* Device addresses are reused as late as possible, so that a stale one is noticed. 0 if full. */
uint64_t addresses_reserve(uint64_t bytes, uint64_t alignment);
bool addresses_are_reserved(uint64_t address, uint64_t bytes);
bool addresses_release(uint64_t address, uint64_t bytes);

CUresult physical_create(uint64_t bytes, CUdevice charged_to, struct physical **physical);
void physical_release(struct physical *physical);
void physical_create_file(struct physical *physical);
/* Shows that file at an address of the host's. */
void physical_show(const struct physical *physical, void *view, uint64_t bytes);
/* Memory of no pool that is freed in a stream's order comes back only when the host has waited for
 * that free. The second function follows each wait. */
void physical_release_once_observed(struct physical *physical, const struct op *op);
void physical_release_observed(void);

struct mapping *mapping_at(uint64_t address);
/* The first mapping that ends after the address. */
struct mapping *mapping_from(uint64_t address);
bool mapping_is_host_memory(const struct mapping *mapping);
/* Takes over the description's reference to the physical memory. */
void mapping_add(struct mapping description);
void mapping_destroy(struct mapping *mapping);

CUresult memory_allocate(enum memory_kind kind, uint64_t bytes, CUcontext context, CUdevice device,
                         CUdeviceptr *address);
void memory_free_all(CUcontext context);

#endif
