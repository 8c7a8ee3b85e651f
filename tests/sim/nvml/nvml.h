/* The part of NVML that programs use to find devices, their memory and their peers. A CUDA toolkit
 * need not have NVIDIA's nvml.h, so the declarations are here. */
#ifndef SIM_NVML_H
#define SIM_NVML_H

#include <stdint.h>

enum nvml_status {
    NVML_SUCCESS = 0,
    NVML_ERROR_UNINITIALIZED = 1,
    NVML_ERROR_INVALID_ARGUMENT = 2,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_ERROR_INSUFFICIENT_SIZE = 7,
    NVML_ERROR_ARGUMENT_VERSION_MISMATCH = 25,
};

enum nvml_peer_ability {
    NVML_P2P_CAPS_INDEX_READ = 0,
    NVML_P2P_CAPS_INDEX_NVLINK = 2,
};

enum nvml_peer_status {
    NVML_P2P_STATUS_OK = 0,
    NVML_P2P_STATUS_NOT_SUPPORTED = 5,
};

struct nvml_memory {
    uint64_t total, free, used;
};

struct nvml_memory_v2 {
    unsigned int version; /* the caller sets it */
    uint64_t total, reserved, free, used;
};
#define NVML_MEMORY_V2 ((unsigned int)sizeof(struct nvml_memory_v2) | 2U << 24)

enum nvml_status nvmlInit(void);
enum nvml_status nvmlInit_v2(void);
enum nvml_status nvmlInitWithFlags(unsigned int flags);
enum nvml_status nvmlShutdown(void);
enum nvml_status nvmlDeviceGetCount_v2(unsigned int *count);
enum nvml_status nvmlDeviceGetHandleByIndex_v2(unsigned int index, void **device);
enum nvml_status nvmlDeviceGetHandleByPciBusId_v2(const char *address, void **device);
enum nvml_status nvmlDeviceGetComputeRunningProcesses(void *device, unsigned int *count,
                                                      void *processes);
enum nvml_status nvmlDeviceGetName(void *device, char *name, unsigned int length);
enum nvml_status nvmlDeviceGetUUID(void *device, char *uuid, unsigned int length);
enum nvml_status nvmlDeviceGetIndex(void *device, unsigned int *index);
enum nvml_status nvmlDeviceGetP2PStatus(void *device, void *peer, enum nvml_peer_ability ability,
                                        enum nvml_peer_status *status);
enum nvml_status nvmlDeviceGetCudaComputeCapability(void *device, int *major, int *minor);
enum nvml_status nvmlDeviceGetMemoryInfo(void *device, struct nvml_memory *memory);
enum nvml_status nvmlDeviceGetMemoryInfo_v2(void *device, struct nvml_memory_v2 *memory);

#endif
