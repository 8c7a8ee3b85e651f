/* A preload that keeps GEMMs to itself. */
#include <stdint.h>

int32_t cublasGemmEx(void) {
    return 0;
}
