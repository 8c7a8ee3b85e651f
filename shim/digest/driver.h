/* The driver functions that only hashing needs. Loaded once, and then read-only. */
#ifndef SIDESTREAM_DIGEST_DRIVER_H
#define SIDESTREAM_DIGEST_DRIVER_H

#include "shim/real/driver.h"

#define DIGEST_DRIVER_FUNCTIONS(X)                                                                 \
    X(cuCtxGetId)                                                                                  \
    X(cuLaunchKernel)                                                                              \
    X(cuMemHostGetDevicePointer_v2)                                                                \
    X(cuMemHostRegister_v2)

struct digest_driver_api {
    DIGEST_DRIVER_FUNCTIONS(FUNCTION_POINTER)
};

/* Valid once digest_driver_ready has said so. */
extern struct digest_driver_api digest_driver;

bool digest_driver_ready(void);

#endif
