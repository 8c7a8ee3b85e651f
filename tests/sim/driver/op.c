#include "driver/op.h"

#include "driver/device.h"
#include "driver/judge.h"
#include "driver/kernel.h"
#include "driver/memory.h"
#include "driver/queue.h"
#include "driver/solitude.h"
#include "driver/timing.h"
#include "driver/trace.h"

enum {
    HOST_NANOSECONDS_PER_CALL = 1500
};

static VECTOR(uint64_t) chain_lengths;
static uint64_t host_time;

/* Stands for all that the host has waited for. Threads share it, since they may be synchronizing
 * with each other in ways that CUDA cannot see. */
static struct op *last_observation;

struct op *op_create(void) {
    struct op *op = allocate(sizeof *op);
    op->references = 1;
    op_after(op, last_observation);
    return op;
}

void op_release(struct op *op) {
    if (op && --op->references == 0) {
        VECTOR_FREE(op->clock);
        VECTOR_FREE(op->outset.clock);
        free(op);
    }
}

void op_assign(struct op **reference, struct op *op) {
    if (op) {
        op->references++;
    }
    op_release(*reference);
    *reference = op;
}

static bool has_passed(const numbers *clock, struct stamp stamp) {
    return stamp.chain < clock->count && clock->items[stamp.chain] >= stamp.position;
}

bool op_follows(const struct op *op, struct stamp earlier) {
    return has_passed(&op->clock, earlier);
}

bool op_begins_after(const struct op *op, struct stamp earlier) {
    return has_passed(&op->outset.clock, earlier);
}

bool host_has_observed(struct stamp stamp) {
    return last_observation && op_follows(last_observation, stamp);
}

struct op *host_observation(void) {
    return last_observation;
}

static void widen(numbers *clock, size_t chains) {
    while (clock->count < chains) {
        VECTOR_PUSH(*clock, 0);
    }
}

static void advance(numbers *clock, const numbers *other) {
    widen(clock, other->count);
    for (size_t i = 0; i < other->count; i++) {
        clock->items[i] = max_u64(clock->items[i], other->items[i]);
    }
}

static void forget_ids(struct op *op) {
    VECTOR_FREE(op->direct_predecessors);
    VECTOR_FREE(op->outset.after);
    VECTOR_FREE(op->outset.beside);
}

static void merge_clock(struct op *op, const struct op *predecessor) {
    advance(&op->clock, &predecessor->clock);
    op->finish_time = max_u64(op->finish_time, predecessor->finish_time);
}

static void wait_for(struct op *op, struct op *predecessor) {
    if (op_follows(op, predecessor->stamp)) {
        return;
    }
    merge_clock(op, predecessor);
    VECTOR_PUSH(op->direct_predecessors, predecessor->id);
    if (!predecessor->done) {
        op->unfinished_predecessors++;
        VECTOR_PUSH(predecessor->successors, op);
    }
}

void op_after(struct op *op, struct op *predecessor) {
    if (predecessor && !op_begins_after(op, predecessor->stamp)) {
        advance(&op->outset.clock, &predecessor->clock);
        VECTOR_PUSH(op->outset.after, predecessor->id);
        wait_for(op, predecessor);
    }
}

void op_beside(struct op *op, struct op *predecessor) {
    advance(&op->outset.clock, &predecessor->outset.clock);
    VECTOR_PUSH(op->outset.beside, predecessor->id);
    wait_for(op, predecessor);
}

void op_learn_writer(struct op *wait, struct op *writer) {
    if (op_follows(wait, writer->stamp)) {
        return;
    }
    VECTOR_PUSH(wait->direct_predecessors, writer->id);
    trace_marker(wait, "satisfied");
    forget_ids(wait);

    VECTOR(struct op *) behind = {0};
    VECTOR_PUSH(behind, wait);
    while (behind.count) {
        struct op *op = behind.items[--behind.count];
        if (!op_follows(op, writer->stamp)) {
            merge_clock(op, writer);
            advance(&op->outset.clock, &writer->clock);
            for (size_t i = 0; i < op->successors.count; i++) {
                VECTOR_PUSH(behind, op->successors.items[i]);
            }
        }
    }
    VECTOR_FREE(behind);
}

/* Extends the first chain whose end comes before the operation, so that chains stay few. */
static void place(struct op *op) {
    static uint64_t last_id;
    size_t chain = 0;
    while (chain < chain_lengths.count &&
           !op_follows(op, (struct stamp){chain, chain_lengths.items[chain]})) {
        chain++;
    }
    if (chain == chain_lengths.count) {
        VECTOR_PUSH(chain_lengths, 0);
    }
    op->id = ++last_id;
    op->stamp = (struct stamp){chain, ++chain_lengths.items[chain]};
    widen(&op->clock, chain + 1);
    op->clock.items[chain] = op->stamp.position;
    op->finish_time = max_u64(op->finish_time, host_time);
}

/* A kernel keeps the SMs that it was issued to, and may have a priority of its own. */
static struct origin origin_of(const struct work *work, struct origin origin) {
    if (work->type == CU_GRAPH_NODE_TYPE_KERNEL) {
        const struct kernel_work *kernel = &work->kernel;
        if (origin.launch ? origin.node_priorities
                          : kernel_has_attribute(kernel, CU_LAUNCH_ATTRIBUTE_PRIORITY)) {
            origin.priority = kernel_attribute(kernel, CU_LAUNCH_ATTRIBUTE_PRIORITY).priority;
        }
        origin.sm_count = kernel->sm_count;
    }
    origin.sm_count =
        origin.sm_count ? origin.sm_count
                        : (unsigned int)device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    return origin;
}

void op_submit(struct op *op, const struct work *work, struct origin origin) {
    struct footprint footprint;
    work_footprint(work, &footprint);
    op->origin = origin_of(work, origin);
    op->work = memcpy(allocate(sizeof *work), work, sizeof *work);
    op->lets_next_begin = work_triggers_early(work);
    host_time += origin.launch ? 0 : HOST_NANOSECONDS_PER_CALL;
    place(op);
    if (origin.queue_time) {
        *origin.queue_time = op->finish_time = max_u64(op->finish_time, *origin.queue_time);
    }
    op->finish_time = timing_finish(work, &footprint, op->finish_time);
    trace_work(op, &footprint);
    forget_ids(op);
    judge_submission(op, &footprint);
    solitude_judge(op);
    queue_add(op);
}

void host_spend(uint64_t nanoseconds) {
    host_time += nanoseconds;
}

void op_submit_marker(struct op *op) {
    place(op);
    trace_marker(op, "marker");
    forget_ids(op);
    queue_add(op);
}

void op_submit_unseen(struct op *op, const struct work *work) {
    op->work = memcpy(allocate(sizeof *work), work, sizeof *work);
    op_submit_marker(op);
}

static void observe(struct op *op) {
    struct op *observation = op_create();
    op_after(observation, op);
    place(observation);
    observation->done = true;
    host_time = observation->finish_time;
    trace_marker(observation, "observation");
    forget_ids(observation);
    op_release(last_observation);
    last_observation = observation;
    physical_release_observed();
}

void op_synchronize(struct op *op) {
    if (!op || host_has_observed(op->stamp)) {
        return;
    }
    op->references++;
    queue_wait(op);
    observe(op);
    op_release(op);
}

/* The answer does not depend on the seed, so that a plain and a shimmed run take the same path. */
bool op_poll(struct op *op) {
    if (!op || host_has_observed(op->stamp)) {
        return true;
    }
    bool first_time = !op->polled;
    op->polled = true;
    if (first_time || !queue_advance(op)) {
        return false;
    }
    observe(op);
    return true;
}
