/* Settings of devices, streams, pools and kernels. */
#include "support.h"

CASE(stream_attributes_are_kept_copied_and_captured) {
    cudaStream_t first = new_stream(0), second = new_stream(0);
    cudaStreamAttrValue value = {.accessPolicyWindow = {device_buffer(BYTES), BYTES, 0.5F,
                                                        cudaAccessPropertyPersisting,
                                                        cudaAccessPropertyPersisting}};
    CHECK(cudaStreamSetAttribute(first, cudaStreamAttributeAccessPolicyWindow, &value) ==
          cudaErrorInvalidValue);
    value.accessPolicyWindow.missProp = cudaAccessPropertyStreaming;
    OK(cudaStreamSetAttribute(first, cudaStreamAttributeAccessPolicyWindow, &value));
    OK(cudaStreamSetAttribute(first, cudaStreamAttributePriority,
                              &(cudaStreamAttrValue){.priority = -99}));
    CHECK(cudaStreamGetAttribute(first, cudaLaunchAttributeCooperative, &value) ==
          cudaErrorInvalidValue);
    OK(cudaStreamCopyAttributes(second, first));
    int priority, greatest;
    OK(cudaDeviceGetStreamPriorityRange(NULL, &greatest));
    OK(cudaStreamGetPriority(second, &priority));
    OK(cudaStreamGetAttribute(second, cudaStreamAttributeSynchronizationPolicy, &value));
    CHECK(priority == greatest && value.syncPolicy == cudaSyncPolicyAuto);

    begin_capture(second);
    launch_foreign(second);
    cudaGraphNode_t node;
    OK(cudaGraphGetNodes(end_capture(second), &node, &(size_t){1}));
    OK(cudaGraphKernelNodeGetAttribute(node, cudaLaunchAttributeAccessPolicyWindow, &value));
    CHECK(value.accessPolicyWindow.num_bytes == BYTES);
}

RULE(an_attachment_cannot_be_captured, "illegal-capture") {
    cudaStream_t stream = new_stream(0);
    void *x;
    OK(cudaMallocManaged(&x, BYTES, cudaMemAttachHost));
    CHECK(cudaStreamAttachMemAsync(NULL, x, 0, cudaMemAttachSingle) == cudaErrorInvalidValue);
    CHECK(cudaStreamAttachMemAsync(stream, x, 1, cudaMemAttachSingle) == cudaErrorInvalidValue);
    CHECK(cudaStreamAttachMemAsync(stream, device_buffer(BYTES), 0, cudaMemAttachGlobal) ==
          cudaErrorInvalidValue);
    if (wrong) {
        begin_capture(stream);
    }
    OK(cudaStreamAttachMemAsync(stream, x, BYTES, cudaMemAttachSingle));
}

CASE(limits_and_preferences_last_until_a_reset) {
    size_t bytes;
    enum cudaFuncCache config;
    OK(cudaDeviceSetLimit(cudaLimitStackSize, BYTES));
    OK(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
    OK(cudaDeviceGetLimit(&bytes, cudaLimitStackSize));
    OK(cudaDeviceGetCacheConfig(&config));
    CHECK(bytes == BYTES && config == cudaFuncCachePreferL1);
    CHECK(cudaDeviceSetLimit(cudaLimitDevRuntimeSyncDepth, 4) == cudaErrorUnsupportedLimit);
    CHECK(cuFuncSetCacheConfig(load_kernel("k"), (CUfunc_cache)9) == CUDA_ERROR_INVALID_VALUE);

    struct cudaDeviceProp properties;
    OK(cudaGetDeviceProperties(&properties, 0));
    OK(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, SIZE_MAX));
    OK(cudaDeviceGetLimit(&bytes, cudaLimitPersistingL2CacheSize));
    CHECK(bytes && bytes == (size_t)properties.persistingL2CacheMaxSize);
    OK(cudaCtxResetPersistingL2Cache());

    OK(cudaDeviceReset());
    OK(cudaDeviceGetLimit(&bytes, cudaLimitStackSize));
    CHECK(bytes == 1024);
}

