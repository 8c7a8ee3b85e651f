#include "shim/graph/rebuild.h"
#include "shim/real/driver.h"

static bool change_edge(CUgraph clone, CUgraphNode from, CUgraphNode to,
                        __typeof__(cuGraphAddDependencies_v2) *change,
                        const CUgraphEdgeData *data) {
    return from != NULL && to != NULL && change(clone, &from, &to, data, 1) == CUDA_SUCCESS;
}

static bool change_edges(const struct outline *outline, const struct plan *plan, CUgraph clone) {
    bool changed = true;
    for (uint32_t i = 0; changed && i < plan->removed_edges.count + plan->added_edges.count; i++) {
        bool removes = i < plan->removed_edges.count;
        struct edge edge = removes ? outline->topology.edges[plan->removed_edges.items[i]]
                                   : plan->added_edges.items[i - plan->removed_edges.count];
        changed = change_edge(clone, driver_node_in_clone(clone, outline->nodes[edge.from].last),
                              driver_node_in_clone(clone, outline->nodes[edge.to].first),
                              removes ? driver.cuGraphRemoveDependencies_v2
                                      : driver.cuGraphAddDependencies_v2,
                              removes ? &outline->edge_data[plan->removed_edges.items[i]] : NULL);
    }
    return changed;
}

static bool add_prefetches(const struct outline *outline, const struct plan *plan,
                           const struct variant *variant, struct rebuilt *rebuilt) {
    CUgraph clone = rebuilt->clone;
    CUgraphNode last = NULL;
    bool built = true;
    FOR_EACH_IN (fetch, &plan->fetches.launches) {
        struct prefetch_launch launch;
        fetch_ranges(&plan->fetches, fetch, &launch.ranges);
        CUDA_KERNEL_NODE_PARAMS node = prefetch_kernel_node(
            outline->context, fetch->gap != NO_INDEX ? variant : NULL, &launch);
        CUgraphNode earlier = last;
        built = built &&
                driver.cuGraphAddKernelNode_v2(&last, clone, &earlier, earlier != NULL, &node) ==
                    CUDA_SUCCESS &&
                ARRAY_PUSH(&rebuilt->prefetches, last);
    }
    const CUgraphNode *added = rebuilt->prefetches.items;
    for (uint32_t i = 0; built && i < plan->prefetch_edges.count; i++) {
        struct prefetch_edge edge = plan->prefetch_edges.items[i];
        const struct op_nodes *nodes = &outline->nodes[edge.op];
        CUgraphNode before = outline->ops[edge.op].has_tail &&
                                     plan->fetches.launches.items[edge.launch].gap != NO_INDEX
                                 ? nodes->note->nodes.from_last[1]
                                 : nodes->last;
        CUgraphNode node = driver_node_in_clone(clone, edge.op_waits ? nodes->first : before);
        built = change_edge(clone, edge.op_waits ? added[edge.launch] : node,
                            edge.op_waits ? node : added[edge.launch],
                            driver.cuGraphAddDependencies_v2, NULL);
    }
    return built;
}

/* False if no node has got one. A call's memset nodes refuse, and need none. */
static bool raise_priorities(const struct outline *outline, const struct plan *plan,
                             CUgraph clone) {
    CUkernelNodeAttrValue highest = {0};
    bool raised = false;
    for (uint32_t op = 0; op < outline->topology.count; op++) {
        if (!plan->ops[op].overlaps || !outline->ops[op].is_urgent ||
            driver.cuCtxGetStreamPriorityRange(NULL, &highest.priority) != CUDA_SUCCESS) {
            continue;
        }
        const struct call_nodes *nodes = &outline->nodes[op].note->nodes;
        for (uint32_t i = 0; i < nodes->count; i++) {
            CUgraphNode node = driver_node_in_clone(clone, nodes->from_last[i]);
            raised |= node != NULL &&
                      driver.cuGraphKernelNodeSetAttribute(node, CU_LAUNCH_ATTRIBUTE_PRIORITY,
                                                           &highest) == CUDA_SUCCESS;
        }
    }
    return raised;
}

bool rebuild_graph(const struct outline *outline, const struct plan *plan,
                   const struct variant *variant, struct rebuilt *rebuilt) {
    rebuilt->flags = outline->flags | (raise_priorities(outline, plan, rebuilt->clone)
                                           ? CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY
                                           : 0);
    return change_edges(outline, plan, rebuilt->clone) &&
           add_prefetches(outline, plan, variant, rebuilt);
}

void rebuilt_free(struct rebuilt *rebuilt) {
    if (rebuilt->clone != NULL) {
        driver.cuGraphDestroy(rebuilt->clone);
    }
    ARRAY_FREE(&rebuilt->prefetches);
    *rebuilt = (struct rebuilt){0};
}
