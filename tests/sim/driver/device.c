#include "driver/device.h"

#include "common/books.h"
#include "driver/context.h"
#include "driver/timing.h"
#include "driver/visible.h"

#include <stdio.h>

static int device_count;
static uint64_t total_bytes;

/* An H100 SXM. An attribute that is not listed is 0. */
#define IS(name, value) [CU_DEVICE_ATTRIBUTE_##name] = (value)
static int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    IS(MAX_THREADS_PER_BLOCK, 1024),
    IS(MAX_BLOCK_DIM_X, 1024),
    IS(MAX_BLOCK_DIM_Y, 1024),
    IS(MAX_BLOCK_DIM_Z, 64),
    IS(MAX_GRID_DIM_X, INT32_MAX),
    IS(MAX_GRID_DIM_Y, 65535),
    IS(MAX_GRID_DIM_Z, 65535),
    IS(MAX_SHARED_MEMORY_PER_BLOCK, 49152),
    IS(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 232448),
    IS(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 233472),
    IS(RESERVED_SHARED_MEMORY_PER_BLOCK, 1024),
    IS(TOTAL_CONSTANT_MEMORY, 65536),
    IS(WARP_SIZE, 32),
    IS(MAX_PITCH, INT32_MAX),
    IS(MAX_REGISTERS_PER_BLOCK, 65536),
    IS(MAX_REGISTERS_PER_MULTIPROCESSOR, 65536),
    IS(CLOCK_RATE, 1980000),
    IS(TEXTURE_ALIGNMENT, 512),
    IS(GPU_OVERLAP, 1),
    IS(MULTIPROCESSOR_COUNT, 132),
    IS(CAN_MAP_HOST_MEMORY, 1),
    IS(CONCURRENT_KERNELS, 1),
    IS(ECC_ENABLED, 1),
    IS(MEMORY_CLOCK_RATE, 2619000),
    IS(GLOBAL_MEMORY_BUS_WIDTH, 5120),
    IS(MAX_THREADS_PER_MULTIPROCESSOR, 2048),
    IS(MAX_BLOCKS_PER_MULTIPROCESSOR, 32),
    IS(ASYNC_ENGINE_COUNT, 3),
    IS(UNIFIED_ADDRESSING, 1),
    IS(STREAM_PRIORITIES_SUPPORTED, 1),
    IS(MANAGED_MEMORY, 1),
    IS(CONCURRENT_MANAGED_ACCESS, 1),
    IS(COMPUTE_PREEMPTION_SUPPORTED, 1),
    IS(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 1),
    IS(HOST_REGISTER_SUPPORTED, 1),
    IS(COOPERATIVE_LAUNCH, 1),
    IS(CLUSTER_LAUNCH, 1),
    IS(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1),
    IS(HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 1),
    IS(HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1),
    IS(IPC_EVENT_SUPPORTED, 1),
    IS(MEMORY_POOLS_SUPPORTED, 1),
    IS(MAX_ACCESS_POLICY_WINDOW_SIZE, 128 << 20),
    IS(MEM_SYNC_DOMAIN_COUNT, 4),
    IS(CAN_USE_64_BIT_STREAM_MEM_OPS, 1),
    IS(CAN_USE_STREAM_WAIT_VALUE_NOR, 1),
};

CUresult devices_init(void) {
    total_bytes = machine_card_bytes();
    (void)machine_capability(0); /* a bad setting stops the program at once */
    attributes[CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] =
        (int)(setting("SIDESTREAM_SIM_L2_KIB", 50 * KIB) * KIB);
    attributes[CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE] =
        attributes[CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] / 8 * 5;
    return visible_cards_read(&device_count);
}

bool device_exists(CUdevice device) {
    return device >= 0 && device < device_count;
}

CUdevice device_of_card(int card) {
    CUdevice device = device_count - 1;
    while (device >= 0 && simulated_card_of[device] != card) {
        device--;
    }
    return device;
}

bool location_is_device(CUmemLocation location) {
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE && device_exists(location.id);
}

int device_attribute(CUdevice_attribute attribute) {
    /* The data sheet keeps its ratio to what the memory delivers. */
    return attribute == CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE
               ? (int)((uint64_t)attributes[attribute] * timing_bytes_per_nanosecond() /
                       BYTES_PER_NANOSECOND)
               : attributes[attribute];
}

static _Atomic uint64_t *bytes_in_use(CUdevice device) {
    return &simulated_bytes_in_use[simulated_card_of[device]];
}

CUresult device_take_memory(CUdevice device, uint64_t bytes) {
    REQUIRE(bytes <= total_bytes - *bytes_in_use(device), CUDA_ERROR_OUT_OF_MEMORY);
    *bytes_in_use(device) += bytes;
    return CUDA_SUCCESS;
}

void device_return_memory(CUdevice device, uint64_t bytes) {
    *bytes_in_use(device) -= bytes;
}

static CUresult check_query(const void *result, CUdevice device) {
    REQUIRE(result, CUDA_ERROR_INVALID_VALUE);
    return device_exists(device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult model_cuDeviceGetCount(int *count) {
    REQUIRE(count, CUDA_ERROR_INVALID_VALUE);
    *count = device_count;
    return CUDA_SUCCESS;
}

CUresult model_cuDeviceGet(CUdevice *device, int ordinal) {
    TRY(check_query(device, ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult model_cuDeviceGetName(char *name, int length, CUdevice device) {
    TRY(check_query(name, device));
    REQUIRE(length > 0, CUDA_ERROR_INVALID_VALUE);
    snprintf(name, (size_t)length, "%s", machine_card_name(simulated_card_of[device]).text);
    return CUDA_SUCCESS;
}

CUresult model_cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
    TRY(check_query(uuid, device));
    memcpy(uuid->bytes, machine_card_uuid(simulated_card_of[device]).bytes, sizeof uuid->bytes);
    return CUDA_SUCCESS;
}

CUresult model_cuDeviceGetPCIBusId(char *text, int length, CUdevice device) {
    TRY(check_query(text, device));
    REQUIRE(length > 0, CUDA_ERROR_INVALID_VALUE);
    snprintf(text, (size_t)length, "0000:%02x:00.0", machine_card_bus(simulated_card_of[device]));
    return CUDA_SUCCESS;
}

CUresult model_cuDeviceGetByPCIBusId(CUdevice *device, const char *address) {
    REQUIRE(device && address, CUDA_ERROR_INVALID_VALUE);
    *device = device_of_card(machine_card_at(address));
    return check_query(device, *device);
}

CUresult model_cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
    TRY(check_query(bytes, device));
    *bytes = total_bytes;
    return CUDA_SUCCESS;
}

CUresult model_cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    TRY(check_query(value, device));
    REQUIRE(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX, CUDA_ERROR_INVALID_VALUE);
    struct capability capability = device_capability(device);
    *value =
        attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID ? machine_card_bus(simulated_card_of[device])
        : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? capability.major
        : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? capability.minor
                                                                    : device_attribute(attribute);
    return CUDA_SUCCESS;
}

CUresult model_cuDeviceCanAccessPeer(int *can_access, CUdevice device, CUdevice peer) {
    TRY(check_query(can_access, device));
    TRY(check_query(can_access, peer));
    *can_access = device != peer;
    return CUDA_SUCCESS;
}

CUresult model_cuMemGetInfo_v2(size_t *free_bytes, size_t *total) {
    CUcontext context;
    TRY(context_current(&context));
    if (free_bytes) {
        *free_bytes = total_bytes - *bytes_in_use(context->device);
    }
    if (total) {
        *total = total_bytes;
    }
    return CUDA_SUCCESS;
}
