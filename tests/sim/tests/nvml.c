/* NVML, loaded by name as programs load it. */
#include "tests/sim/nvml/nvml.h"
#include "support.h"

#include <dlfcn.h>

#define NVML(name) ((__typeof__(name) *)dlsym(dlopen("libnvidia-ml.so.1", RTLD_NOW), #name))

CASE(nvml_answers_until_its_last_user_has_left) {
    unsigned int count;
    CHECK(NVML(nvmlDeviceGetCount_v2)(&count) == NVML_ERROR_UNINITIALIZED);
    OK(NVML(nvmlInit)());
    OK(NVML(nvmlInit_v2)());
    OK(NVML(nvmlShutdown)());
    OK(NVML(nvmlDeviceGetCount_v2)(&count));
    CHECK(NVML(nvmlDeviceGetCount_v2)(NULL) == NVML_ERROR_INVALID_ARGUMENT);
    OK(NVML(nvmlShutdown)());
    OK(NVML(nvmlShutdown)());
    CHECK(NVML(nvmlDeviceGetCount_v2)(&count) == NVML_ERROR_UNINITIALIZED);
}

CASE(two_devices_look_the_same_to_nvml_and_cuda) {
    struct cudaDeviceProp properties;
    OK(cudaGetDeviceProperties(&properties, 1));
    unsigned int count, length = (unsigned int)strlen(properties.name);
    void *device;
    OK(NVML(nvmlInit_v2)());
    OK(NVML(nvmlDeviceGetCount_v2)(&count));
    CHECK(NVML(nvmlDeviceGetHandleByIndex_v2)(2, &device) == NVML_ERROR_INVALID_ARGUMENT);
    OK(NVML(nvmlDeviceGetHandleByIndex_v2)(1, &device));

    char name[sizeof properties.name];
    int major, minor;
    struct nvml_memory memory;
    CHECK(NVML(nvmlDeviceGetName)(device, name, length) == NVML_ERROR_INSUFFICIENT_SIZE);
    CHECK(NVML(nvmlDeviceGetName)(NULL, name, length + 1) == NVML_ERROR_INVALID_ARGUMENT);
    OK(NVML(nvmlDeviceGetName)(device, name, length + 1));
    OK(NVML(nvmlDeviceGetCudaComputeCapability)(device, &major, &minor));
    OK(NVML(nvmlDeviceGetMemoryInfo)(device, &memory));
    CHECK(count == 2 && strcmp(name, properties.name) == 0);
    CHECK(major == properties.major && minor == properties.minor);
    CHECK(memory.total == properties.totalGlobalMem);

    char uuid[96];
    enum nvml_peer_status status;
    OK(NVML(nvmlDeviceGetIndex)(device, &count));
    OK(NVML(nvmlDeviceGetUUID)(device, uuid, sizeof uuid));
    CHECK(count == 1 && properties.uuid.bytes[0] == 1 && strstr(uuid, "GPU-01") == uuid);
    OK(NVML(nvmlDeviceGetP2PStatus)(device, device, NVML_P2P_CAPS_INDEX_NVLINK, &status));
    CHECK(status == NVML_P2P_STATUS_NOT_SUPPORTED);
}

RULE(nvml_takes_no_flag_that_it_would_ignore, "unmodelled") {
    OK(NVML(nvmlInitWithFlags)(wrong));
}

CASE(two_devices_show_nvml_their_true_use) {
    void *devices[2];
    struct nvml_memory memory;
    struct nvml_memory_v2 newer = {0};
    OK(cudaSetDevice(1));
    void *x = device_buffer(BYTES);
    OK(NVML(nvmlInit_v2)());
    for (unsigned int i = 0; i < 2; i++) {
        OK(NVML(nvmlDeviceGetHandleByIndex_v2)(i, &devices[i]));
        OK(NVML(nvmlDeviceGetMemoryInfo)(devices[i], &memory));
        CHECK(memory.used == (i ? BYTES : 0) && memory.free == memory.total - memory.used);
    }
    CHECK(NVML(nvmlDeviceGetMemoryInfo_v2)(devices[1], &newer) ==
          NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    newer.version = NVML_MEMORY_V2;
    OK(NVML(nvmlDeviceGetMemoryInfo_v2)(devices[1], &newer));
    CHECK(newer.used == BYTES && newer.free == memory.free && newer.total == memory.total);
    OK(cudaFree(x));
    OK(NVML(nvmlDeviceGetMemoryInfo)(devices[1], &memory));
    CHECK(memory.used == 0);
}
