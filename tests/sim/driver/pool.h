/* Stream-ordered allocation. Guarded by the driver lock. */
#ifndef SIM_POOL_H
#define SIM_POOL_H

#include "driver/memory.h"

/* Takes the mapping off its pool's usage, if it has a pool. */
void pool_note_free(const struct mapping *mapping);

#endif
