/* Links a CUDA function that the shim has never heard of. */
#include "tests/interception/future.h"

int32_t call_the_future(void) {
    return cudaFutureCall(FUTURE_ARGUMENTS);
}
