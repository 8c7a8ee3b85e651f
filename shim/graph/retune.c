#include "shim/graph/retune.h"
#include "shim/graph/twin.h"

struct tuning {
    CUgraph clone; /* whose nodes name those of the executable graph */
    struct readers readers;
    struct gap_node {
        CUgraphNode node; /* NULL if the gap has none */
        bool is_idle;
    } gaps[];
};

struct tuning *tuning_new(struct plan *plan, struct rebuilt *rebuilt) {
    struct tuning *tuning =
        calloc(1, sizeof *tuning + plan->readers.line.count * sizeof *tuning->gaps);
    if (tuning == NULL) {
        return NULL;
    }
    for (uint32_t i = 0; i < plan->fetches.launches.count; i++) {
        uint32_t gap = plan->fetches.launches.items[i].gap;
        if (gap != NO_INDEX) {
            tuning->gaps[gap].node = rebuilt->prefetches.items[i];
        }
    }
    for (uint32_t gap = 0; gap < plan->readers.line.count; gap++) {
        plan->readers.line.items[gap].gap_ns *= tuning->gaps[gap].node != NULL;
    }
    tuning->clone = rebuilt->clone;
    tuning->readers = plan->readers;
    rebuilt->clone = NULL;
    plan->readers = (struct readers){0};
    return tuning;
}

void tuning_free(struct tuning *tuning, const struct context *context) {
    if (tuning == NULL) {
        return;
    }
    if (!context->is_going) {
        driver.cuGraphDestroy(tuning->clone);
    }
    readers_free(&tuning->readers);
    free(tuning);
}

bool tuning_has_idle_nodes(const struct tuning *tuning) {
    bool has = false;
    for (uint32_t gap = 0; gap < tuning->readers.line.count; gap++) {
        has |= tuning->gaps[gap].is_idle;
    }
    return has;
}

static bool set_idle(const struct twin *twin, struct gap_node *gap, bool is_idle) {
    bool was_idle = gap->is_idle;
    gap->is_idle = is_idle;
    return gap->node == NULL || was_idle == is_idle ||
           driver.cuGraphNodeSetEnabled(twin->exec, gap->node, !is_idle) == CUDA_SUCCESS;
}

static bool set_nodes(struct twin *twin, const struct variant *variant,
                      const struct fetches *fetches) {
    struct tuning *tuning = twin->tuning;
    bool is_set = true;
    for (uint32_t gap = 0, next = 0; is_set && gap < tuning->readers.line.count; gap++) {
        struct gap_node *own = &tuning->gaps[gap];
        bool loads = next < fetches->launches.count && fetches->launches.items[next].gap == gap;
        if (loads) {
            struct prefetch_launch launch;
            fetch_ranges(fetches, &fetches->launches.items[next++], &launch.ranges);
            CUDA_KERNEL_NODE_PARAMS node = prefetch_kernel_node(twin->context, variant, &launch);
            is_set = driver.cuGraphExecKernelNodeSetParams_v2(twin->exec, own->node, &node) ==
                     CUDA_SUCCESS;
        }
        is_set = is_set && set_idle(twin, own, own->node != NULL && !loads);
    }
    return is_set;
}

bool twin_retune(struct twin *twin, const struct variant *variant) {
    RELAX_CAPTURE_MODE();
    struct fetches fetches = {0};
    bool is_retuned =
        fetches_plan(&twin->tuning->readers, &twin->context->costs.fetch, variant, &fetches) &&
        twin_take_gaps(twin, &fetches) && set_nodes(twin, variant, &fetches);
    fetches_free(&fetches);
    return is_retuned;
}
