/* What the planner's stages share. A region is a straight line of ops with footprints, with no edge
 * into or out of its middle. Only regions are rearranged. */
#pragma once

#include "shim/plan/plan.h"

struct site {
    uint64_t traffic;    /* without the scratch, of which a GEMM touches little */
    uint32_t next;       /* the following op of its region */
    uint32_t first_wait; /* among the input's */
    uint16_t shared;     /* a bit for each span that another branch could touch meanwhile */
    uint8_t wait_count;
    uint8_t weight; /* enum operand */
    bool starts_region, starts_stretch;
    bool is_flag;
    bool is_signal;       /* see chain.c */
    bool is_near_scratch; /* its data may lie in some op's */
};

#define FOR_EACH_IN_STRETCH(op, sites, first)                                                      \
    for (uint32_t(op) = (first);                                                                   \
         (op) != NO_INDEX && ((op) == (first) || !(sites)[op].starts_stretch);                     \
         (op) = (sites)[op].next)

struct planner {
    const struct plan_input *input;
    const struct variant *variant;
    const struct form *form;
    const struct op *ops;
    const struct topology *topology;
    const struct site *sites;
    struct plan *plan;
    bool moves_kernels;
    bool is_thrifty; /* it forks only where that pays */
};

static inline bool op_may_branch(const struct planner *planner, uint32_t index) {
    const struct op *op = &planner->ops[index];
    /* A graph's second root can start tens of microseconds late. */
    bool stays_root = planner->is_thrifty && !op->is_forced &&
                      planner->topology->vertices[index].predecessor_count == 0;
    return op->lanes != 0 && (op->kind != OP_KERNEL || planner->moves_kernels) && !stays_root;
}

/* Estimates, in nanoseconds. */
static inline uint64_t op_traffic_time(const struct planner *planner, uint32_t index) {
    return (uint64_t)(int64_t)((double)(int64_t)planner->sites[index].traffic *
                               planner->input->costs->ns_per_byte);
}

static inline uint64_t op_length(const struct planner *planner, uint32_t index) {
    const struct cost_model *costs = planner->input->costs;
    return (planner->ops[index].kind == OP_GEMM ? costs->gemm_ns : costs->kernel_ns) +
           op_traffic_time(planner, index);
}

/* Each is false if memory is short. */
bool plan_branches(struct planner *planner);
bool plan_conflicts(struct plan_input *input);
bool plan_forks(const struct plan_input *input);
bool plan_weights(const struct plan_input *input);
bool plan_prefetches(struct planner *planner);
bool plan_migrations(struct planner *planner);
/* It drops a prefetch that cannot be a link of the chain. */
bool plan_chain(struct planner *planner);

bool op_is_flag(const struct plan_input *input, uint32_t index);
/* Of a GEMM that has one. */
struct weight weight_of(const struct planner *planner, uint32_t index);
