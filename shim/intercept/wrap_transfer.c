/* Asynchronous copies and memsets, through the runtime and through the driver. */
#include "shim/intercept/visit.h"
#include "shim/route.h"

#include <cuda_runtime_api.h>

/* The body of a wrapper. Both APIs report success as zero. */
#define TRANSFER(function, description, ...)                                                       \
    VISIT();                                                                                       \
    struct transfer transfer = description;                                                        \
    transfer.stream = home_stream(visit.binding, stream);                                          \
    struct transfer_route route;                                                                   \
    route_transfer_begin(&route, &transfer);                                                       \
    __typeof__(function(__VA_ARGS__, stream)) status = REAL(function)(__VA_ARGS__, stream);        \
    route_transfer_end(&route, status == 0);                                                       \
    return status

static struct transfer fill(uint64_t to, size_t pitch, size_t elements, size_t element_size,
                            size_t height) {
    uint64_t width = elements <= SIZE_MAX / element_size ? elements * element_size : 0;
    return (struct transfer){
        .destination = to, .destination_pitch = pitch, .width = width, .height = height};
}

static struct transfer copy(uint64_t to, size_t to_pitch, uint64_t from, size_t from_pitch,
                            size_t width, size_t height) {
    struct transfer transfer = fill(to, to_pitch, width, 1, height);
    transfer.has_source = true;
    transfer.source = from;
    transfer.source_pitch = from_pitch;
    return transfer;
}

static struct transfer runtime_copy(enum cudaMemcpyKind kind, void *to, size_t to_pitch,
                                    const void *from, size_t from_pitch, size_t width,
                                    size_t height) {
    return kind == cudaMemcpyDeviceToDevice || kind == cudaMemcpyDefault
               ? copy((uintptr_t)to, to_pitch, (uintptr_t)from, from_pitch, width, height)
               : (struct transfer){0};
}

static bool is_addressed(CUmemorytype type) {
    return type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_UNIFIED;
}

static struct transfer driver_copy(const CUDA_MEMCPY2D *plan) {
    if (plan == NULL || !is_addressed(plan->dstMemoryType) || !is_addressed(plan->srcMemoryType)) {
        return (struct transfer){0};
    }
    return copy(plan->dstDevice + plan->dstY * plan->dstPitch + plan->dstXInBytes, plan->dstPitch,
                plan->srcDevice + plan->srcY * plan->srcPitch + plan->srcXInBytes, plan->srcPitch,
                plan->WidthInBytes, plan->Height);
}

DECLARE_WRAPPER(cudaMemcpyAsync);
cudaError_t wrap_cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                                 cudaStream_t stream) {
    TRANSFER(cudaMemcpyAsync, runtime_copy(kind, to, 0, from, 0, bytes, 1), to, from, bytes, kind);
}

DECLARE_WRAPPER(cudaMemcpy2DAsync);
cudaError_t wrap_cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                                   size_t width, size_t height, enum cudaMemcpyKind kind,
                                   cudaStream_t stream) {
    TRANSFER(cudaMemcpy2DAsync, runtime_copy(kind, to, to_pitch, from, from_pitch, width, height),
             to, to_pitch, from, from_pitch, width, height, kind);
}

DECLARE_WRAPPER(cudaMemsetAsync);
cudaError_t wrap_cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream) {
    TRANSFER(cudaMemsetAsync, fill((uintptr_t)to, 0, bytes, 1, 1), to, value, bytes);
}

DECLARE_WRAPPER(cudaMemset2DAsync);
cudaError_t wrap_cudaMemset2DAsync(void *to, size_t pitch, int value, size_t width, size_t height,
                                   cudaStream_t stream) {
    TRANSFER(cudaMemset2DAsync, fill((uintptr_t)to, pitch, width, 1, height), to, pitch, value,
             width, height);
}

DECLARE_WRAPPER(cuMemcpyAsync);
CUresult wrap_cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    TRANSFER(cuMemcpyAsync, copy(to, 0, from, 0, bytes, 1), to, from, bytes);
}

DECLARE_WRAPPER(cuMemcpyDtoDAsync_v2);
CUresult wrap_cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                                   CUstream stream) {
    TRANSFER(cuMemcpyDtoDAsync_v2, copy(to, 0, from, 0, bytes, 1), to, from, bytes);
}

DECLARE_WRAPPER(cuMemcpy2DAsync_v2);
CUresult wrap_cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *plan, CUstream stream) {
    TRANSFER(cuMemcpy2DAsync_v2, driver_copy(plan), plan);
}

#define DEFINE_MEMSETS(bits)                                                                       \
    DECLARE_WRAPPER(cuMemsetD##bits##Async);                                                       \
    CUresult wrap_cuMemsetD##bits##Async(CUdeviceptr to, uint##bits##_t value, size_t count,       \
                                         CUstream stream) {                                        \
        TRANSFER(cuMemsetD##bits##Async, fill(to, 0, count, sizeof value, 1), to, value, count);   \
    }                                                                                              \
    DECLARE_WRAPPER(cuMemsetD2D##bits##Async);                                                     \
    CUresult wrap_cuMemsetD2D##bits##Async(CUdeviceptr to, size_t pitch, uint##bits##_t value,     \
                                           size_t width, size_t height, CUstream stream) {         \
        TRANSFER(cuMemsetD2D##bits##Async, fill(to, pitch, width, sizeof value, height), to,       \
                 pitch, value, width, height);                                                     \
    }

DEFINE_MEMSETS(8)
DEFINE_MEMSETS(16)
DEFINE_MEMSETS(32)
