#include "shim/verdicts.h"

#include "shim/process/process.h"

const struct policy_verdict *_Atomic known_verdicts[RECORD_SHAPES];

static struct policy_verdict verdicts[RECORD_SHAPES];
static atomic_bool taken[RECORD_SHAPES];

const struct policy_verdict *verdict_find(shape_id id, const struct policy_gemm *shape) {
    static _Thread_local struct policy_verdict latest;
    latest = policy_match(process_policy(), shape);
    if (id != SHAPE_OTHER && !atomic_exchange(&taken[id], true)) {
        verdicts[id] = latest;
        known_verdicts[id] = &verdicts[id];
    }
    return &latest;
}
