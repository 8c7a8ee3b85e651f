/* Every estimate behind `auto`. Each context has its own copy, made from the device's data sheet
 * figures and the policy. No GPU has tuned them. Pure. */
#pragma once

#include "shim/plan/fetches.h"

struct device_facts {
    uint64_t l2_bytes;
    uint64_t bytes_per_microsecond; /* from memory, at its peak; zero if it is not known */
    uint32_t multiprocessors;
    uint32_t cycles_per_microsecond; /* of an SM, likewise */
};

struct cost_model {
    uint64_t l2_bytes;

    /* A GEMM with more traffic, or a larger result, fills the device alone. */
    uint64_t most_branch_bytes, most_branch_elements;
    uint64_t widest_memory_bound; /* in tokens; a wider GEMM does not wait for memory */

    /* An op takes a fixed time, and its traffic's. */
    uint64_t gemm_ns, kernel_ns;
    double ns_per_byte;
    uint64_t crossing_ns;         /* for each edge between two lanes */
    uint64_t lost_early_start_ns; /* for each programmatic edge that is taken away */

    /* A twin's private memory comes in aligned windows, so that graphs of like sizes share it. */
    uint64_t window_bytes, most_private_bytes;

    struct fetch_limits fetch;
    uint32_t longest_gap;      /* in kernels; any earlier, and their traffic would evict it */
    uint64_t most_gap_traffic; /* work that moves more is using the bandwidth */
    uint64_t gap_kernel_ns, attention_ns, collective_ns;
    double cycles_per_ns;
    uint64_t deadline_slack_ns;
    uint64_t least_guessed_weight;
    uint64_t managed_bytes; /* how far migrations run ahead */

    struct variant usual;  /* the fullest, with the policy's values */
    uint32_t open_options; /* that the policy leaves to the guard */

    uint32_t fewest_nodes;   /* of a graph that is worth a twin */
    uint64_t bytes_per_node; /* CUDA does not say what an executable graph takes */
    uint32_t free_rebuilds, launches_that_pay_for_a_rebuild;
    float least_backlog_ms; /* of queued work, for a loop to count as keeping the GPU busy */
};

struct cost_model cost_model_of(struct device_facts device, const struct policy *policy);

/* Gives the ranges their pace and their deadline. */
void cost_model_pace(const struct cost_model *costs, const struct variant *variant,
                     struct prefetch_ranges *ranges);
