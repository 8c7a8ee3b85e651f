/* Finds the earlier ops of its stretch that each op must wait for. A long region is cut into
 * stretches, so that the search stays linear. Pure. */
#pragma once

#include "shim/plan/segment.h"

struct stretch {
    uint32_t count;
    struct {
        const struct footprint *footprint;
        struct bounds bounds;
        struct step_set follows; /* and itself */
    } steps[SEGMENT_CAPACITY];
};

/* Appends an op, and its waits to the list. If there are `suspects`, no other step conflicts with
 * it. False if memory is short. */
bool stretch_add(struct stretch *stretch, const struct footprint *footprint, bool is_flag,
                 const struct step_set *suspects, wait_list *waits);
