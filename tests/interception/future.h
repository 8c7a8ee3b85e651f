/* A function that a later CUDA might add. */
#ifndef SIDESTREAM_TESTS_INTERCEPTION_FUTURE_H
#define SIDESTREAM_TESTS_INTERCEPTION_FUTURE_H

#include <stdint.h>

int32_t cudaFutureCall(int64_t a, int64_t b, int64_t c, int64_t d, int64_t e, int64_t f, int64_t g,
                       double x, double y);

#define FUTURE_ARGUMENTS 1, 2, 3, 4, 5, 6, 7, 0.5, 0.25

#endif
