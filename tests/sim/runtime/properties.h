/* Fills in cudaDeviceProp, whose layout differs between CUDA 12 and 13. Holds no state. */
#ifndef SIM_PROPERTIES_H
#define SIM_PROPERTIES_H

#include "runtime/runtime.h"

int device_identity(int device, char name[256], CUuuid *uuid, size_t *total_bytes);
int device_attribute(CUdevice_attribute attribute, int device);

#define ATTRIBUTE(name) device_attribute(CU_DEVICE_ATTRIBUTE_##name, device)

#define FILL_PROPERTIES(p, device)                                                                 \
    do {                                                                                           \
        memset(p, 0, sizeof *(p));                                                                 \
        TRY(device_identity(device, (p)->name, &(p)->uuid, &(p)->totalGlobalMem));                 \
        (p)->sharedMemPerBlock = (size_t)ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK);                   \
        (p)->sharedMemPerBlockOptin = (size_t)ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);        \
        (p)->sharedMemPerMultiprocessor = (size_t)ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR); \
        (p)->totalConstMem = (size_t)ATTRIBUTE(TOTAL_CONSTANT_MEMORY);                             \
        (p)->regsPerBlock = ATTRIBUTE(MAX_REGISTERS_PER_BLOCK);                                    \
        (p)->regsPerMultiprocessor = ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR);                  \
        (p)->warpSize = ATTRIBUTE(WARP_SIZE);                                                      \
        (p)->maxThreadsPerBlock = ATTRIBUTE(MAX_THREADS_PER_BLOCK);                                \
        (p)->maxThreadsPerMultiProcessor = ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR);              \
        (p)->maxBlocksPerMultiProcessor = ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR);                \
        for (int axis = 0; axis < 3; axis++) {                                                     \
            (p)->maxThreadsDim[axis] = ATTRIBUTE(MAX_BLOCK_DIM_X + axis);                          \
            (p)->maxGridSize[axis] = ATTRIBUTE(MAX_GRID_DIM_X + axis);                             \
        }                                                                                          \
        (p)->major = ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR);                                          \
        (p)->minor = ATTRIBUTE(COMPUTE_CAPABILITY_MINOR);                                          \
        (p)->multiProcessorCount = ATTRIBUTE(MULTIPROCESSOR_COUNT);                                \
        (p)->canMapHostMemory = ATTRIBUTE(CAN_MAP_HOST_MEMORY);                                    \
        (p)->concurrentKernels = ATTRIBUTE(CONCURRENT_KERNELS);                                    \
        (p)->pciBusID = ATTRIBUTE(PCI_BUS_ID);                                                     \
        (p)->unifiedAddressing = ATTRIBUTE(UNIFIED_ADDRESSING);                                    \
        (p)->memoryBusWidth = ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH);                                  \
        (p)->persistingL2CacheMaxSize = ATTRIBUTE(MAX_PERSISTING_L2_CACHE_SIZE);                   \
        (p)->accessPolicyMaxWindowSize = ATTRIBUTE(MAX_ACCESS_POLICY_WINDOW_SIZE);                 \
        (p)->l2CacheSize = ATTRIBUTE(L2_CACHE_SIZE);                                               \
        (p)->streamPrioritiesSupported = ATTRIBUTE(STREAM_PRIORITIES_SUPPORTED);                   \
        (p)->managedMemory = ATTRIBUTE(MANAGED_MEMORY);                                            \
        (p)->concurrentManagedAccess = ATTRIBUTE(CONCURRENT_MANAGED_ACCESS);                       \
    } while (0)

#endif
