/* The simulated devices and how much of their memory is taken. Guarded by the driver lock. */
#ifndef SIM_DEVICE_H
#define SIM_DEVICE_H

#include "common/machine.h"
#include "driver/api.h"

enum {
    HIGHEST_PRIORITY = -5,
    BYTES_PER_NANOSECOND = 3000,
};

CUresult devices_init(void);
bool device_exists(CUdevice device);
/* Negative if the process does not see it. */
CUdevice device_of_card(int card);
bool location_is_device(CUmemLocation location);
int device_attribute(CUdevice_attribute attribute);
CUresult device_take_memory(CUdevice device, uint64_t bytes);
void device_return_memory(CUdevice device, uint64_t bytes);

#endif
