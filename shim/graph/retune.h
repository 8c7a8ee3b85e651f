/* Gives a twin other prefetches in place, so that variants which differ only in those need no new
 * one. Its replay's lock guards it. */
#pragma once

#include "shim/graph/rebuild.h"

struct twin;

/* Takes over the clone and the readers. NULL if memory is short. */
struct tuning *tuning_new(struct plan *plan, struct rebuilt *rebuilt);
/* NULL is none. */
void tuning_free(struct tuning *tuning, const struct context *context);
/* Whether some gap's node is switched off, which a twin built for the variant would not have. */
bool tuning_has_idle_nodes(const struct tuning *tuning);

/* The twin must have a tuning. If it fails, the twin is of no use. */
bool twin_retune(struct twin *twin, const struct variant *variant);
