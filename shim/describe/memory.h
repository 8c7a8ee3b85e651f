/* The device memory that the shim saw the program allocate. Only there does comparing addresses
 * prove independence: anything else may be another name for the same bytes. The module's
 * read-write lock guards changes and searches. */
#pragma once

#include "shim/plan/footprint.h"
#include "shim/real/driver.h"

enum memory_kind {
    MEMORY_PRIVATE,
    MEMORY_EXPORTED, /* another process can watch it, so a copy into it may be a signal */
    MEMORY_MANAGED,
};

enum memory_use {
    USE_GEMM,
    USE_TRANSFER,
    USE_PREFETCH,
    USE_GUESS, /* a prefetch that no reader follows: only of memory whose free waits for it */
    USE_MIGRATION,
};

/* A range, and what the shim wants to do with it. */
struct memory_claim {
    uint64_t begin, end;
    enum memory_use use;
};

/* Changes whenever watched memory goes away or is exported. */
extern _Atomic uint64_t memory_epoch;

/* How many times watched memory has been exported. */
extern _Atomic uint64_t memory_exports;

/* How many allocations and mappings there have been. */
extern _Atomic uint64_t memory_serial;

struct allocation_facts {
    struct extent extent;
    uint64_t serial; /* memory_serial, once it was made */
    enum memory_kind kind;
    CUdevice device;
    CUcontext context; /* NULL for a mapping, which outlives contexts */
    bool is_stream_ordered;
};

/* Whatever was believed about these addresses is out of date. */
void memory_add(struct allocation_facts facts);

/* Virtual memory. Only one mapping of an allocation is ever known, so no two known ranges alias. */
void memory_create_allocation(CUmemGenericAllocationHandle handle, CUdevice device);
void memory_release_allocation(CUmemGenericAllocationHandle handle);
void memory_map(uint64_t address, uint64_t size, CUmemGenericAllocationHandle handle);

/* A new mapping cannot be read. */
void memory_set_readable(struct extent range, CUdevice device, bool readable);

void memory_export_address(uint64_t address);
void memory_export_allocation(CUmemGenericAllocationHandle handle);

/* Forgets each allocation that the range touches, and widens the range to cover them. True if one
 * was watched. */
bool memory_remove(struct extent *range);

void memory_forget_context(CUcontext context);

/* False if the address is not known. Managed memory is on ANY_DEVICE. */
bool memory_find_device(uint64_t address, CUdevice *device);

/* False if the address is not known. */
bool memory_describe(uint64_t address, struct allocation_facts *facts);

/* Holds every address that has ever been known. */
struct extent memory_hull(void);

bool memory_allows(struct memory_claim claim, CUdevice device);
bool memory_allows_footprint(const struct footprint *footprint, enum memory_use use,
                             CUdevice device);
bool memory_allows_workspace(uint64_t address, uint64_t size, CUdevice device);

/* As memory_allows for each claim, and from now on changes to that memory move the epoch. A guess
 * must also be in the context's memory, since a free waits for no other. */
bool memory_watch(const struct memory_claim *claims, uint32_t count, CUdevice device,
                  CUcontext context);
