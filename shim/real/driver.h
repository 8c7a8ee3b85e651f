/* The driver functions that the shim calls itself, taken from the program's own driver. Loaded
 * once, and then read-only. */
#pragma once

#include "shim/real/library.h"
#include <cuda.h>

/* By symbol, so that each is the form of its prototype. The newest required one came with CUDA
 * 12.4. An optional one is NULL if the driver lacks it. The memory functions may be a preload's,
 * and cuMemFreeAsync may then refuse: see allocator.h. */
// clang-format off
#define DRIVER_FUNCTIONS(X) \
    X(cuCtxFromGreenCtx, REQUIRED) X(cuCtxGetCurrent, REQUIRED) X(cuCtxGetDevice, REQUIRED) \
    X(cuCtxGetId, REQUIRED) X(cuCtxGetStreamPriorityRange, REQUIRED) \
    X(cuCtxPopCurrent_v2, REQUIRED) X(cuCtxPushCurrent_v2, REQUIRED) X(cuCtxRecordEvent, OPTIONAL) \
    X(cuCtxSynchronize, REQUIRED) X(cuDeviceGetAttribute, REQUIRED) X(cuDeviceGetName, OPTIONAL) \
    X(cuDevicePrimaryCtxGetState, REQUIRED) X(cuDevicePrimaryCtxRelease_v2, REQUIRED) \
    X(cuDevicePrimaryCtxRetain, REQUIRED) X(cuDriverGetVersion, OPTIONAL) \
    X(cuEventCreate, REQUIRED) X(cuEventDestroy_v2, REQUIRED) X(cuEventElapsedTime, REQUIRED) \
    X(cuEventQuery, REQUIRED) X(cuEventRecord, REQUIRED) X(cuEventSynchronize, REQUIRED) \
    X(cuFuncGetName, REQUIRED) X(cuFuncGetParamInfo, REQUIRED) X(cuGetProcAddress_v2, OPTIONAL) \
    X(cuGraphAddDependencies_v2, REQUIRED) X(cuGraphAddEmptyNode, REQUIRED) \
    X(cuGraphAddKernelNode_v2, REQUIRED) X(cuGraphClone, REQUIRED) X(cuGraphDestroy, REQUIRED) \
    X(cuGraphExecDestroy, REQUIRED) X(cuGraphExecGetFlags, REQUIRED) \
    X(cuGraphGetEdges_v2, REQUIRED) X(cuGraphGetNodes, REQUIRED) \
    X(cuGraphInstantiateWithFlags, REQUIRED) X(cuGraphKernelNodeGetAttribute, REQUIRED) \
    X(cuGraphKernelNodeGetParams_v2, REQUIRED) X(cuGraphKernelNodeSetAttribute, REQUIRED) \
    X(cuGraphKernelNodeSetParams_v2, REQUIRED) X(cuGraphMemsetNodeGetParams, REQUIRED) \
    X(cuGraphMemsetNodeSetParams, REQUIRED) X(cuGraphNodeFindInClone, REQUIRED) \
    X(cuGraphNodeGetDependencies_v2, REQUIRED) X(cuGraphNodeGetType, REQUIRED) \
    X(cuGraphNodeGetDependentNodes_v2, REQUIRED) X(cuGraphNodeSetEnabled, REQUIRED) \
    X(cuGraphExecKernelNodeSetParams_v2, REQUIRED) \
    X(cuGraphMemcpyNodeGetParams, REQUIRED) X(cuGraphMemcpyNodeSetParams, REQUIRED) \
    X(cuGraphRemoveDependencies_v2, REQUIRED) X(cuKernelGetName, REQUIRED) \
    X(cuKernelGetParamInfo, REQUIRED) X(cuLaunchKernelEx, REQUIRED) X(cuMemAlloc_v2, REQUIRED) \
    X(cuMemFreeAsync, REQUIRED) X(cuMemFree_v2, REQUIRED) X(cuMemGetInfo_v2, REQUIRED) \
    X(cuMemHostGetDevicePointer_v2, REQUIRED) X(cuMemHostRegister_v2, REQUIRED) \
    X(cuMemPrefetchAsync_v2, REQUIRED) X(cuModuleGetFunction, REQUIRED) \
    X(cuModuleLoadData, REQUIRED) X(cuPointerGetAttribute, REQUIRED) \
    X(cuStreamBeginCapture_v2, REQUIRED) X(cuStreamCreate, REQUIRED) \
    X(cuStreamCreateWithPriority, REQUIRED) X(cuStreamEndCapture, REQUIRED) \
    X(cuStreamGetAttribute, REQUIRED) X(cuStreamGetCaptureInfo_v3, REQUIRED) \
    X(cuStreamGetCtx, REQUIRED) X(cuStreamGetFlags, REQUIRED) X(cuStreamGetGreenCtx, REQUIRED) \
    X(cuStreamGetId, REQUIRED) X(cuStreamGetPriority, REQUIRED) X(cuStreamIsCapturing, REQUIRED) \
    X(cuStreamQuery, REQUIRED) X(cuStreamSynchronize, REQUIRED) \
    X(cuStreamUpdateCaptureDependencies_v2, REQUIRED) X(cuStreamWaitEvent, REQUIRED) \
    X(cuThreadExchangeStreamCaptureMode, REQUIRED)
