#include "driver/conditional.h"

#include "driver/node.h"

struct condition {
    struct object object;
    CUcontext context;
    unsigned int value;
};

CUresult model_cuGraphConditionalHandleCreate(CUgraphConditionalHandle *handle, CUgraph graph,
                                              CUcontext context, unsigned int value,
                                              unsigned int flags) {
    REQUIRE(handle && object_is(graph, OBJECT_GRAPH) && object_is(context, OBJECT_CONTEXT) &&
                flags <= CU_GRAPH_COND_ASSIGN_DEFAULT,
            CUDA_ERROR_INVALID_VALUE);
    struct condition *condition = object_create(OBJECT_CONDITION, sizeof *condition);
    condition->context = context;
    condition->value = flags ? value : 0;
    *handle = (CUgraphConditionalHandle)condition;
    return CUDA_SUCCESS;
}

CUresult conditional_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                         CUDA_CONDITIONAL_NODE_PARAMS *params) {
    static const unsigned int most_bodies[] = {[CU_GRAPH_COND_TYPE_IF] = 2,
                                               [CU_GRAPH_COND_TYPE_WHILE] = 1,
                                               [CU_GRAPH_COND_TYPE_SWITCH] = UINT32_MAX};
    struct condition *condition = (struct condition *)params->handle;
    REQUIRE(object_is(condition, OBJECT_CONDITION) && condition->context == params->ctx &&
                params->type < COUNT_OF(most_bodies) && params->size &&
                params->size <= most_bodies[params->type],
            CUDA_ERROR_INVALID_VALUE);
    if (params->size > MAX_BODIES) {
        fault_unmodelled("a switch with so many bodies");
    }
    struct work work = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL,
                        .conditional = {.type = params->type, .value = condition->value}};
    TRY(node_add(node, graph, after, count, &work));
    struct conditional_work *added = &(*node)->work.conditional;
    for (; added->count < params->size; added->count++) {
        added->bodies[added->count] = graph_create();
        added->bodies[added->count]->is_child = true;
    }
    params->phGraph_out = added->bodies;
    object_destroy(condition); /* a handle serves one node */
    return CUDA_SUCCESS;
}

CUgraph conditional_choice(const struct conditional_work *conditional) {
    unsigned int body =
        conditional->type == CU_GRAPH_COND_TYPE_SWITCH ? conditional->value : !conditional->value;
    return body < conditional->count ? conditional->bodies[body] : NULL;
}

static bool holds_only_allowed(CUgraph graph, bool is_in_a_body) {
    const unsigned allowed = 1U << CU_GRAPH_NODE_TYPE_KERNEL | 1U << CU_GRAPH_NODE_TYPE_EMPTY |
                             1U << CU_GRAPH_NODE_TYPE_GRAPH | 1U << CU_GRAPH_NODE_TYPE_MEMSET |
                             1U << CU_GRAPH_NODE_TYPE_MEMCPY | 1U << CU_GRAPH_NODE_TYPE_CONDITIONAL;
    bool is_valid = true;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct work *work = &graph->nodes.items[i]->work;
        struct inner_graphs inner = inner_graphs_of(work);
        is_valid &= !is_in_a_body || (allowed >> work->type & 1);
        for (size_t j = 0; j < inner.count; j++) {
            is_valid &= holds_only_allowed(
                inner.items[j], is_in_a_body || work->type == CU_GRAPH_NODE_TYPE_CONDITIONAL);
        }
    }
    return is_valid;
}

bool conditional_bodies_are_valid(CUgraph graph) {
    return holds_only_allowed(graph, false);
}
