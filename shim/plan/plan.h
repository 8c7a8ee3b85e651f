/* The planner, for graphs and loops. Ops, a cost model and a variant go in; lanes, edges,
 * moved values and prefetches come out. Pure. */
#pragma once

#include "shim/plan/cost_model.h"
#include "shim/plan/op.h"
#include "shim/plan/topology.h"
#include "shim/plan/variants.h"

/* A prefetch that the program asked for. */
struct hinted_prefetch {
    uint32_t after; /* an op, or NO_INDEX at the start */
    struct prefetch_range range;
};

/* How many ops back each lies. None follows from the same op's others. */
typedef ARRAY(uint8_t) wait_list;

struct plan_input {
    const struct op *ops;
    const struct topology *topology;
    const struct cost_model *costs;
    const struct hinted_prefetch *hints;
    uint32_t hint_count;
    /* A straight line that wraps around. Its ops are issued one by one, so none is known to read an
     * earlier one's result, and managed weights can be migrated between them. */
    bool is_loop;
    bool takes_every_chance;   /* and else kernels fork only where the cost model expects a gain */
    uint64_t most_moved_bytes; /* of the values of one stretch */

    /* From plan_survey. */
    struct site *sites; /* for each op */
    wait_list waits;
    bool has_known_kernels, has_signals;
};

/* A block is a part of a region that forks at its start and joins at its end. */
struct planned_op {
    uint64_t prefetch_bytes; /* that start with it */
    uint32_t wave;           /* GEMMs that can start together share a number other than zero */
    uint32_t first_bank;     /* among the moves', with one for each span that is renamed */
    uint16_t renamed;        /* a bit for each span */
    uint16_t after;          /* the other lanes that it waits for */
    uint16_t depth : 9;      /* the most ops in a chain from the block's start to it */
    uint16_t lane : 4;
    bool is_moved : 1; /* its block has branches */
    bool ends_block : 1;
    bool overlaps : 1; /* it may now run beside another op; with GEMMs alone, both are GEMMs */
};

struct prefetch_edge {
    uint32_t op, launch;
    bool op_waits; /* and else the prefetch does; a gap's not for the op's tail */
};

struct migration {
    uint32_t before; /* an op */
    struct prefetch_range range;
};

/* A value lives in a bank, at its own address there. One bank is the program's memory, and each
 * other is a private one like it. So two values meet only where they do in the program. */
enum {
    OWN_BANK = 0,
    LAST_BANK = UINT8_MAX - 1,
};

#define BANK_BYTES (UINT64_C(1) << 56)

static inline uint64_t in_bank(uint8_t bank, uint64_t address) {
    return bank * BANK_BYTES + address;
}

struct moves {
    ARRAY(uint8_t) banks;
    extent_set windows; /* the parts of the banks that are used */
    uint32_t values;
    uint64_t bytes;
    uint64_t most_of_a_stretch; /* as the input's limit counts them */
};

struct plan {
    uint32_t features;
    struct planned_op *ops;
    ARRAY(uint32_t) removed_edges; /* indices into the topology's, ascending */
    ARRAY(struct edge) added_edges;
    uint32_t joins;
    struct moves moves;
    struct readers readers;
    struct fetches fetches; /* in a twin, each launch follows the one before it */
    uint32_t gap_classes;   /* a bit for each that has a launch */
    ARRAY(struct prefetch_edge) prefetch_edges;
    ARRAY(struct migration) migrations;
};

/* Finds what holds for every variant. After it only the ops' lanes and movable spans, and the limit
 * on moves, may change. False if memory is short. Free the survey either way. */
bool plan_survey(struct plan_input *input);
void plan_survey_free(struct plan_input *input);

/* False if memory is short. Free the plan either way. */
bool plan_make(const struct plan_input *input, const struct variant *variant, struct plan *plan);
void plan_free(struct plan *plan);

/* The most ops in a chain through the graph, with the plan's branches if there is one. Zero if
 * memory is short. */
uint32_t plan_longest_chain(const struct topology *topology, const struct plan *plan);
