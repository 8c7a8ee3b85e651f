/* The ABIs of the CUDA 12 runtime that CUDA 13 dropped. Only libcudart.so.12 exports them. */
#include "runtime/properties.h"

struct properties12 {
    char name[256];
    CUuuid uuid;
    char luid[8];
    unsigned int luidDeviceNodeMask;
    size_t totalGlobalMem, sharedMemPerBlock;
    int regsPerBlock, warpSize;
    size_t memPitch;
    int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], clockRate;
    size_t totalConstMem;
    int major, minor;
    size_t textureAlignment, texturePitchAlignment;
    int deviceOverlap, multiProcessorCount, kernelExecTimeoutEnabled, integrated, canMapHostMemory,
        computeMode;
    int texture_and_surface_limits[40];
    size_t surfaceAlignment;
    int concurrentKernels, ECCEnabled, pciBusID, pciDeviceID, pciDomainID, tccDriver,
        asyncEngineCount, unifiedAddressing, memoryClockRate, memoryBusWidth, l2CacheSize,
        persistingL2CacheMaxSize, maxThreadsPerMultiProcessor, streamPrioritiesSupported,
        globalL1CacheSupported, localL1CacheSupported;
    size_t sharedMemPerMultiprocessor;
    int regsPerMultiprocessor, managedMemory, isMultiGpuBoard, multiGpuBoardGroupID,
        hostNativeAtomicSupported, singleToDoublePrecisionPerfRatio, pageableMemoryAccess,
        concurrentManagedAccess, computePreemptionSupported, canUseHostPointerForRegisteredMem,
        cooperativeLaunch, cooperativeMultiDeviceLaunch;
    size_t sharedMemPerBlockOptin;
    int pageableMemoryAccessUsesHostPageTables, directManagedMemAccessFromHost,
        maxBlocksPerMultiProcessor, accessPolicyMaxWindowSize;
    size_t reservedSharedMemPerBlock;
    int later_members[76];
};
_Static_assert(sizeof(struct properties12) == 1032, "the size of CUDA 12's cudaDeviceProp");

int model12_cudaGetDeviceProperties_v2(void *result, int device) {
    struct properties12 *properties = result;
    REQUIRE(properties, cudaErrorInvalidValue);
    FILL_PROPERTIES(properties, device);
    properties->clockRate = ATTRIBUTE(CLOCK_RATE);
    properties->memoryClockRate = ATTRIBUTE(MEMORY_CLOCK_RATE);
    return cudaSuccess;
}

int model12_cudaEventElapsedTime_v2(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    return driver()->cuEventElapsedTime(milliseconds, start, end);
}

int model12_cudaThreadSynchronize(void) {
    return driver()->cuCtxSynchronize();
}

int model12_cudaMemPrefetchAsync(const void *pointer, size_t bytes, int device,
                                 cudaStream_t stream) {
    CUmemLocation location = {device == cudaCpuDeviceId ? CU_MEM_LOCATION_TYPE_HOST
                                                        : CU_MEM_LOCATION_TYPE_DEVICE,
                              device};
    return driver()->cuMemPrefetchAsync((CUdeviceptr)pointer, bytes, location, 0, stream);
}

int model12_cudaStreamGetCaptureInfo_v2(cudaStream_t stream, CUstreamCaptureStatus *status,
                                        cuuint64_t *id, cudaGraph_t *graph,
                                        const cudaGraphNode_t **nodes, size_t *count) {
    return driver()->cuStreamGetCaptureInfo(stream, status, id, graph, nodes, NULL, count);
}

int model12_cudaStreamGetCaptureInfo(cudaStream_t stream, CUstreamCaptureStatus *status,
                                     cuuint64_t *id) {
    return model12_cudaStreamGetCaptureInfo_v2(stream, status, id, NULL, NULL, NULL);
}

int model12_cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t *nodes,
                                                size_t count, unsigned int flags) {
    return driver()->cuStreamUpdateCaptureDependencies(stream, nodes, NULL, count, flags);
}

int model12_cudaGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t *from, cudaGraphNode_t *to,
                              size_t *count) {
    return driver()->cuGraphGetEdges(graph, from, to, NULL, count);
}

int model12_cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t *from,
                                         size_t *count) {
    return driver()->cuGraphNodeGetDependencies(node, from, NULL, count);
}

int model12_cudaGraphNodeGetDependentNodes(cudaGraphNode_t node, cudaGraphNode_t *to,
                                           size_t *count) {
    return driver()->cuGraphNodeGetDependentNodes(node, to, NULL, count);
}

int model12_cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                     const cudaGraphNode_t *to, size_t count) {
    return driver()->cuGraphAddDependencies(graph, from, to, NULL, count);
}

int model12_cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                        const cudaGraphNode_t *to, size_t count) {
    return driver()->cuGraphRemoveDependencies(graph, from, to, NULL, count);
}

int model12_cudaMemcpyBatchAsync(void **to, void **from, size_t *bytes, size_t count,
                                 CUmemcpyAttributes *attributes, size_t *firsts,
                                 size_t attribute_count, size_t *failed, cudaStream_t stream) {
    if (failed) {
        *failed = SIZE_MAX;
    }
    return driver()->cuMemcpyBatchAsync((CUdeviceptr *)to, (CUdeviceptr *)from, bytes, count,
                                        attributes, firsts, attribute_count, stream);
}
