/* Allocations, copies and copy nodes. */
#include "common/peer_copy.h"
#include "runtime/nodes.h"

int model_cudaMalloc(void **pointer, size_t bytes) {
    REQUIRE(pointer, cudaErrorInvalidValue);
    *pointer = NULL;
    return bytes ? (int)driver()->cuMemAlloc((CUdeviceptr *)pointer, bytes) : cudaSuccess;
}

int model_cudaPointerGetAttributes(struct cudaPointerAttributes *result, const void *pointer) {
    REQUIRE(result, cudaErrorInvalidValue);
    unsigned int type, managed;
    CUpointer_attribute wanted[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER};
    void *places[] = {&type, &managed, &result->device, &result->devicePointer,
                      &result->hostPointer};
    TRY(driver()->cuPointerGetAttributes(COUNT_OF(wanted), wanted, places, (CUdeviceptr)pointer));
    result->type = managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    return cudaSuccess;
}

int model_cudaIpcOpenMemHandle(void **pointer, cudaIpcMemHandle_t handle, unsigned int flags) {
    CUipcMemHandle same;
    memcpy(&same, &handle, sizeof same);
    return driver()->cuIpcOpenMemHandle((CUdeviceptr *)pointer, same, flags);
}

int model_cudaIpcOpenEventHandle(cudaEvent_t *event, cudaIpcEventHandle_t handle) {
    CUipcEventHandle same;
    memcpy(&same, &handle, sizeof same);
    return driver()->cuIpcOpenEventHandle(event, same);
}

int model_cudaMemPrefetchAsync(const void *pointer, size_t bytes, struct cudaMemLocation location,
                               unsigned int flags, cudaStream_t stream) {
    return driver()->cuMemPrefetchAsync(
        (CUdeviceptr)pointer, bytes, (CUmemLocation){(CUmemLocationType)location.type, location.id},
        flags, stream);
}

int model_cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return driver()->cuMemcpyHtoD((CUdeviceptr)to, from, bytes);
    case cudaMemcpyDeviceToHost:
        return driver()->cuMemcpyDtoH(to, (CUdeviceptr)from, bytes);
    case cudaMemcpyDeviceToDevice:
        return driver()->cuMemcpyDtoD((CUdeviceptr)to, (CUdeviceptr)from, bytes);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        return driver()->cuMemcpy((CUdeviceptr)to, (CUdeviceptr)from, bytes);
    default:
        return cudaErrorInvalidMemcpyDirection;
    }
}

int model_cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                          cudaStream_t stream) {
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return driver()->cuMemcpyHtoDAsync((CUdeviceptr)to, from, bytes, stream);
    case cudaMemcpyDeviceToHost:
        return driver()->cuMemcpyDtoHAsync(to, (CUdeviceptr)from, bytes, stream);
    case cudaMemcpyDeviceToDevice:
        return driver()->cuMemcpyDtoDAsync((CUdeviceptr)to, (CUdeviceptr)from, bytes, stream);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        return driver()->cuMemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, bytes, stream);
    default:
        return cudaErrorInvalidMemcpyDirection;
    }
}

int model_cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t bytes) {
    CUcontext to_context, from_context;
    TRY(primary_context(to_device, &to_context));
    TRY(primary_context(from_device, &from_context));
    return driver()->cuMemcpyPeer((CUdeviceptr)to, to_context, (CUdeviceptr)from, from_context,
                                  bytes);
}

int model_cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                              size_t bytes, cudaStream_t stream) {
    CUcontext to_context, from_context;
    TRY(primary_context(to_device, &to_context));
    TRY(primary_context(from_device, &from_context));
    return driver()->cuMemcpyPeerAsync((CUdeviceptr)to, to_context, (CUdeviceptr)from, from_context,
                                       bytes, stream);
}

static CUmemorytype source_type(enum cudaMemcpyKind kind) {
    return kind == cudaMemcpyDefault                                        ? CU_MEMORYTYPE_UNIFIED
           : kind == cudaMemcpyHostToHost || kind == cudaMemcpyHostToDevice ? CU_MEMORYTYPE_HOST
                                                                            : CU_MEMORYTYPE_DEVICE;
}

static CUmemorytype target_type(enum cudaMemcpyKind kind) {
    return kind == cudaMemcpyDefault                                        ? CU_MEMORYTYPE_UNIFIED
           : kind == cudaMemcpyHostToHost || kind == cudaMemcpyDeviceToHost ? CU_MEMORYTYPE_HOST
                                                                            : CU_MEMORYTYPE_DEVICE;
}

/* The members that CUDA_MEMCPY2D and CUDA_MEMCPY3D share. */
#define BOTH_ENDS(to, from, kind)                                                                  \
    .srcMemoryType = source_type(kind), .srcHost = (from), .srcDevice = (CUdeviceptr)(from),       \
    .dstMemoryType = target_type(kind), .dstHost = (to), .dstDevice = (CUdeviceptr)(to)

static int describe_rows(CUDA_MEMCPY2D *rows, void *to, size_t to_pitch, const void *from,
                         size_t from_pitch, size_t width, size_t height, enum cudaMemcpyKind kind) {
    REQUIRE(kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
    REQUIRE(width <= to_pitch && width <= from_pitch, cudaErrorInvalidPitchValue);
    *rows = (CUDA_MEMCPY2D){BOTH_ENDS(to, from, kind), .srcPitch = from_pitch, .dstPitch = to_pitch,
                            .WidthInBytes = width, .Height = height};
    return cudaSuccess;
}

int model_cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                       size_t height, enum cudaMemcpyKind kind) {
    CUDA_MEMCPY2D rows;
    TRY(describe_rows(&rows, to, to_pitch, from, from_pitch, width, height, kind));
    return driver()->cuMemcpy2DUnaligned(&rows);
}

