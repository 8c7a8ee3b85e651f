#include "shim/graph/worth.h"

#include "shim/process/process.h"

enum {
    TILE_ELEMENTS = 128 * 128, /* of the result, for one SM */
    LONGEST_BRANCH_MICROSECONDS = 40,
    WIDEST_MEMORY_BOUND_GEMM = 256, /* tokens; about an H100's operations per byte */
    FEWEST_NODES = 3,
    FREE_REBUILDS = 2,
    LAUNCHES_THAT_PAY_FOR_A_REBUILD = 64,
    GAP_NODE_MICROSECONDS = 2,
    L2_SHARE = 3,
};

bool worth_a_branch(const struct gemm *gemm, const struct device_facts *facts) {
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < gemm->footprint.count; i++) {
        bytes += span_bytes(&gemm->footprint.span[i]);
    }
    uint64_t tiles = gemm->shape.m * gemm->shape.n * (uint64_t)gemm->batch / TILE_ELEMENTS;
    return tiles < facts->multiprocessors &&
           bytes <= LONGEST_BRANCH_MICROSECONDS * facts->bytes_per_microsecond;
}

bool worth_a_prefetch(const struct gemm *gemm) {
    return gemm->shape.k > 1 &&
           (gemm->shape.m <= WIDEST_MEMORY_BOUND_GEMM || gemm->shape.n <= WIDEST_MEMORY_BOUND_GEMM);
}

bool worth_a_twin(uint32_t node_count) {
    return node_count >= FEWEST_NODES;
}

bool worth_a_rebuild(uint32_t rebuilds, uint64_t launches_since_update) {
    return rebuilds < FREE_REBUILDS || launches_since_update >= LAUNCHES_THAT_PAY_FOR_A_REBUILD;
}

uint64_t worth_bytes_per_gap_node(const struct device_facts *facts) {
    return GAP_NODE_MICROSECONDS * facts->bytes_per_microsecond;
}

uint64_t worth_prefetch_limit(const struct device_facts *facts) {
    uint64_t limit = process_policy()->prefetch_max_bytes;
    if (limit == POLICY_BYTES_AUTO) {
        return facts->l2_bytes / L2_SHARE;
    }
    /* Any more would evict its own start. */
    return limit < facts->l2_bytes ? limit : facts->l2_bytes;
}
