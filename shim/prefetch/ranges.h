/* The one argument of the prefetch kernel, shared by host and device code. */
#ifndef SIDESTREAM_PREFETCH_RANGES_H
#define SIDESTREAM_PREFETCH_RANGES_H

#include <stdint.h>

#define PREFETCH_KERNEL_NAME "sidestream_prefetch_l2"

enum {
    PREFETCH_MAX_RANGES = 64,
    PREFETCH_ALIGNMENT = 16, /* of every address and size: bulk prefetch demands it */
};

struct prefetch_range {
    uint64_t address;
    uint64_t bytes;
};

struct prefetch_ranges {
    uint64_t count;
    struct prefetch_range range[PREFETCH_MAX_RANGES];
};

#endif
