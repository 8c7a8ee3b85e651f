/* Device, managed and pinned allocations, and what can be asked about a pointer. */
#include "driver/capture.h"
#include "driver/context.h"
#include "driver/memory.h"
#include "driver/pool.h"

static CUresult allocate_in_context(enum memory_kind kind, size_t bytes, CUdeviceptr *address) {
    CUcontext context;
    TRY(context_current(&context));
    TRY(capture_check_unsafe_call());
    return memory_allocate(kind, bytes, context, context->device, address);
}

CUresult model_cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
    return allocate_in_context(MEMORY_DEVICE, bytes, address);
}

CUresult model_cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                                  unsigned int element_bytes) {
    size_t bytes;
    REQUIRE(pitch && (element_bytes == 4 || element_bytes == 8 || element_bytes == 16),
            CUDA_ERROR_INVALID_VALUE);
    *pitch = round_up(width, 512);
    REQUIRE(!__builtin_mul_overflow(*pitch, height, &bytes), CUDA_ERROR_OUT_OF_MEMORY);
    return allocate_in_context(MEMORY_DEVICE, bytes, address);
}

CUresult model_cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned int flags) {
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST, CUDA_ERROR_INVALID_VALUE);
    return allocate_in_context(MEMORY_MANAGED, bytes, address);
}

CUresult model_cuMemHostAlloc(void **pointer, size_t bytes, unsigned int flags) {
    CUdeviceptr address = 0;
    REQUIRE(pointer && flags < 2 * CU_MEMHOSTALLOC_WRITECOMBINED, CUDA_ERROR_INVALID_VALUE);
    if (bytes) {
        TRY(allocate_in_context(MEMORY_PINNED, bytes, &address));
        mapping_at(address)->host_flags = flags;
    }
    *pointer = (void *)address;
    return CUDA_SUCCESS;
}

CUresult model_cuMemAllocHost_v2(void **pointer, size_t bytes) {
    return model_cuMemHostAlloc(pointer, bytes, 0);
}

CUresult model_cuMemHostGetFlags(unsigned int *flags, void *pointer) {
    const struct mapping *mapping = mapping_at((uint64_t)pointer);
    REQUIRE(flags && mapping && mapping->kind == MEMORY_PINNED, CUDA_ERROR_INVALID_VALUE);
    *flags = mapping->host_flags;
    return CUDA_SUCCESS;
}

CUresult model_cuMemHostRegister_v2(void *pointer, size_t bytes, unsigned int flags) {
    CUcontext context;
    uint64_t address = (uint64_t)pointer;
    REQUIRE(pointer && bytes && !memory_is_device_address(address), CUDA_ERROR_INVALID_VALUE);
    TRY(context_current(&context));
    TRY(capture_check_unsafe_call());
    const struct mapping *next = mapping_from(address);
    REQUIRE(!next || next->address >= address + bytes, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    struct physical *physical;
    TRY(physical_create(bytes, NO_DEVICE, &physical));
    mapping_add((struct mapping){.address = address,
                                 .bytes = bytes,
                                 .kind = MEMORY_REGISTERED,
                                 .physical = physical,
                                 .context = context,
                                 .device = context->device,
                                 .live = true,
                                 .readable = true,
                                 .writable = !(flags & CU_MEMHOSTREGISTER_READ_ONLY)});
    return CUDA_SUCCESS;
}

/* `kinds` has a bit for each kind of memory that the calling function may free. */
static CUresult free_now(uint64_t address, unsigned kinds, CUresult refusal) {
    struct mapping *mapping = mapping_at(address);
    REQUIRE(mapping && mapping->address == address && mapping->live && (kinds >> mapping->kind & 1),
            refusal);
    TRY(capture_check_unsafe_call());
    /* Stream-ordered memory has no context, and freeing it waits for nothing. */
    if (mapping->context) {
        context_finish(mapping->context);
        mapping = mapping_at(address);
        REQUIRE(mapping, refusal);
    }
    judge_unmap(mapping);
    pool_note_free(mapping);
    if (mapping->kind == MEMORY_GRAPH) {
        mapping->live = false;
    } else {
        mapping_destroy(mapping);
    }
    return CUDA_SUCCESS;
}

CUresult model_cuMemFree_v2(CUdeviceptr address) {
    unsigned kinds =
        1U << MEMORY_DEVICE | 1U << MEMORY_MANAGED | 1U << MEMORY_POOL | 1U << MEMORY_GRAPH;
    return address ? free_now(address, kinds, CUDA_ERROR_INVALID_VALUE) : CUDA_SUCCESS;
}

CUresult model_cuMemFreeHost(void *pointer) {
    return pointer ? free_now((uint64_t)pointer, 1U << MEMORY_PINNED, CUDA_ERROR_INVALID_VALUE)
                   : CUDA_SUCCESS;
}

CUresult model_cuMemHostUnregister(void *pointer) {
    return free_now((uint64_t)pointer, 1U << MEMORY_REGISTERED,
                    CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

CUresult model_cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *pointer,
                                            unsigned int flags) {
    const struct mapping *mapping = mapping_at((uint64_t)pointer);
    REQUIRE(address && !flags && mapping && mapping_is_host_memory(mapping),
            CUDA_ERROR_INVALID_VALUE);
    *address = (CUdeviceptr)pointer;
    return CUDA_SUCCESS;
}

CUresult model_cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *bytes, CUdeviceptr address) {
    const struct mapping *mapping = mapping_at(address);
    REQUIRE(mapping, CUDA_ERROR_NOT_FOUND);
    if (base) {
        *base = mapping->address;
    }
    if (bytes) {
        *bytes = mapping->bytes;
    }
    return CUDA_SUCCESS;
}

/* Gives each attribute's null value if there is no mapping. */
static void get_attribute(void *data, CUpointer_attribute attribute, CUdeviceptr address) {
    static const struct mapping none = {.device = CU_DEVICE_INVALID};
    const struct mapping *found = mapping_at(address), *mapping = found ? found : &none;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)data = mapping->context;
        break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned int *)data = !found                          ? 0
                                : mapping_is_host_memory(found) ? CU_MEMORYTYPE_HOST
                                                                : CU_MEMORYTYPE_DEVICE;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        *(CUdeviceptr *)data = found ? address : 0;
        break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        *(void **)data = memory_is_device_address(address) ? NULL : (void *)address;
        break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(unsigned int *)data = mapping->kind == MEMORY_MANAGED;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)data = mapping->device;
        break;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        *(unsigned long long *)data = mapping->id;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        *(CUdeviceptr *)data = mapping->address;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        *(size_t *)data = mapping->bytes;
        break;
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        *(unsigned int *)data = found && mapping->kind == MEMORY_DEVICE;
        break;
    default:
        fault("unmodelled", "pointer attribute %d is not modelled", (int)attribute);
    }
}

CUresult model_cuPointerGetAttribute(void *data, CUpointer_attribute attribute,
                                     CUdeviceptr address) {
    REQUIRE(data && mapping_at(address), CUDA_ERROR_INVALID_VALUE);
    get_attribute(data, attribute, address);
    return CUDA_SUCCESS;
}

CUresult model_cuPointerGetAttributes(unsigned int count, CUpointer_attribute *attributes,
                                      void **data, CUdeviceptr address) {
    REQUIRE(attributes && data, CUDA_ERROR_INVALID_VALUE);
    for (unsigned int i = 0; i < count; i++) {
        get_attribute(data[i], attributes[i], address);
    }
    return CUDA_SUCCESS;
}
