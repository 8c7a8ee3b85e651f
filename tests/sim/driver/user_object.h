/* User objects, and the references that graphs hold to them. Guarded by the driver lock. */
#ifndef SIM_USER_OBJECT_H
#define SIM_USER_OBJECT_H

#include "driver/op.h"

struct holding {
    CUuserObject object;
    uint64_t count;
};

struct holdings {
    VECTOR(struct holding) list;
};

/* Gives up the references in `to`, and takes as many as `from` has. */
void holdings_assign(struct holdings *to, const struct holdings *from);
void holdings_release(struct holdings *holdings);

/* Keeps the objects' destructors from running before the operation is done. */
void holdings_outlive(const struct holdings *holdings, struct op *op);

#endif
