#include "runtime/runtime.h"

#define RUNTIME_VERSION (SIM_MAJOR == 12 ? 12090 : 13000)

static _Thread_local cudaError_t last_error;
static _Thread_local CUcontext context;

int runtime_enter(bool per_thread, bool needs_context) {
    per_thread_default = per_thread;
    return needs_context ? (int)ensure_context(&context) : 0;
}

cudaError_t runtime_leave(int status) {
    if (status != cudaSuccess && status != cudaErrorNotReady) {
        last_error = (cudaError_t)status;
    }
    return (cudaError_t)status;
}

CUcontext runtime_context(void) {
    return context;
}

cudaError_t cudaPeekAtLastError(void) {
    return last_error;
}

cudaError_t cudaGetLastError(void) {
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

const char *cudaGetErrorName(cudaError_t error) {
    const char *name = error_name((int)error);
    return name ? name : "unrecognized error code";
}

const char *cudaGetErrorString(cudaError_t error) {
    return error == cudaSuccess ? "no error" : cudaGetErrorName(error);
}

int bare_cudaRuntimeGetVersion(int *version) {
    REQUIRE(version, cudaErrorInvalidValue);
    *version = RUNTIME_VERSION;
    return cudaSuccess;
}

int bare_cudaDriverGetVersion(int *version) {
    return driver()->cuDriverGetVersion(version);
}

int bare_cudaGetDriverEntryPointByVersion(const char *symbol, void **function, unsigned int version,
                                          unsigned long long flags,
                                          enum cudaDriverEntryPointQueryResult *status) {
    if (flags == cudaEnableDefault && per_thread_default) {
        flags = cudaEnablePerThreadDefaultStream;
    }
    return driver()->cuGetProcAddress(symbol, function, (int)version, flags,
                                      (CUdriverProcAddressQueryResult *)status);
}

int bare_cudaGetDriverEntryPoint(const char *symbol, void **function, unsigned long long flags,
                                 enum cudaDriverEntryPointQueryResult *status) {
    return bare_cudaGetDriverEntryPointByVersion(symbol, function, RUNTIME_VERSION, flags, status);
}

/* No profiler is ever attached. */
int model_cudaProfilerStart(void) {
    return cudaSuccess;
}

int model_cudaProfilerStop(void) {
    return cudaSuccess;
}
