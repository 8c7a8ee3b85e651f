/* Which card each device is, and how much of each card's memory is taken. The driver writes them,
 * under its lock, and the others read them. It is a library of its own, so that NVML needs neither
 * the driver nor a look-up that a preload could answer. */
#ifndef SIM_BOOKS_H
#define SIM_BOOKS_H

#include "common/machine.h"

extern int simulated_card_of[MAX_DEVICES];
extern _Atomic uint64_t simulated_bytes_in_use[MAX_DEVICES];

static inline struct capability device_capability(int device) {
    return machine_capability(simulated_card_of[device]);
}

#endif
