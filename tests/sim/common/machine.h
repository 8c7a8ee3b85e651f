/* The simulated machine's cards, on which the driver and NVML agree. Read once. A device is a card
 * that CUDA_VISIBLE_DEVICES shows: see books.h. */
#ifndef SIM_MACHINE_H
#define SIM_MACHINE_H

#include "common/base.h"

enum {
    MAX_DEVICES = 32
};

struct capability {
    int major, minor;
};

struct card_text {
    char text[48];
};

struct card_uuid {
    char bytes[16];
};

struct capability machine_capability(int card);
struct card_text machine_card_name(int card);
struct card_uuid machine_card_uuid(int card);
/* As NVML spells it, from "GPU-" on. */
struct card_text machine_card_uuid_text(int card);

static inline int machine_card_bus(int card) {
    return card + 1;
}

/* Of an address such as "0000:01:00.0". It may be no card's. */
int machine_card_at(const char *bus_address);

static inline bool capability_has_tensor_memory(struct capability capability) {
    return capability.major == 10 || capability.major == 11;
}

static inline int machine_card_count(void) {
    return (int)min_u64(setting("SIDESTREAM_SIM_DEVICES", 1), MAX_DEVICES);
}

static inline uint64_t machine_card_bytes(void) {
    return setting("SIDESTREAM_SIM_MEMORY_MIB", 80 * KIB) * MIB;
}

#endif
