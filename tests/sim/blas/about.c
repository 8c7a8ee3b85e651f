/* Versions, and the names of statuses. */
#include "blas/handle.h"

cublasStatus_t cublasGetVersion(cublasHandle_t handle, int *version) {
    (void)handle;
    REQUIRE(version, CUBLAS_STATUS_INVALID_VALUE);
    *version = CUBLAS_STAND_IN_VERSION;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetProperty(libraryPropertyType property, int *value) {
    REQUIRE(value && property <= PATCH_LEVEL, CUBLAS_STATUS_INVALID_VALUE);
    *value = CUBLAS_STAND_IN_VERSION /
             (property == MAJOR_VERSION   ? 10000
              : property == MINOR_VERSION ? 100
                                          : 1) %
             100;
    return CUBLAS_STATUS_SUCCESS;
}

#define NAME(status) [CUBLAS_STATUS_##status] = "CUBLAS_STATUS_" #status

const char *cublasGetStatusName(cublasStatus_t status) {
    static const char *const names[] = {
        NAME(SUCCESS),       NAME(NOT_INITIALIZED), NAME(ALLOC_FAILED),     NAME(INVALID_VALUE),
        NAME(ARCH_MISMATCH), NAME(MAPPING_ERROR),   NAME(EXECUTION_FAILED), NAME(INTERNAL_ERROR),
        NAME(NOT_SUPPORTED), NAME(LICENSE_ERROR)};
    return status < COUNT_OF(names) && names[status] ? names[status] : "unknown status";
}

const char *cublasGetStatusString(cublasStatus_t status) {
    return cublasGetStatusName(status);
}
