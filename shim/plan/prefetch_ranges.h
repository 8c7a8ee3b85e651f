/* The one argument of the prefetch kernel, shared by host and device code. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PREFETCH_KERNEL_NAME "sidestream_prefetch_l2"

enum {
    PREFETCH_MAX_RANGES = 64,
    PREFETCH_ALIGNMENT = 16, /* of every address and size: bulk prefetch demands it */
};

/* `bytes` at `address`, and as many again in each further row. */
struct prefetch_range {
    uint64_t address;
    uint64_t bytes;
    uint32_t further_rows;
    uint32_t pitch;
};

struct prefetch_ranges {
    uint64_t count;
    struct prefetch_range range[PREFETCH_MAX_RANGES];
    float cycles_per_byte;    /* of an SM; zero is a burst */
    uint32_t deadline_cycles; /* zero is none */
    uint64_t evicts_last;
};

static inline uint64_t prefetch_range_bytes(const struct prefetch_range *range) {
    return range->bytes * (range->further_rows + UINT64_C(1));
}

static inline uint64_t prefetch_range_end(const struct prefetch_range *range) {
    return range->address + (uint64_t)range->further_rows * range->pitch + range->bytes;
}

static inline uint64_t prefetch_round_down(uint64_t value) {
    return value - value % PREFETCH_ALIGNMENT;
}

/* Rounds each row inward. False if nothing is left. */
static inline bool prefetch_range_align(struct prefetch_range *range) {
    uint64_t begin = prefetch_round_down(range->address + PREFETCH_ALIGNMENT - 1);
    uint64_t end = prefetch_round_down(range->address + range->bytes);
    bool has_bytes = range->address <= begin && begin < end;
    range->address = begin;
    range->bytes = has_bytes ? end - begin : 0;
    return has_bytes && range->pitch % PREFETCH_ALIGNMENT == 0;
}
