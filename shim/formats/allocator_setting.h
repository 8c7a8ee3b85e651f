/* PyTorch's setting under which graphs get allocation nodes, and so no twin. The shim and doctor
 * each look for it in their own environment. */
#pragma once

#include <stdlib.h>
#include <string.h>

/* The variable that asks for the cudaMallocAsync backend, or NULL. */
static inline const char *allocator_setting_find_async(void) {
    static const char *const variables[] = {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *value = getenv(variables[i]);
        if (value != NULL && strstr(value, "cudaMallocAsync") != NULL) {
            return variables[i];
        }
    }
    return NULL;
}
