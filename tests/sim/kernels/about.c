#include "kernels/about.h"

#include "common/base.h"

cublasStatus_t version_part(libraryPropertyType property, int *value) {
    REQUIRE(value && property <= PATCH_LEVEL, CUBLAS_STATUS_INVALID_VALUE);
    *value = CUBLAS_STAND_IN_VERSION /
             (property == MAJOR_VERSION   ? 10000
              : property == MINOR_VERSION ? 100
                                          : 1) %
             100;
    return CUBLAS_STATUS_SUCCESS;
}

#define NAME(status) [CUBLAS_STATUS_##status] = "CUBLAS_STATUS_" #status

const char *status_name(cublasStatus_t status) {
    static const char *const names[] = {
        NAME(SUCCESS),       NAME(NOT_INITIALIZED), NAME(ALLOC_FAILED),     NAME(INVALID_VALUE),
        NAME(ARCH_MISMATCH), NAME(MAPPING_ERROR),   NAME(EXECUTION_FAILED), NAME(INTERNAL_ERROR),
        NAME(NOT_SUPPORTED), NAME(LICENSE_ERROR)};
    return status < COUNT_OF(names) && names[status] ? names[status] : "unknown status";
}
