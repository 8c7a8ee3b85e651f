/* Virtual memory, in pieces of one size on the first device. */
#ifndef SIDESTREAM_TESTS_SCENARIOS_MAPPINGS_H
#define SIDESTREAM_TESTS_SCENARIOS_MAPPINGS_H

#include "tests/scenarios/kit.h"

enum {
    MAPPING_BYTES = 4 << 20
};

CUmemGenericAllocationHandle new_allocation(void);
float *reserve(size_t mappings);
void set_access(const float *mapping, CUmemAccess_flags flags);

/* These two also give access. */
float *map_at(float *reserved, CUmemGenericAllocationHandle allocation);
float *map(CUmemGenericAllocationHandle allocation);

void unmap(float *mapping);

#endif