CASE(pinned_memory_remembers_its_flags) {
    void *pinned;
    unsigned int flags;
    OK(cudaHostAlloc(&pinned, BYTES, cudaHostAllocMapped));
    OK(cudaHostGetFlags(&flags, (char *)pinned + 1));
    CHECK(flags == cudaHostAllocMapped);
    CHECK(cudaHostGetFlags(&flags, device_buffer(BYTES)) == cudaErrorInvalidValue);
}

CASE(a_cooperative_grid_must_fit_at_once) {
    CUfunction kernel = load_kernel("k");
    int blocks, processors;
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 256, 0));
    OK(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
    unsigned int most = (unsigned int)(blocks * processors);
    OK(cuLaunchCooperativeKernel(kernel, most, 1, 1, 256, 1, 1, 0, NULL, NULL));
    CHECK(cuLaunchCooperativeKernel(kernel, most + 1, 1, 1, 256, 1, 1, 0, NULL, NULL) ==
          CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
}

CASE(two_devices_are_initialized_without_being_chosen) {
    int device, active;
    unsigned int flags;
    OK(cudaInitDevice(1, cudaDeviceScheduleYield, cudaInitDeviceFlagsAreValid));
    OK(cudaGetDevice(&device));
    OK(cuDevicePrimaryCtxGetState(1, &flags, &active));
    CHECK(device == 0 && active && flags == cudaDeviceScheduleYield);
    CHECK(cudaInitDevice(2, 0, 0) == cudaErrorInvalidDevice);
}

CASE(two_devices_switch_peer_access_once) {
    CHECK(cudaDeviceDisablePeerAccess(1) == cudaErrorPeerAccessNotEnabled);
    CHECK(cudaDeviceEnablePeerAccess(0, 0) == cudaErrorInvalidDevice);
    OK(cudaDeviceEnablePeerAccess(1, 0));
    CHECK(cudaDeviceEnablePeerAccess(1, 0) == cudaErrorPeerAccessAlreadyEnabled);
    OK(cudaDeviceDisablePeerAccess(1));
    OK(cudaDeviceEnablePeerAccess(1, 0));
}

RULE(two_devices_are_ordered_by_a_blocking_peer_copy, "race") {
    void *x = device_buffer(BYTES);
    fill(x, 6, new_stream(cudaStreamNonBlocking));
    OK(cudaSetDevice(1));
    void *y = device_buffer(BYTES);
    OK(wrong ? cudaMemcpyPeerAsync(y, 1, x, 0, BYTES, NULL) : cudaMemcpyPeer(y, 1, x, 0, BYTES));
    OK(cudaSetDevice(0));
    fill(x, 7, new_stream(cudaStreamNonBlocking));
    CHECK(first_byte(y) == 6);
}

CASE(two_devices_keep_their_own_pools) {
    struct cudaMemPoolProps properties = {.allocType = cudaMemAllocationTypePinned,
                                          .location = {cudaMemLocationTypeDevice, 1}};
    cudaMemPool_t pool, found, usual;
    OK(cudaMemPoolCreate(&pool, &properties));
    CHECK(cudaDeviceSetMemPool(0, pool) == cudaErrorInvalidValue);
    OK(cudaDeviceSetMemPool(1, pool));
    OK(cudaDeviceGetMemPool(&found, 1));
    CHECK(found == pool);

    struct cudaMemAccessDesc access = {{cudaMemLocationTypeDevice, 0},
                                       cudaMemAccessFlagsProtReadWrite};
    enum cudaMemAccessFlags before, after;
    OK(cudaMemPoolGetAccess(&before, pool, &access.location));
    OK(cudaMemPoolSetAccess(pool, &access, 1));
    OK(cudaMemPoolGetAccess(&after, pool, &access.location));
    CHECK(before == cudaMemAccessFlagsProtNone && after == cudaMemAccessFlagsProtReadWrite);
    access = (struct cudaMemAccessDesc){properties.location, cudaMemAccessFlagsProtNone};
    CHECK(cudaMemPoolSetAccess(pool, &access, 1) == cudaErrorInvalidValue);

    OK(cudaMemPoolDestroy(pool));
    OK(cudaDeviceGetMemPool(&found, 1));
    OK(cudaDeviceGetDefaultMemPool(&usual, 1));
    CHECK(found == usual);
}
