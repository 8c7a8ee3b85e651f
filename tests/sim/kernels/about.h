/* What cuBLAS and cuBLASLt both say about themselves. Holds no state. */
#ifndef SIM_ABOUT_H
#define SIM_ABOUT_H

#include <cublas_v2.h>

#define CUBLAS_STAND_IN_VERSION (SIM_MAJOR == 12 ? 120901 : CUBLAS_VERSION)

cublasStatus_t version_part(libraryPropertyType property, int *value);
const char *status_name(cublasStatus_t status);

#endif
