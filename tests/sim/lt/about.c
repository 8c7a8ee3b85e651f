/* Versions, and the names of statuses. */
#include "kernels/about.h"

#include <cublasLt.h>

size_t cublasLtGetVersion(void) {
    return CUBLAS_STAND_IN_VERSION;
}

cublasStatus_t cublasLtGetProperty(libraryPropertyType property, int *value) {
    return version_part(property, value);
}

const char *cublasLtGetStatusName(cublasStatus_t status) {
    return status_name(status);
}

const char *cublasLtGetStatusString(cublasStatus_t status) {
    return status_name(status);
}
