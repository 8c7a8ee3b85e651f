/* The estimates behind `auto`. They follow from the device's data sheet figures, and no GPU has
 * tuned them. Pure. */
#ifndef SIDESTREAM_GRAPH_WORTH_H
#define SIDESTREAM_GRAPH_WORTH_H

#include "shim/pool/pool.h"

/* A GEMM that fills the device alone gains nothing from company. */
bool worth_a_branch(const struct gemm *gemm, const struct device_facts *facts);

/* A compute-bound GEMM does not wait for memory, and an outer product has next to no weights. */
bool worth_a_prefetch(const struct gemm *gemm);

bool worth_a_twin(uint32_t node_count);

/* Whether to build a new twin after an update, given how the last ones were used. */
bool worth_a_rebuild(uint32_t rebuilds, uint64_t launches_since_update);

uint64_t worth_bytes_per_gap_node(const struct device_facts *facts);

/* For one gap: the policy's max_bytes, or a share of the L2. */
uint64_t worth_prefetch_limit(const struct device_facts *facts);

#endif
