#include "shim/plan/cost_model.h"

enum {
    ASSUMED_BYTES_PER_MICROSECOND = 1000000,
    ASSUMED_CYCLES_PER_MICROSECOND = 1500,
    LONGEST_BRANCH_MICROSECONDS = 40,
    TILE_ELEMENTS = 128 * 128, /* of the result, for one SM */
};

struct cost_model cost_model_of(struct device_facts device, const struct policy *policy) {
    uint64_t rate = device.bytes_per_microsecond != 0 ? device.bytes_per_microsecond
                                                      : ASSUMED_BYTES_PER_MICROSECOND;
    /* Any more than the L2 would evict its own start. */
    uint64_t per_gap = policy->prefetch_max_bytes == POLICY_BYTES_AUTO
                           ? device.l2_bytes / 3
                           : MIN(policy->prefetch_max_bytes, device.l2_bytes);
    /* A line that both halves of the SMs read is held twice. */
    uint64_t capacity = MAX(per_gap, device.l2_bytes / 2);
    uint32_t cycles = device.cycles_per_microsecond != 0 ? device.cycles_per_microsecond
                                                         : ASSUMED_CYCLES_PER_MICROSECOND;
    struct cost_model costs = {
        .l2_bytes = device.l2_bytes,
        .most_branch_bytes = policy->branch_max_bytes == POLICY_BYTES_AUTO
                                 ? LONGEST_BRANCH_MICROSECONDS * rate
                                 : policy->branch_max_bytes,
        .most_branch_elements = (uint64_t)device.multiprocessors * TILE_ELEMENTS - 1,
        .widest_memory_bound = 256, /* about an H100's operations per byte */
        /* Others' measurements of an H100: see docs/performance.md. */
        .gemm_ns = 5000,
        .kernel_ns = 1700,
        .ns_per_byte = 1000 / (double)rate,
        .crossing_ns = 500,
        .lost_early_start_ns = 1000,
        .window_bytes = 16 << 10,
        .most_private_bytes = policy->workspace_budget / 4, /* branches need workspaces too */
        .fetch = {.per_gap = per_gap,
                  .capacity = capacity,
                  .bytes_per_microsecond = rate,
                  .shortest_gap = policy->prefetch_min_gap},
        .longest_gap = 256,
        .most_gap_traffic = capacity / 4,
        .gap_kernel_ns = policy->prefetch_kernel_ns,
        .attention_ns = 8000,
        .collective_ns = 25000,
        .cycles_per_ns = cycles / 1000.0,
        .deadline_slack_ns = 500,
        .least_guessed_weight = 256 << 10,
        .managed_bytes = policy->managed_bytes,
        .fewest_nodes = 3,
        .bytes_per_node = 4096,
        .free_rebuilds = 2,
        .launches_that_pay_for_a_rebuild = 64,
        /* Several times a launch's way to an idle GPU, and about what a region costs the host. */
        .least_backlog_ms = 0.025F,
    };
    costs.usual = variant_of_policy(policy, &costs.open_options);
    return costs;
}

void cost_model_pace(const struct cost_model *costs, const struct variant *variant,
                     struct prefetch_ranges *ranges) {
    double ns_per_byte = costs->ns_per_byte * 100 / variant->value[OPTION_PACE];
    double bytes = 0;
    for (uint64_t i = 0; i < ranges->count; i++) {
        bytes += (double)prefetch_range_bytes(&ranges->range[i]);
    }
    /* Memory may hold up a pace above its own, but then the bytes are still wanted. */
    double deadline_ns =
        bytes * MAX(ns_per_byte, costs->ns_per_byte) + (double)costs->deadline_slack_ns;
    ranges->cycles_per_byte = (float)(ns_per_byte * costs->cycles_per_ns);
    ranges->deadline_cycles = (uint32_t)MIN(deadline_ns * costs->cycles_per_ns, INT32_MAX);
}
