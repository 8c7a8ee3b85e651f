/* Exact tests on strided byte ranges. Holds no state. */
#ifndef SIM_REGION_H
#define SIM_REGION_H

#include "common/native_kernel.h"

/* One past the last byte of a region that is not empty. */
uint64_t region_end(const struct region *region);

/* Whether the region has a byte in [begin, end). */
bool region_touches(const struct region *region, uint64_t begin, uint64_t end);

/* Whether the two share a byte in [begin, end). */
bool regions_overlap(const struct region *a, const struct region *b, uint64_t begin, uint64_t end);

#endif
