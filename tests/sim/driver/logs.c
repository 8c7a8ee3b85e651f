/* The error log. The simulator never writes to it, so no callback is ever called. */
#include "driver/api.h"

CUresult model_cuLogsRegisterCallback(CUlogsCallback callback, void *data,
                                      CUlogsCallbackHandle *handle) {
    REQUIRE(callback, CUDA_ERROR_INVALID_VALUE);
    (void)data;
    if (handle) {
        *handle = (CUlogsCallbackHandle)callback;
    }
    return CUDA_SUCCESS;
}

CUresult model_cuLogsUnregisterCallback(CUlogsCallbackHandle handle) {
    return handle ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
