/* A stream's attributes. All are hints: they are checked, stored and captured, and no more. */
#include "driver/device.h"
#include "driver/kernel.h"
#include "driver/stream.h"

void stream_set_priority(CUstream stream, int priority) {
    stream->priority = priority > 0 ? 0 : priority < HIGHEST_PRIORITY ? HIGHEST_PRIORITY : priority;
}

static CUresult get(CUstream stream, CUstreamAttrID id, CUstreamAttrValue *value) {
    switch (id) {
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
        value->accessPolicyWindow = stream->window;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY:
        value->syncPolicy = stream->sync_policy;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
        value->priority = stream->priority;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
        value->memSyncDomainMap = stream->domain_map;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
        value->memSyncDomain = stream->domain;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING:
        value->nvlinkUtilCentricScheduling = stream->nvlink_scheduling;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

static void pass_on(CUstream stream, struct kernel_work *kernel, CUstreamAttrID id, bool was_set) {
    CUstreamAttrValue value = {{0}};
    if (was_set && !kernel_has_attribute(kernel, id) && get(stream, id, &value) == CUDA_SUCCESS) {
        kernel_set_attribute(kernel, id, &value);
    }
}

void stream_pass_on_attributes(CUstream stream, struct kernel_work *kernel) {
    pass_on(stream, kernel, CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, stream->window.num_bytes);
    pass_on(stream, kernel, CU_LAUNCH_ATTRIBUTE_PRIORITY, stream->priority);
    pass_on(stream, kernel, CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP,
            stream->domain_map.default_ != 0 || stream->domain_map.remote != 1);
    pass_on(stream, kernel, CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN, stream->domain);
    pass_on(stream, kernel, CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING,
            stream->nvlink_scheduling);
}

CUresult model_cuStreamGetAttribute(CUstream stream, CUstreamAttrID id, CUstreamAttrValue *value) {
    REQUIRE(value, CUDA_ERROR_INVALID_VALUE);
    TRY(stream_resolve(&stream));
    return get(stream, id, value);
}

static bool is_valid_window(const CUaccessPolicyWindow *window) {
    size_t largest = (size_t)device_attribute(CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE);
    return window->num_bytes <= largest && window->hitRatio >= 0 && window->hitRatio <= 1 &&
           window->hitProp <= CU_ACCESS_PROPERTY_PERSISTING &&
           window->missProp <= CU_ACCESS_PROPERTY_STREAMING;
}

static bool is_valid_map(CUlaunchMemSyncDomainMap map) {
    int domains = device_attribute(CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT);
    return map.default_ < domains && map.remote < domains;
}

CUresult model_cuStreamSetAttribute(CUstream stream, CUstreamAttrID id,
                                    const CUstreamAttrValue *value) {
    REQUIRE(value, CUDA_ERROR_INVALID_VALUE);
    TRY(stream_resolve(&stream));
    switch (id) {
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
        REQUIRE(is_valid_window(&value->accessPolicyWindow), CUDA_ERROR_INVALID_VALUE);
        stream->window = value->accessPolicyWindow;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY:
        REQUIRE(value->syncPolicy >= CU_SYNC_POLICY_AUTO &&
                    value->syncPolicy <= CU_SYNC_POLICY_BLOCKING_SYNC,
                CUDA_ERROR_INVALID_VALUE);
        stream->sync_policy = value->syncPolicy;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
        stream_set_priority(stream, value->priority);
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
        REQUIRE(is_valid_map(value->memSyncDomainMap), CUDA_ERROR_INVALID_VALUE);
        stream->domain_map = value->memSyncDomainMap;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
        REQUIRE(value->memSyncDomain <= CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE, CUDA_ERROR_INVALID_VALUE);
        stream->domain = value->memSyncDomain;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING:
        REQUIRE(value->nvlinkUtilCentricScheduling <= 1, CUDA_ERROR_INVALID_VALUE);
        stream->nvlink_scheduling = value->nvlinkUtilCentricScheduling;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult model_cuStreamCopyAttributes(CUstream to, CUstream from) {
    TRY(stream_resolve(&to));
    TRY(stream_resolve(&from));
    REQUIRE(to->context == from->context, CUDA_ERROR_INVALID_VALUE);
    to->priority = from->priority;
    to->window = from->window;
    to->sync_policy = from->sync_policy;
    to->domain_map = from->domain_map;
    to->domain = from->domain;
    to->nvlink_scheduling = from->nvlink_scheduling;
    return CUDA_SUCCESS;
}
