#include "driver/memory.h"
#include "driver/stream.h"
#include "driver/transfer.h"

CUresult memset_work(struct work *work, const CUDA_MEMSET_NODE_PARAMS *params) {
    REQUIRE(params && params->width && params->height, CUDA_ERROR_INVALID_VALUE);
    unsigned int size = params->elementSize;
    REQUIRE((size == 1 || size == 2 || size == 4) && params->dst % size == 0,
            CUDA_ERROR_INVALID_VALUE);
    struct region region = memset_region(params);
    REQUIRE((region.height == 1 || region.pitch >= region.width) && memory_holds(&region),
            CUDA_ERROR_INVALID_VALUE);
    *work = (struct work){.type = CU_GRAPH_NODE_TYPE_MEMSET, .memset = *params};
    return CUDA_SUCCESS;
}

static CUresult fill(CUDA_MEMSET_NODE_PARAMS params, CUstream stream, bool blocking) {
    TRY(stream_for_work(&stream));
    if (!params.width || !params.height) {
        return CUDA_SUCCESS;
    }
    struct work work;
    TRY(memset_work(&work, &params));
    TRY(stream_enqueue(stream, &work));
    /* Even the blocking forms wait only for memory that the host can read. */
    if (blocking && !stream->capture && !memory_is_device_address(params.dst)) {
        op_synchronize(stream->tail);
    }
    return CUDA_SUCCESS;
}

CUresult model_cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t width) {
    return fill((CUDA_MEMSET_NODE_PARAMS){to, 0, value, sizeof value, width, 1}, NULL, true);
}

CUresult model_cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t width, CUstream stream) {
    return fill((CUDA_MEMSET_NODE_PARAMS){to, 0, value, sizeof value, width, 1}, stream, false);
}

CUresult model_cuMemsetD2D8_v2(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                               size_t height) {
    return fill((CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, width, height}, NULL,
                true);
}

CUresult model_cuMemsetD2D8Async(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                                 size_t height, CUstream stream) {
    return fill((CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, width, height}, stream,
                false);
}

CUresult model_cuMemsetD16_v2(CUdeviceptr to, unsigned short value, size_t width) {
    return fill((CUDA_MEMSET_NODE_PARAMS){to, 0, value, sizeof value, width, 1}, NULL, true);
}

CUresult model_cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t width,
                                CUstream stream) {
    return fill((CUDA_MEMSET_NODE_PARAMS){to, 0, value, sizeof value, width, 1}, stream, false);
}

CUresult model_cuMemsetD2D16_v2(CUdeviceptr to, size_t pitch, unsigned short value, size_t width,
                                size_t height) {
    return fill((CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, width, height}, NULL,
                true);
}

CUresult model_cuMemsetD2D16Async(CUdeviceptr to, size_t pitch, unsigned short value, size_t width,
                                  size_t height, CUstream stream) {
    return fill((CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, width, height}, stream,
                false);
}

CUresult model_cuMemsetD32_v2(CUdeviceptr to, unsigned int value, size_t width) {
    return fill((CUDA_MEMSET_NODE_PARAMS){to, 0, value, sizeof value, width, 1}, NULL, true);
}

CUresult model_cuMemsetD32Async(CUdeviceptr to, unsigned int value, size_t width, CUstream stream) {
    return fill((CUDA_MEMSET_NODE_PARAMS){to, 0, value, sizeof value, width, 1}, stream, false);
}

CUresult model_cuMemsetD2D32_v2(CUdeviceptr to, size_t pitch, unsigned int value, size_t width,
                                size_t height) {
    return fill((CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, width, height}, NULL,
                true);
}

CUresult model_cuMemsetD2D32Async(CUdeviceptr to, size_t pitch, unsigned int value, size_t width,
                                  size_t height, CUstream stream) {
    return fill((CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, width, height}, stream,
                false);
}
