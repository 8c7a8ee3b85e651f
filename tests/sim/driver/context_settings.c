/* A context's limits, cache preference and peers. They are checked and stored, and no more. */
#include "driver/capture.h"
#include "driver/context.h"
#include "driver/device.h"

enum {
    LARGEST_STACK_BYTES = 512 << 10,
    LARGEST_L2_FETCH_BYTES = 128
};

void context_reset_settings(CUcontext context) {
    VECTOR_FREE(context->settings.peers);
    context->settings =
        (struct context_settings){.limits = {[CU_LIMIT_STACK_SIZE] = KIB,
                                             [CU_LIMIT_PRINTF_FIFO_SIZE] = MIB,
                                             [CU_LIMIT_MALLOC_HEAP_SIZE] = 8 * MIB,
                                             [CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048,
                                             [CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64}};
}

static CUresult find_limit(CUlimit limit, size_t **value) {
    CUcontext context;
    TRY(context_current(&context));
    REQUIRE(limit < CU_LIMIT_MAX, CUDA_ERROR_INVALID_VALUE);
    /* Compute capability 9.0 dropped the first, and the rest are about sharing with graphics. */
    REQUIRE(limit != CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH && limit < CU_LIMIT_SHMEM_SIZE,
            CUDA_ERROR_UNSUPPORTED_LIMIT);
    *value = &context->settings.limits[limit];
    return CUDA_SUCCESS;
}

CUresult model_cuCtxGetLimit(size_t *value, CUlimit limit) {
    size_t *stored;
    REQUIRE(value, CUDA_ERROR_INVALID_VALUE);
    TRY(find_limit(limit, &stored));
    *value = *stored;
    return CUDA_SUCCESS;
}

CUresult model_cuCtxSetLimit(CUlimit limit, size_t value) {
    size_t *stored;
    TRY(find_limit(limit, &stored));
    if (limit == CU_LIMIT_PERSISTING_L2_CACHE_SIZE) {
        value = min_u64(
            value, (uint64_t)device_attribute(CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE));
    } else if (limit == CU_LIMIT_MAX_L2_FETCH_GRANULARITY) {
        REQUIRE(value <= LARGEST_L2_FETCH_BYTES, CUDA_ERROR_INVALID_VALUE);
    } else {
        REQUIRE(limit != CU_LIMIT_STACK_SIZE || value <= LARGEST_STACK_BYTES,
                CUDA_ERROR_INVALID_VALUE);
        /* These limits size buffers in device memory. */
        TRY(capture_check_unsafe_call());
    }
    *stored = value;
    return CUDA_SUCCESS;
}

/* There is no cache to reset. */
CUresult model_cuCtxResetPersistingL2Cache(void) {
    CUcontext context;
    return context_current(&context);
}

CUresult model_cuCtxGetCacheConfig(CUfunc_cache *config) {
    CUcontext context;
    REQUIRE(config, CUDA_ERROR_INVALID_VALUE);
    TRY(context_current(&context));
    *config = context->settings.cache_config;
    return CUDA_SUCCESS;
}

CUresult model_cuCtxSetCacheConfig(CUfunc_cache config) {
    CUcontext context;
    REQUIRE(config <= CU_FUNC_CACHE_PREFER_EQUAL, CUDA_ERROR_INVALID_VALUE);
    TRY(context_current(&context));
    context->settings.cache_config = config;
    return CUDA_SUCCESS;
}

static CUresult check_peer(CUcontext peer, CUcontext *context, bool *enabled) {
    TRY(context_current(context));
    REQUIRE(object_is(peer, OBJECT_CONTEXT) && peer != *context, CUDA_ERROR_INVALID_CONTEXT);
    *enabled = false;
    for (size_t i = 0; i < (*context)->settings.peers.count; i++) {
        *enabled = *enabled || (*context)->settings.peers.items[i] == peer->incarnation;
    }
    return CUDA_SUCCESS;
}

CUresult model_cuCtxEnablePeerAccess(CUcontext peer, unsigned int flags) {
    CUcontext context;
    bool enabled;
    TRY(check_peer(peer, &context, &enabled));
    REQUIRE(!flags, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(peer->device != context->device, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    REQUIRE(!enabled, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    VECTOR_PUSH(context->settings.peers, peer->incarnation);
    return CUDA_SUCCESS;
}

CUresult model_cuCtxDisablePeerAccess(CUcontext peer) {
    CUcontext context;
    bool enabled;
    TRY(check_peer(peer, &context, &enabled));
    REQUIRE(enabled, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
    VECTOR_REMOVE(context->settings.peers, peer->incarnation);
    return CUDA_SUCCESS;
}
