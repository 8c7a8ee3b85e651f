/* Operations and the happens-before order between them. Guarded by the driver lock.
 *
 * Operations are laid on chains, each of which is totally ordered, and every operation has a
 * vector clock with one entry for each chain. The order is fixed when an operation is submitted,
 * so no verdict depends on the order in which the queue happens to run things. The exception is a
 * wait for a value, which learns its writer as it ends.
 *
 * A kernel that was launched programmatically begins before some of its predecessors have ended,
 * and waits for them later. So an operation has a second clock, for its outset. */
#ifndef SIM_OP_H
#define SIM_OP_H

#include "driver/work.h"

struct stamp {
    size_t chain;
    uint64_t position;
};

/* Where an operation came from. */
struct origin {
    uint64_t stream;
    uint64_t launch;  /* the number of the graph launch, from 1; else 0 */
    const char *node; /* node numbers from the outermost graph inward; valid during op_submit */
    int priority;
    bool node_priorities; /* the graph's kernels have their own */
    unsigned int sm_count;
    uint64_t *queue_time; /* when its hardware queue last started work; NULL for no queue */
};

typedef VECTOR(uint64_t) numbers;

/* What has surely finished when an operation begins. */
struct outset {
    numbers clock;
    numbers after, beside; /* ids, for the trace: those have ended, and these have only begun */
};

struct op {
    unsigned references;
    uint64_t id;
    struct origin origin;
    struct stamp stamp;
    numbers clock;
    numbers direct_predecessors; /* ids, for the trace */
    struct outset outset;
    uint64_t finish_time; /* virtual nanoseconds */
    struct work *work;    /* NULL for a marker, and once done */

    size_t unfinished_predecessors;
    VECTOR(struct op *) successors;
    bool polled, done;
    bool lets_next_begin; /* if that is a programmatic launch, as soon as it has begun itself */
};

/* An operation is created, put after its predecessors, and submitted. The creator holds one
 * reference. It also comes after all that the host has observed so far. */
struct op *op_create(void) __attribute__((returns_nonnull));
void op_after(struct op *op, struct op *predecessor_or_null);
/* It begins once the predecessor has begun, and then waits for it to end. */
void op_beside(struct op *op, struct op *predecessor);
void op_submit(struct op *op, const struct work *work, struct origin origin);
void op_submit_marker(struct op *op);
/* Does the work, but is judged and traced as a marker. */
void op_submit_unseen(struct op *op, const struct work *work);

/* Puts a wait for a value, and all that follows it, after the finished operation that wrote it. */
void op_learn_writer(struct op *wait, struct op *writer);

void op_release(struct op *op);
/* Points a counted reference at another operation, or at none. */
void op_assign(struct op **reference, struct op *op);

bool op_follows(const struct op *op, struct stamp earlier);
bool op_begins_after(const struct op *op, struct stamp earlier);
void host_spend(uint64_t nanoseconds);
bool host_has_observed(struct stamp stamp);
/* Comes after all that the host has waited for. NULL before the first wait. */
struct op *host_observation(void);

/* Waits for the operation, which then comes before everything submitted later. May let go of the
 * driver lock meanwhile. */
void op_synchronize(struct op *op_or_null);

/* Like op_synchronize, but says no the first time and never blocks. */
bool op_poll(struct op *op_or_null);

/* Branches are not free on a GPU. How dear they are is for a test to say. */
static inline uint64_t join_nanoseconds(void) {
    return setting("SIDESTREAM_SIM_JOIN_NS", 0);
}

#endif
