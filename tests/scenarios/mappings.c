#include "tests/scenarios/mappings.h"

CUmemGenericAllocationHandle new_allocation(void) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle allocation = 0;
    CHECK(DRIVER(cuMemCreate)(&allocation, MAPPING_BYTES, &properties, 0));
    return allocation;
}

float *reserve(size_t mappings) {
    CUdeviceptr reserved = 0;
    CHECK(DRIVER(cuMemAddressReserve)(&reserved, mappings * MAPPING_BYTES, 0, 0, 0));
    return (float *)reserved;
}

void set_access(const float *mapping, CUmemAccess_flags flags) {
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, flags};
    CHECK(DRIVER(cuMemSetAccess)((CUdeviceptr)mapping, MAPPING_BYTES, &access, 1));
}

float *map_at(float *reserved, CUmemGenericAllocationHandle allocation) {
    CHECK(DRIVER(cuMemMap)((CUdeviceptr)reserved, MAPPING_BYTES, 0, allocation, 0));
    set_access(reserved, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    return reserved;
}

float *map(CUmemGenericAllocationHandle allocation) {
    return map_at(reserve(1), allocation);
}

void unmap(float *mapping) {
    CHECK(DRIVER(cuMemUnmap)((CUdeviceptr)mapping, MAPPING_BYTES));
}
