#include "common/peer_copy.h"
#include "driver/capture.h"
#include "driver/context.h"
#include "driver/memory.h"
#include "driver/queue.h"
#include "driver/stream.h"
#include "driver/transfer.h"

static CUresult check_side(const struct region *region, CUmemorytype type) {
    if (type == CU_MEMORYTYPE_ARRAY) {
        fault_unmodelled("a copy of a CUDA array");
    }
    REQUIRE(region->address && (region->height == 1 || region->pitch >= region->width),
            CUDA_ERROR_INVALID_VALUE);
    bool valid =
        memory_is_pageable(region->address) ? type != CU_MEMORYTYPE_DEVICE : memory_holds(region);
    return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult copy_work(struct work *work, const CUDA_MEMCPY3D *params) {
    REQUIRE(params && params->WidthInBytes && params->Height && params->Depth,
            CUDA_ERROR_INVALID_VALUE);
    if (params->Depth > 1 || params->srcZ || params->dstZ) {
        fault_unmodelled("a three-dimensional copy");
    }
    uint64_t from =
        params->srcMemoryType == CU_MEMORYTYPE_HOST ? (uint64_t)params->srcHost : params->srcDevice;
    uint64_t to =
        params->dstMemoryType == CU_MEMORYTYPE_HOST ? (uint64_t)params->dstHost : params->dstDevice;
    *work = (struct work){
        .type = CU_GRAPH_NODE_TYPE_MEMCPY,
        .copy.from = {from + params->srcY * params->srcPitch + params->srcXInBytes,
                      params->WidthInBytes, params->Height, params->srcPitch, 1, 0},
        .copy.to = {to + params->dstY * params->dstPitch + params->dstXInBytes,
                    params->WidthInBytes, params->Height, params->dstPitch, 1, 0},
    };
    TRY(check_side(&work->copy.from, params->srcMemoryType));
    return check_side(&work->copy.to, params->dstMemoryType);
}

static void stage_source(struct copy_work *copy) {
    struct region *from = &copy->from;
    char *staging = allocate(from->width * from->height);
    for (uint64_t row = 0; row < from->height; row++) {
        memcpy(staging + row * from->width, (const char *)from->address + row * from->pitch,
               from->width);
    }
    copy->staging = staging;
    from->address = (uint64_t)staging;
    from->pitch = from->width;
}

/* Follows "API synchronization behavior" in the driver manual, and promises no more than it. */
static CUresult copy(const CUDA_MEMCPY3D *params, CUstream stream, bool blocking) {
    TRY(stream_for_work(&stream));
    if (!params->WidthInBytes || !params->Height) {
        return CUDA_SUCCESS;
    }
    struct work work;
    TRY(copy_work(&work, params));
    if (stream->capture) {
        return blocking ? capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                             "a blocking copy cannot be captured")
                        : stream_enqueue(stream, &work);
    }
    bool from_device = memory_is_device_address(work.copy.from.address),
         to_device = memory_is_device_address(work.copy.to.address);
    bool from_pageable = memory_is_pageable(work.copy.from.address),
         to_pageable = memory_is_pageable(work.copy.to.address);
    if (blocking && !(from_device && to_device)) {
        TRY(capture_check_unsafe_call());
    }
    if (blocking && from_pageable) {
        stream_finish(stream);
    }
    if (from_pageable) {
        stage_source(&work.copy);
    }
    TRY(stream_enqueue(stream, &work));

    struct op *op = NULL;
    op_assign(&op, stream->tail);
    if (blocking && !(to_device && (from_device || from_pageable))) {
        op_synchronize(op);
    } else if (to_pageable) {
        /* Real drivers finish such a copy before they return, though they do not promise to. */
        queue_wait(op);
    }
    op_release(op);
    return CUDA_SUCCESS;
}

static CUresult copy_bytes(CUmemorytype to_type, uint64_t to, CUmemorytype from_type, uint64_t from,
                           size_t bytes, CUstream stream, bool blocking) {
    CUDA_MEMCPY3D params = {.srcMemoryType = from_type,
                            .srcHost = (const void *)from,
                            .srcDevice = from,
                            .dstMemoryType = to_type,
                            .dstHost = (void *)to,
                            .dstDevice = to,
                            .WidthInBytes = bytes,
                            .Height = 1,
                            .Depth = 1};
    return copy(&params, stream, blocking);
}

static CUresult copy_rows(const CUDA_MEMCPY2D *rows, CUstream stream, bool blocking) {
    REQUIRE(rows, CUDA_ERROR_INVALID_VALUE);
    CUDA_MEMCPY3D params = {.srcXInBytes = rows->srcXInBytes,
                            .srcY = rows->srcY,
                            .srcMemoryType = rows->srcMemoryType,
                            .srcHost = rows->srcHost,
                            .srcDevice = rows->srcDevice,
                            .srcPitch = rows->srcPitch,
                            .dstXInBytes = rows->dstXInBytes,
                            .dstY = rows->dstY,
                            .dstMemoryType = rows->dstMemoryType,
                            .dstHost = rows->dstHost,
                            .dstDevice = rows->dstDevice,
                            .dstPitch = rows->dstPitch,
                            .WidthInBytes = rows->WidthInBytes,
                            .Height = rows->Height,
                            .Depth = 1};
    return copy(&params, stream, blocking);
}

#define ANY CU_MEMORYTYPE_UNIFIED
#define HOST CU_MEMORYTYPE_HOST
#define DEVICE CU_MEMORYTYPE_DEVICE

CUresult model_cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    return copy_bytes(ANY, to, ANY, from, bytes, NULL, true);
}

CUresult model_cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return copy_bytes(ANY, to, ANY, from, bytes, stream, false);
}

