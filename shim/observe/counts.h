/* The one store of counts. The record has each GEMM that ran, by shape and outcome. The statistics
 * have the totals, as the text of a JSON object, so that they can be read at any time, even after
 * SIGKILL. Counting takes no lock; a tally is guarded by its owner's. */
#pragma once

#include "shim/base/array.h"
#include "shim/base/reasons.h"
#include "shim/observe/shapes.h"

// clang-format off
#define TOTALS(X) \
    X(COUNT_GEMMS_SEEN, gemms_seen) X(COUNT_LANES_USED, lanes_used) X(COUNT_JOINS, joins) \
    X(COUNT_PREFETCHES, prefetches) X(COUNT_PREFETCH_BYTES, prefetch_bytes) \
    X(COUNT_MIGRATIONS, migrations) X(COUNT_MIGRATED_BYTES, migrated_bytes) \
    X(COUNT_EAGER_LOOPS, eager_loops) X(COUNT_HINT_FORKS, hint_forks) \
    X(COUNT_HINT_FORKS_DECLINED, hint_forks_declined) X(COUNT_TWINS, twins) \
    X(COUNT_TWIN_REPLAYS, twin_replays) X(COUNT_GUARD_TRIALS, guard_trials) \
    X(COUNT_GUARD_WINS, guard_wins) X(COUNT_GUARD_PLAIN_NS, guard_plain_ns) \
    X(COUNT_GUARD_CHANGED_NS, guard_changed_ns) X(COUNT_KERNELS_REROUTED, kernels_rerouted) \
    X(COUNT_VALUES_MOVED, values_moved) X(COUNT_VALUE_BYTES_MOVED, value_bytes_moved)
// clang-format on

enum counter {
    TOTALS(LIST_NAME) COUNT_OUTCOMES,                    /* one for each, from here on */
    COUNT_PLAIN_GRAPHS = COUNT_OUTCOMES + OUTCOME_COUNT, /* and one for each reason */
    COUNTER_COUNT = COUNT_PLAIN_GRAPHS + PLAIN_REASON_COUNT,
};

void counts_open(void);
void counts_add(enum counter counter, int64_t amount);
/* One that runs now. */
void counts_add_gemm(shape_id shape, enum outcome outcome);
/* `lanes` has a bit for each lane that ran a GEMM or a kernel. */
void counts_note_lanes(uint32_t lanes);

static inline void counts_add_plain_graph(enum plain_reason reason) {
    counts_add((enum counter)(COUNT_PLAIN_GRAPHS + reason), 1);
}

struct tally_row {
    shape_id shape;
    uint8_t outcome;
    int32_t count;
};

/* The GEMMs of one graph. It starts as zeros. If memory is short, some are left out. */
typedef ARRAY(struct tally_row) gemm_tally;

void tally_add(gemm_tally *tally, shape_id shape, enum outcome outcome, int32_t count);
void tally_merge(gemm_tally *tally, const gemm_tally *more);

/* To the record, for each launch. Those that a twin moves count as `if_moved`. */
void counts_add_launch(const gemm_tally *tally, enum outcome if_moved);
/* To the statistics, which count a capture or a twin's launch. `times` may be -1. */
void counts_add_totals(const struct tally_row *rows, uint32_t count, int64_t times);

/* Copies as much of the JSON text as fits, with a NUL. Returns its whole length. */
size_t stats_copy(char *into, size_t size);

/* Whether there is a SIDESTREAM_STATS file to keep up to date. Set by counts_open. */
extern bool stats_have_named_file;
/* Rewrites that file, if anything has changed. */
void stats_publish(void);
