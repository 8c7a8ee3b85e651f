/* Runs submitted operations late, in a seeded order. Guarded by the driver lock. */
#ifndef SIM_QUEUE_H
#define SIM_QUEUE_H

#include "driver/op.h"

void queue_init(void);
void queue_add(struct op *op);

/* Runs what the target needs, short of waiting for a host function. True if the target is done. */
bool queue_advance(struct op *target);

/* Runs the target, letting go of the driver lock while a host function is in the way. The caller
 * holds a reference. Gives no order: see op_synchronize. */
void queue_wait(struct op *target);

/* Runs everything that needs no host function. */
void queue_drain(void);

#endif
