/* Choosing, describing and resetting devices. */
#include "runtime/properties.h"

int bare_cudaGetDeviceCount(int *count) {
    REQUIRE(count, cudaErrorInvalidValue);
    *count = 0;
    TRY(driver_init());
    return driver()->cuDeviceGetCount(count);
}

int bare_cudaGetDevice(int *device) {
    CUcontext context;
    REQUIRE(device, cudaErrorInvalidValue);
    TRY(driver_init());
    TRY(driver()->cuCtxGetCurrent(&context));
    *device = 0;
    return context ? (int)driver()->cuCtxGetDevice(device) : cudaSuccess;
}

int bare_cudaSetDevice(int device) {
    CUcontext context;
    TRY(primary_context(device, &context));
    return driver()->cuCtxSetCurrent(context);
}

int bare_cudaInitDevice(int device, unsigned int device_flags, unsigned int flags) {
    CUcontext context;
    REQUIRE(flags <= cudaInitDeviceFlagsAreValid, cudaErrorInvalidValue);
    TRY(primary_context(device, &context));
    return flags ? (int)driver()->cuDevicePrimaryCtxSetFlags(device, device_flags) : cudaSuccess;
}

int bare_cudaSetDeviceFlags(unsigned int flags) {
    int device;
    TRY(bare_cudaGetDevice(&device));
    return driver()->cuDevicePrimaryCtxSetFlags(device, flags);
}

int bare_cudaDeviceReset(void) {
    int device;
    TRY(bare_cudaGetDevice(&device));
    return driver()->cuDevicePrimaryCtxReset(device);
}

static int peer_context(int peer, CUcontext *context) {
    int device;
    TRY(bare_cudaGetDevice(&device));
    REQUIRE(peer != device, cudaErrorInvalidDevice);
    return primary_context(peer, context);
}

int model_cudaDeviceEnablePeerAccess(int peer, unsigned int flags) {
    CUcontext context;
    TRY(peer_context(peer, &context));
    return driver()->cuCtxEnablePeerAccess(context, flags);
}

int model_cudaDeviceDisablePeerAccess(int peer) {
    CUcontext context;
    TRY(peer_context(peer, &context));
    return driver()->cuCtxDisablePeerAccess(context);
}

int device_identity(int device, char name[256], CUuuid *uuid, size_t *total_bytes) {
    TRY(driver_init());
    TRY(driver()->cuDeviceGetName(name, 256, device));
    TRY(driver()->cuDeviceGetUuid(uuid, device));
    return driver()->cuDeviceTotalMem(total_bytes, device);
}

int device_attribute(CUdevice_attribute attribute, int device) {
    int value = 0;
    (void)driver()->cuDeviceGetAttribute(&value, attribute, device);
    return value;
}

int bare_cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    REQUIRE(properties, cudaErrorInvalidValue);
    FILL_PROPERTIES(properties, device);
    properties->memoryPoolsSupported = ATTRIBUTE(MEMORY_POOLS_SUPPORTED);
    properties->clusterLaunch = ATTRIBUTE(CLUSTER_LAUNCH);
    return cudaSuccess;
}