CUresult model_cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes) {
    return copy_bytes(DEVICE, to, HOST, (uint64_t)from, bytes, NULL, true);
}

CUresult model_cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes,
                                    CUstream stream) {
    return copy_bytes(DEVICE, to, HOST, (uint64_t)from, bytes, stream, false);
}

CUresult model_cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes) {
    return copy_bytes(HOST, (uint64_t)to, DEVICE, from, bytes, NULL, true);
}

CUresult model_cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return copy_bytes(HOST, (uint64_t)to, DEVICE, from, bytes, stream, false);
}

CUresult model_cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    return copy_bytes(DEVICE, to, DEVICE, from, bytes, NULL, true);
}

CUresult model_cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                                    CUstream stream) {
    return copy_bytes(DEVICE, to, DEVICE, from, bytes, stream, false);
}

CUresult model_cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                                 CUcontext from_context, size_t bytes, CUstream stream) {
    REQUIRE(object_is(to_context, OBJECT_CONTEXT) && object_is(from_context, OBJECT_CONTEXT),
            CUDA_ERROR_INVALID_CONTEXT);
    return copy_bytes(DEVICE, to, DEVICE, from, bytes, stream, false);
}

CUresult model_cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER *peer, CUstream stream) {
    REQUIRE(peer, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(object_is(peer->dstContext, OBJECT_CONTEXT) &&
                object_is(peer->srcContext, OBJECT_CONTEXT),
            CUDA_ERROR_INVALID_CONTEXT);
    return copy(&(union peer_copy){.peer = *peer}.plain, stream, false);
}

/* The host does not wait, but the copy is ordered with all work in the three contexts. */
CUresult model_cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                            CUcontext from_context, size_t bytes) {
    CUstream stream = NULL;
    TRY(stream_for_work(&stream));
    CUcontext contexts[] = {stream->context, to_context, from_context};
    for (size_t i = 0; i < COUNT_OF(contexts); i++) {
        REQUIRE(object_is(contexts[i], OBJECT_CONTEXT) && contexts[i]->active,
                CUDA_ERROR_INVALID_CONTEXT);
        TRY(capture_forbid_in_context(contexts[i]));
    }
    for (size_t i = 0; i < COUNT_OF(contexts); i++) {
        struct op *pending = context_mark(contexts[i]);
        stream_add_marker(stream, pending);
        op_release(pending);
    }
    TRY(copy_bytes(DEVICE, to, DEVICE, from, bytes, stream, false));
    for (size_t i = 0; i < COUNT_OF(contexts); i++) {
        op_assign(&contexts[i]->barrier, stream->tail);
    }
    return CUDA_SUCCESS;
}

CUresult model_cuMemcpy2D_v2(const CUDA_MEMCPY2D *rows) {
    return copy_rows(rows, NULL, true);
}

CUresult model_cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D *rows) {
    return copy_rows(rows, NULL, true);
}

CUresult model_cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *rows, CUstream stream) {
    return copy_rows(rows, stream, false);
}

static CUresult check_batch_attributes(size_t copies, const CUmemcpyAttributes *attributes,
                                       const size_t *firsts, size_t count) {
    REQUIRE(attributes && firsts && count, CUDA_ERROR_INVALID_VALUE);
    for (size_t i = 0; i < count; i++) {
        REQUIRE((i ? firsts[i] > firsts[i - 1] : firsts[i] == 0) && firsts[i] < copies &&
                    attributes[i].srcAccessOrder >= CU_MEMCPY_SRC_ACCESS_ORDER_STREAM &&
                    attributes[i].srcAccessOrder <= CU_MEMCPY_SRC_ACCESS_ORDER_ANY,
                CUDA_ERROR_INVALID_VALUE);
    }
    return CUDA_SUCCESS;
}

/* A pageable source is read during the call, and any other in the stream's order. */
CUresult model_cuMemcpyBatchAsync_v2(CUdeviceptr *to, CUdeviceptr *from, size_t *bytes,
                                     size_t count, CUmemcpyAttributes *attributes, size_t *firsts,
                                     size_t attribute_count, CUstream stream) {
    TRY(stream_for_work(&stream));
    REQUIRE(to && from && bytes && !stream_is_legacy(stream), CUDA_ERROR_INVALID_VALUE);
    TRY(check_batch_attributes(count, attributes, firsts, attribute_count));
    if (stream->capture) {
        fault_unmodelled("capturing a batch of copies");
    }
    struct work *works = allocate(count * sizeof *works);
    CUresult status = CUDA_SUCCESS;
    for (size_t i = 0; status == CUDA_SUCCESS && i < count; i++) {
        status = copy_work(&works[i], &(CUDA_MEMCPY3D){.srcMemoryType = ANY,
                                                       .srcDevice = from[i],
                                                       .dstMemoryType = ANY,
                                                       .dstDevice = to[i],
                                                       .WidthInBytes = bytes[i],
                                                       .Height = 1,
                                                       .Depth = 1});
    }
    for (size_t i = 0; status == CUDA_SUCCESS && i < count; i++) {
        if (memory_is_pageable(from[i])) {
            stage_source(&works[i].copy);
        }
    }
    if (status == CUDA_SUCCESS) {
        stream_enqueue_unordered(stream, works, count);
    }
    free(works);
    return status;
}

CUresult model_cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *bytes, size_t count,
                                  CUmemcpyAttributes *attributes, size_t *firsts,
                                  size_t attribute_count, size_t *failed, CUstream stream) {
    if (failed) {
        *failed = SIZE_MAX;
    }
    return model_cuMemcpyBatchAsync_v2(to, from, bytes, count, attributes, firsts, attribute_count,
                                       stream);
}
