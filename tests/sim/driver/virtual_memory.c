/* Reserving addresses and mapping physical memory into them. Aliases share a file. */
#include "driver/device.h"
#include "driver/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#define GRANULARITY (2 * MIB)

struct physical_handle {
    struct object object;
    struct physical *physical;
};

static bool is_granular(uint64_t value) {
    return value % GRANULARITY == 0;
}

CUresult model_cuMemGetAllocationGranularity(size_t *granularity,
                                             const CUmemAllocationProp *properties,
                                             CUmemAllocationGranularity_flags option) {
    (void)option;
    REQUIRE(granularity && properties, CUDA_ERROR_INVALID_VALUE);
    *granularity = GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult model_cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment,
                                   CUdeviceptr hint, unsigned long long flags) {
    (void)hint;
    REQUIRE(address && bytes && is_granular(bytes) && !flags && !(alignment & (alignment - 1)),
            CUDA_ERROR_INVALID_VALUE);
    *address = addresses_reserve(bytes, max_u64(alignment, GRANULARITY));
    return *address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static bool is_unmapped(CUdeviceptr address, size_t bytes) {
    const struct mapping *next = mapping_from(address);
    return !next || next->address >= address + bytes;
}

CUresult model_cuMemAddressFree(CUdeviceptr address, size_t bytes) {
    return is_unmapped(address, bytes) && addresses_release(address, bytes)
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_VALUE;
}

CUresult model_cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                           const CUmemAllocationProp *properties, unsigned long long flags) {
    REQUIRE(handle && properties && bytes && is_granular(bytes) && !flags &&
                properties->type == CU_MEM_ALLOCATION_TYPE_PINNED,
            CUDA_ERROR_INVALID_VALUE);
    if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
        fault_unmodelled("cuMemCreate of host memory");
    }
    REQUIRE(device_exists(properties->location.id), CUDA_ERROR_INVALID_DEVICE);
    struct physical *physical;
    TRY(physical_create(bytes, properties->location.id, &physical));
    physical->file = memfd_create("simulated device memory", MFD_CLOEXEC);
    if (physical->file < 0 || ftruncate(physical->file, (off_t)bytes) != 0) {
        fault("host-memory", "the simulator cannot back cuMemCreate");
    }
    struct physical_handle *created = object_create(OBJECT_PHYSICAL_MEMORY, sizeof *created);
    created->physical = physical;
    *handle = (CUmemGenericAllocationHandle)created;
    return CUDA_SUCCESS;
}

CUresult model_cuMemRelease(CUmemGenericAllocationHandle handle) {
    struct physical_handle *released = (struct physical_handle *)handle;
    REQUIRE(object_is(released, OBJECT_PHYSICAL_MEMORY), CUDA_ERROR_INVALID_VALUE);
    physical_release(released->physical);
    object_destroy(released);
    return CUDA_SUCCESS;
}

CUresult model_cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                        CUmemGenericAllocationHandle handle, unsigned long long flags) {
    REQUIRE(object_is((void *)handle, OBJECT_PHYSICAL_MEMORY), CUDA_ERROR_INVALID_VALUE);
    struct physical *physical = ((struct physical_handle *)handle)->physical;
    REQUIRE(bytes && is_granular(address) && is_granular(bytes) && !offset && !flags &&
                bytes <= physical->bytes,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(addresses_are_reserved(address, bytes) && is_unmapped(address, bytes),
            CUDA_ERROR_INVALID_VALUE);
    if (mmap(host_view(address), bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
             physical->file, 0) == MAP_FAILED) {
        fault("host-memory", "the simulator cannot back cuMemMap");
    }
    physical->references++;
    mapping_add((struct mapping){.address = address,
                                 .bytes = bytes,
                                 .kind = MEMORY_VIRTUAL,
                                 .physical = physical,
                                 .device = physical->charged_to,
                                 .live = true});
    return CUDA_SUCCESS;
}

static bool is_whole_mappings(CUdeviceptr address, size_t bytes) {
    uint64_t end = address + bytes;
    while (address < end) {
        const struct mapping *mapping = mapping_at(address);
        if (!mapping || mapping->kind != MEMORY_VIRTUAL || mapping->address != address) {
            return false;
        }
        address += mapping->bytes;
    }
    return bytes && address == end;
}

CUresult model_cuMemUnmap(CUdeviceptr address, size_t bytes) {
    REQUIRE(is_whole_mappings(address, bytes), CUDA_ERROR_INVALID_VALUE);
    for (uint64_t end = address + bytes; address < end;) {
        struct mapping *mapping = mapping_at(address);
        address += mapping->bytes;
        judge_unmap(mapping);
        mapping_destroy(mapping);
    }
    return CUDA_SUCCESS;
}

/* Only the owning device's rights are kept, and they stand for every device's. */
CUresult model_cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *rights,
                              size_t count) {
    REQUIRE(rights && count && is_whole_mappings(address, bytes), CUDA_ERROR_INVALID_VALUE);
    for (uint64_t end = address + bytes; address < end;) {
        struct mapping *mapping = mapping_at(address);
        address += mapping->bytes;
        for (size_t i = 0; i < count; i++) {
            if (rights[i].location.id != mapping->device) {
                continue;
            }
            if (rights[i].flags == CU_MEM_ACCESS_FLAGS_PROT_NONE) {
                judge_unmap(mapping);
            }
            mapping->readable = rights[i].flags != CU_MEM_ACCESS_FLAGS_PROT_NONE;
            mapping->writable = rights[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        }
    }
    return CUDA_SUCCESS;
}
