/* Reserving addresses and mapping physical memory into them. Aliases share a file, and so do
 * processes. */
#include "common/books.h"
#include "driver/device.h"
#include "driver/memory.h"

#include <fcntl.h>
#include <unistd.h>

#define GRANULARITY (2 * MIB)

/* For whoever imports a file. It follows the memory's own bytes. */
struct label {
    uint64_t bytes;
    CUmemAllocationProp properties;
    int card;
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

static bool is_host(CUmemLocation location) {
    return location.type == CU_MEM_LOCATION_TYPE_HOST ||
           (location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA && location.id == 0);
}

static CUmemGenericAllocationHandle add_handle(struct physical *physical,
                                               const CUmemAllocationProp *properties) {
    physical->handle = object_create(OBJECT_PHYSICAL_MEMORY, sizeof *physical->handle);
    physical->handle->physical = physical;
    physical->handle->retained = 1;
    physical->handle->properties = *properties;
    return (CUmemGenericAllocationHandle)physical->handle;
}

static CUresult find_handle(CUmemGenericAllocationHandle handle, struct physical_handle **found) {
    *found = (struct physical_handle *)handle;
    return object_is(*found, OBJECT_PHYSICAL_MEMORY) && (*found)->retained
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_VALUE;
}

CUresult model_cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                           const CUmemAllocationProp *properties, unsigned long long flags) {
    REQUIRE(handle && properties && bytes && is_granular(bytes) && !flags &&
                properties->type == CU_MEM_ALLOCATION_TYPE_PINNED,
            CUDA_ERROR_INVALID_VALUE);
    bool on_host = is_host(properties->location);
    REQUIRE(on_host || location_is_device(properties->location), CUDA_ERROR_INVALID_DEVICE);
    REQUIRE(properties->requestedHandleTypes <= CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
            CUDA_ERROR_NOT_SUPPORTED);
    struct physical *physical;
    TRY(physical_create(bytes, on_host ? NO_DEVICE : properties->location.id, &physical));
    physical_create_file(physical);
    *handle = add_handle(physical, properties);
    return CUDA_SUCCESS;
}

CUresult model_cuMemRelease(CUmemGenericAllocationHandle handle) {
    struct physical_handle *released;
    TRY(find_handle(handle, &released));
    released->retained--;
    physical_release(released->physical);
    return CUDA_SUCCESS;
}

CUresult model_cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address) {
    const struct mapping *mapping = mapping_at((uint64_t)address);
    REQUIRE(handle && mapping && mapping->kind == MEMORY_VIRTUAL, CUDA_ERROR_INVALID_VALUE);
    mapping->physical->references++;
    mapping->physical->handle->retained++;
    *handle = (CUmemGenericAllocationHandle)mapping->physical->handle;
    return CUDA_SUCCESS;
}

CUresult model_cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                      CUmemGenericAllocationHandle handle) {
    struct physical_handle *found;
    REQUIRE(properties, CUDA_ERROR_INVALID_VALUE);
    TRY(find_handle(handle, &found));
    *properties = found->properties;
    return CUDA_SUCCESS;
}

CUresult model_cuMemExportToShareableHandle(void *file, CUmemGenericAllocationHandle handle,
                                            CUmemAllocationHandleType type,
                                            unsigned long long flags) {
    struct physical_handle *found;
    TRY(find_handle(handle, &found));
    REQUIRE(file && !flags && type && type == found->properties.requestedHandleTypes,
            CUDA_ERROR_INVALID_VALUE);
    const struct physical *physical = found->physical;
    CUmemLocation location = found->properties.location;
    struct label label = {physical->bytes, found->properties,
                          location_is_device(location) ? simulated_card_of[location.id] : -1};
    REQUIRE(pwrite(physical->file, &label, sizeof label, (off_t)physical->bytes) == sizeof label,
            CUDA_ERROR_OUT_OF_MEMORY);
    *(int *)file = fcntl(physical->file, F_DUPFD_CLOEXEC, 0);
    return *(int *)file >= 0 ? CUDA_SUCCESS : CUDA_ERROR_OPERATING_SYSTEM;
}

CUresult model_cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *file,
                                              CUmemAllocationHandleType type) {
    int given = (int)(intptr_t)file;
    struct label label;
    REQUIRE(handle && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CUDA_ERROR_INVALID_VALUE);
    off_t at = lseek(given, -(off_t)sizeof label, SEEK_END);
    REQUIRE(at > 0 && pread(given, &label, sizeof label, at) == sizeof label &&
                label.bytes == (uint64_t)at,
            CUDA_ERROR_INVALID_VALUE);
    if (!is_host(label.properties.location)) {
        label.properties.location.id = device_of_card(label.card);
    }
    struct physical *physical;
    TRY(physical_create(label.bytes, NO_DEVICE, &physical));
    physical->file = fcntl(given, F_DUPFD_CLOEXEC, 0);
    *handle = add_handle(physical, &label.properties);
    return CUDA_SUCCESS;
}

CUresult model_cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                        CUmemGenericAllocationHandle handle, unsigned long long flags) {
    struct physical_handle *found;
    TRY(find_handle(handle, &found));
    struct physical *physical = found->physical;
    REQUIRE(bytes && is_granular(address) && is_granular(bytes) && !offset && !flags &&
                bytes <= physical->bytes,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(addresses_are_reserved(address, bytes) && is_unmapped(address, bytes),
            CUDA_ERROR_INVALID_VALUE);
    physical_show(physical, host_view(address), bytes);
    physical->references++;
    mapping_add((struct mapping){.address = address,
                                 .bytes = bytes,
                                 .kind = MEMORY_VIRTUAL,
                                 .physical = physical,
                                 .device = found->properties.location.id,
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

/* One set of rights is kept, and stands for every device's: the owner's, if the memory is on a
 * device of this process's own. */
CUresult model_cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *rights,
                              size_t count) {
    REQUIRE(rights && count && is_whole_mappings(address, bytes), CUDA_ERROR_INVALID_VALUE);
    for (uint64_t end = address + bytes; address < end;) {
        struct mapping *mapping = mapping_at(address);
        address += mapping->bytes;
        for (size_t i = 0; i < count; i++) {
            if (is_host(rights[i].location)) {
                REQUIRE(mapping_is_host_memory(mapping), CUDA_ERROR_INVALID_VALUE);
                physical_show(mapping->physical, (void *)mapping->address, mapping->bytes);
                continue;
            }
            CUdevice owner = mapping->physical->charged_to;
            if (owner != NO_DEVICE && rights[i].location.id != owner) {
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
