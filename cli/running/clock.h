/* Seconds since some fixed moment. */
#ifndef SIDESTREAM_CLI_RUNNING_CLOCK_H
#define SIDESTREAM_CLI_RUNNING_CLOCK_H

#include <time.h>

static inline double clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#endif
