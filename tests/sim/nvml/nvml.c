/* It never calls the driver, since a program that asks NVML may still fork workers that use CUDA.
 */
#include "nvml/nvml.h"

#include "common/books.h"
#include "nvml/query.h"

#include <stdatomic.h>

static atomic_uint users;
static char devices[MAX_DEVICES]; /* their addresses are the handles */

enum nvml_status nvmlInit_v2(void) {
    users++;
    return NVML_SUCCESS;
}

enum nvml_status nvmlInit(void) {
    return nvmlInit_v2();
}

enum nvml_status nvmlInitWithFlags(unsigned int flags) {
    if (flags) {
        fault_unmodelled("nvmlInitWithFlags with a flag");
    }
    return nvmlInit_v2();
}

/* One call too many is no error. */
enum nvml_status nvmlShutdown(void) {
    unsigned int before = users;
    while (before && !atomic_compare_exchange_weak(&users, &before, before - 1)) {
    }
    return NVML_SUCCESS;
}

static enum nvml_status check_query(uintptr_t index, const void *answer) {
    REQUIRE(users, NVML_ERROR_UNINITIALIZED);
    REQUIRE(answer && index < (uintptr_t)machine_card_count(), NVML_ERROR_INVALID_ARGUMENT);
    return NVML_SUCCESS;
}

static uintptr_t index_of(const void *device) {
    return (uintptr_t)device - (uintptr_t)devices;
}

enum nvml_status check_device_query(const void *device, const void *answer) {
    return check_query(index_of(device), answer);
}

const char *nvmlErrorString(enum nvml_status status) {
    return status == NVML_SUCCESS               ? "Success"
           : status == NVML_ERROR_NOT_SUPPORTED ? "Not Supported"
                                                : "Simulated Error";
}

enum nvml_status nvmlDeviceGetCount_v2(unsigned int *count) {
    REQUIRE(users, NVML_ERROR_UNINITIALIZED);
    REQUIRE(count, NVML_ERROR_INVALID_ARGUMENT);
    *count = (unsigned int)machine_card_count();
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetHandleByIndex_v2(unsigned int index, void **device) {
    TRY(check_query(index, device));
    *device = &devices[index];
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetCount(unsigned int *count) {
    return nvmlDeviceGetCount_v2(count);
}

enum nvml_status nvmlDeviceGetHandleByIndex(unsigned int index, void **device) {
    return nvmlDeviceGetHandleByIndex_v2(index, device);
}

enum nvml_status nvmlDeviceGetHandleByPciBusId_v2(const char *address, void **device) {
    return nvmlDeviceGetHandleByIndex_v2((unsigned int)machine_card_at(address), device);
}

enum nvml_status nvmlDeviceGetHandleByPciBusId(const char *address, void **device) {
    return nvmlDeviceGetHandleByPciBusId_v2(address, device);
}

enum nvml_status nvmlDeviceGetIndex(void *device, unsigned int *index) {
    TRY(check_device_query(device, index));
    *index = (unsigned int)index_of(device);
    return NVML_SUCCESS;
}

/* PyTorch asks when it runs out of memory. No process shares a simulated device. */
enum nvml_status nvmlDeviceGetComputeRunningProcesses(void *device, unsigned int *count,
                                                      void *processes) {
    (void)processes;
    TRY(check_device_query(device, count));
    *count = 0;
    return NVML_SUCCESS;
}

static enum nvml_status give_text(void *device, struct card_text (*text_of)(int), char *text,
                                  unsigned int length) {
    TRY(check_device_query(device, text));
    struct card_text known = text_of((int)index_of(device));
    REQUIRE(length > strlen(known.text), NVML_ERROR_INSUFFICIENT_SIZE);
    memcpy(text, known.text, strlen(known.text) + 1);
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetName(void *device, char *name, unsigned int length) {
    return give_text(device, machine_card_name, name, length);
}

enum nvml_status nvmlDeviceGetUUID(void *device, char *uuid, unsigned int length) {
    return give_text(device, machine_card_uuid_text, uuid, length);
}

enum nvml_status nvmlDeviceGetCudaComputeCapability(void *device, int *major, int *minor) {
    TRY(check_device_query(device, major));
    TRY(check_device_query(device, minor));
    struct capability capability = machine_capability((int)index_of(device));
    *major = capability.major;
    *minor = capability.minor;
    return NVML_SUCCESS;
}

/* Each process has simulated devices of its own, so all that is used is its own. */
enum nvml_status nvmlDeviceGetMemoryInfo(void *device, struct nvml_memory *memory) {
    TRY(check_device_query(device, memory));
    uint64_t total = machine_card_bytes(), used = simulated_bytes_in_use[index_of(device)];
    *memory = (struct nvml_memory){.total = total, .free = total - used, .used = used};
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetMemoryInfo_v2(void *device, struct nvml_memory_v2 *memory) {
    struct nvml_memory known;
    TRY(check_device_query(device, memory));
    REQUIRE(memory->version == NVML_MEMORY_V2, NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    TRY(nvmlDeviceGetMemoryInfo(device, &known));
    *memory = (struct nvml_memory_v2){
        .version = NVML_MEMORY_V2, .total = known.total, .free = known.free, .used = known.used};
    return NVML_SUCCESS;
}

/* PyTorch insists that it exists. */
void nvmlSystemGetCudaDriverVersion_v2(void) {
    fault_unmodelled(__func__);
}