int model_cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                            size_t width, size_t height, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    CUDA_MEMCPY2D rows;
    TRY(describe_rows(&rows, to, to_pitch, from, from_pitch, width, height, kind));
    return driver()->cuMemcpy2DAsync(&rows, stream);
}

int describe_copy_node(CUDA_MEMCPY3D *copy, const struct cudaMemcpy3DParms *params) {
    REQUIRE(params, cudaErrorInvalidValue);
    if (params->srcArray || params->dstArray) {
        fault_unmodelled("a copy of a CUDA array");
    }
    *copy = (CUDA_MEMCPY3D){BOTH_ENDS(params->dstPtr.ptr, params->srcPtr.ptr, params->kind),
                            .srcXInBytes = params->srcPos.x,
                            .srcY = params->srcPos.y,
                            .srcZ = params->srcPos.z,
                            .srcPitch = params->srcPtr.pitch,
                            .dstXInBytes = params->dstPos.x,
                            .dstY = params->dstPos.y,
                            .dstZ = params->dstPos.z,
                            .dstPitch = params->dstPtr.pitch,
                            .WidthInBytes = params->extent.width,
                            .Height = params->extent.height,
                            .Depth = params->extent.depth};
    return cudaSuccess;
}

int model_cudaMemcpy3DPeerAsync(const struct cudaMemcpy3DPeerParms *params, cudaStream_t stream) {
    REQUIRE(params, cudaErrorInvalidValue);
    struct cudaMemcpy3DParms ends = {params->srcArray, params->srcPos,          params->srcPtr,
                                     params->dstArray, params->dstPos,          params->dstPtr,
                                     params->extent,   cudaMemcpyDeviceToDevice};
    union peer_copy copy;
    TRY(describe_copy_node(&copy.plain, &ends));
    TRY(primary_context(params->srcDevice, &copy.peer.srcContext));
    TRY(primary_context(params->dstDevice, &copy.peer.dstContext));
    return driver()->cuMemcpy3DPeerAsync(&copy.peer, stream);
}

int model_cudaGraphAddMemcpyNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                 const cudaGraphNode_t *after, size_t count,
                                 const struct cudaMemcpy3DParms *params) {
    CUDA_MEMCPY3D copy;
    TRY(describe_copy_node(&copy, params));
    return driver()->cuGraphAddMemcpyNode(node, graph, after, count, &copy, runtime_context());
}

int model_cudaGraphMemcpyNodeSetParams(cudaGraphNode_t node,
                                       const struct cudaMemcpy3DParms *params) {
    CUDA_MEMCPY3D copy;
    TRY(describe_copy_node(&copy, params));
    return driver()->cuGraphMemcpyNodeSetParams(node, &copy);
}

int model_cudaGraphExecMemcpyNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node,
                                           const struct cudaMemcpy3DParms *params) {
    CUDA_MEMCPY3D copy;
    TRY(describe_copy_node(&copy, params));
    return driver()->cuGraphExecMemcpyNodeSetParams(exec, node, &copy, runtime_context());
}

int model_cudaGraphMemcpyNodeGetParams(cudaGraphNode_t node, struct cudaMemcpy3DParms *params) {
    CUDA_MEMCPY3D copy;
    REQUIRE(params, cudaErrorInvalidValue);
    TRY(driver()->cuGraphMemcpyNodeGetParams(node, &copy));
    bool to_device = copy.dstMemoryType == CU_MEMORYTYPE_DEVICE;
    *params = (struct cudaMemcpy3DParms){
        .srcPtr = {(void *)copy.srcDevice, copy.srcPitch, copy.WidthInBytes, copy.Height},
        .dstPtr = {(void *)copy.dstDevice, copy.dstPitch, copy.WidthInBytes, copy.Height},
        .extent = {copy.WidthInBytes, copy.Height, 1},
        .kind = copy.srcMemoryType == CU_MEMORYTYPE_DEVICE
                    ? (to_device ? cudaMemcpyDeviceToDevice : cudaMemcpyDeviceToHost)
                    : (to_device ? cudaMemcpyHostToDevice : cudaMemcpyHostToHost)};
    return cudaSuccess;
}

#define ONE_ROW(to, from, bytes, direction)                                                        \
    (&(struct cudaMemcpy3DParms){.srcPtr.ptr = (void *)(from),                                     \
                                 .dstPtr.ptr = (to),                                               \
                                 .extent = {bytes, 1, 1},                                          \
                                 .kind = (direction)})

int model_cudaGraphAddMemcpyNode1D(cudaGraphNode_t *node, cudaGraph_t graph,
                                   const cudaGraphNode_t *after, size_t count, void *to,
                                   const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    return model_cudaGraphAddMemcpyNode(node, graph, after, count, ONE_ROW(to, from, bytes, kind));
}

int model_cudaGraphMemcpyNodeSetParams1D(cudaGraphNode_t node, void *to, const void *from,
                                         size_t bytes, enum cudaMemcpyKind kind) {
    return model_cudaGraphMemcpyNodeSetParams(node, ONE_ROW(to, from, bytes, kind));
}

int model_cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t exec, cudaGraphNode_t node, void *to,
                                             const void *from, size_t bytes,
                                             enum cudaMemcpyKind kind) {
    return model_cudaGraphExecMemcpyNodeSetParams(exec, node, ONE_ROW(to, from, bytes, kind));
}
