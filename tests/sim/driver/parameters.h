/* Where a foreign kernel's parameters lie, and how PTX says so. Guarded by the driver lock. */
#ifndef SIM_PARAMETERS_H
#define SIM_PARAMETERS_H

#include "common/base.h"

enum {
    MAX_PARAMETERS = 64,
    MAX_PARAMETER_BYTES = 4096,
};

struct parameters {
    size_t count;
    struct {
        size_t offset, bytes;
    } at[MAX_PARAMETERS];
};

/* With no `ptx`, from the file that SIDESTREAM_SIM_PTX names. NULL if the kernel is not found, or
 * is too large. */
struct parameters *parameters_of(const char *kernel, const char *ptx);

static inline size_t parameters_bytes(const struct parameters *parameters) {
    size_t last = parameters->count - 1;
    return parameters->count ? parameters->at[last].offset + parameters->at[last].bytes : 0;
}

#endif
