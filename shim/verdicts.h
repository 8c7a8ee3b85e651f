/* The policy's verdict for each row of the ledger, so that a GEMM's cost does not grow with the
 * number of rules. A row is written once, and then published with an atomic. */
#ifndef SIDESTREAM_VERDICTS_H
#define SIDESTREAM_VERDICTS_H

#include "shim/observe/format.h"
#include "shim/observe/ledger.h"

#include <stdatomic.h>

extern const struct policy_verdict *_Atomic known_verdicts[RECORD_SHAPES];

/* The result lasts until the thread's next call. */
const struct policy_verdict *verdict_find(shape_id id, const struct policy_gemm *shape);

static inline const struct policy_verdict *verdict_for(shape_id id,
                                                       const struct policy_gemm *shape) {
    const struct policy_verdict *known = known_verdicts[id];
    return known != NULL ? known : verdict_find(id, shape);
}

#endif
