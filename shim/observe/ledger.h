/* Counts GEMMs by shape and outcome, in the process's record. An outcome is STAT_GEMMS_REROUTED or
 * a reason for staying inline. Counting takes no lock and allocates nothing; a tally is guarded by
 * its owner's lock. */
#ifndef SIDESTREAM_OBSERVE_LEDGER_H
#define SIDESTREAM_OBSERVE_LEDGER_H

#include "policy/policy.h"
#include "shim/array.h"
#include "shim/process/stats.h"

typedef uint16_t shape_id;

enum {
    SHAPE_OTHER = 0 /* a GEMM that was not measured, or that came once the ledger was full */
};

void ledger_open(void);

/* `gemm` has been measured, and has its mode. */
shape_id ledger_shape(const struct policy_gemm *gemm);

/* Goes with each stats_count_gemm. */
void ledger_count(shape_id shape, enum stat_counter outcome);

/* The outcome's place in a row of the record. */
uint8_t ledger_column(enum stat_counter outcome);

struct ledger_entry {
    shape_id shape;
    uint8_t column;
    int32_t count;
};

/* The GEMMs of one graph. It starts as zeros. If memory is short, some are left out. */
struct ledger_tally {
    ARRAY(struct ledger_entry) entries;
};

void ledger_tally_add(struct ledger_tally *tally, shape_id shape, enum stat_counter outcome,
                      int32_t count);
void ledger_tally_merge(struct ledger_tally *tally, const struct ledger_tally *more);
void ledger_tally_free(struct ledger_tally *tally);

/* `times` may be negative, to take a count back. */
void ledger_count_tally(const struct ledger_tally *tally, int64_t times);

#endif