// clang-format on

#define DRIVER_POINTER(name, need) FUNCTION_POINTER(name)

struct driver_api {
    DRIVER_FUNCTIONS(DRIVER_POINTER)
};

/* Valid once driver_ready has said so. */
extern struct driver_api driver;

/* Fills the table as far as it can, and switches nothing off. False while there is no driver. */
bool driver_load(void);

/* False until the program has loaded a driver, and for good if that one is too old. */
bool driver_ready(void);

const struct library *driver_library(void);

enum {
    ANY_DEVICE = -1
};

/* NULL or ANY_DEVICE if there is none. */
CUcontext driver_current_context(void);
CUdevice driver_current_device(void);
/* Zero if the driver will not say. */
uint64_t driver_attribute(CUdevice device, CUdevice_attribute which);

/* For a call that nothing can stand in for, such as one that restores the program's state: a second
 * try is all that is left. True if it succeeded. */
#define INSIST(call) ((call) == CUDA_SUCCESS || (call) == CUDA_SUCCESS)

struct context_scope {
    bool entered;
    bool pushed;
};

/* Until the end of the block the context is current, if `scope.entered` says so. NULL asks for
 * nothing. */
#define ENTER_CONTEXT(scope, context)                                                              \
    const struct context_scope scope __attribute__((cleanup(driver_leave_context))) =              \
        driver_enter_context(context)

struct context_scope driver_enter_context(CUcontext context);
void driver_leave_context(const struct context_scope *scope);

/* Makes an event for ordering, unless `*event` is one already. */
bool driver_provide_event(CUevent *event);

/* The same for an event that takes the time, and for a non-blocking stream. */
bool driver_provide_clock(CUevent *event);
bool driver_provide_stream(CUstream *stream);

/* With no stream, or if the stream cannot be made to, the host waits. */
void driver_wait_for(CUevent event, CUstream waiter);

/* Defines `image` as the kernel that the build names to this file. */
#define EMBED_KERNEL(image)                                                                        \
    __asm__(".pushsection .rodata\n.balign 64\n" #image ":\n.incbin \"" KERNEL_FATBIN              \
            "\"\n.popsection");                                                                    \
    extern const uint8_t(image)[] __attribute__((visibility("hidden")))

/* Into the current context. It may wait for the device. */
CUresult driver_load_kernel(const uint8_t *image, const char *name, CUfunction *kernel);

/* NULL if the driver does not find it. */
CUgraphNode driver_node_in_clone(CUgraph clone, CUgraphNode original);

static inline bool is_default_stream(CUstream stream) {
    return stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

/* Each is also true when the driver will not say. */
bool driver_is_capturing(CUstream stream);
bool driver_is_blocking(CUstream stream);

/* Whether a stream belongs to `context` and has all of the device's SMs. */
bool driver_is_ordinary_stream(CUstream stream, CUcontext context);

/* Until the end of the block, this thread's calls cannot break a capture by being "unsafe". */
#define RELAX_CAPTURE_MODE()                                                                       \
    CUstreamCaptureMode capture_mode __attribute__((cleanup(driver_swap_capture_mode))) =          \
        CU_STREAM_CAPTURE_MODE_RELAXED;                                                            \
    driver_swap_capture_mode(&capture_mode)

void driver_swap_capture_mode(CUstreamCaptureMode *mode);
