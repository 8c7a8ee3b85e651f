/* A libcuda.so.1 with no device. It answers every look-up, and every call fails. */
#include <cuda.h>
#include <string.h>

#undef cuGetProcAddress

CUresult no_device(void) {
    return CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version) {
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags) {
    return cuGetProcAddress_v2(name, function, version, flags, NULL);
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *result) {
    (void)flags;
    if (strcmp(name, "cuGetProcAddress") == 0) {
        *function = version >= 12000 ? (void *)cuGetProcAddress_v2 : (void *)cuGetProcAddress;
    } else if (strcmp(name, "cuDriverGetVersion") == 0) {
        *function = (void *)cuDriverGetVersion;
    } else {
        *function = (void *)no_device;
    }
    if (result != NULL) {
        *result = CU_GET_PROC_ADDRESS_SUCCESS;
    }
    return CUDA_SUCCESS;
}
