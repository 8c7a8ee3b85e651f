#include "driver/node.h"

#include "driver/exec.h"
#include "driver/kernel.h"

CUresult host_work(struct work *work, const CUDA_HOST_NODE_PARAMS *params) {
    REQUIRE(params && params->fn, CUDA_ERROR_INVALID_VALUE);
    *work = (struct work){.type = CU_GRAPH_NODE_TYPE_HOST,
                          .host = {.function = params->fn, .data = params->userData}};
    return CUDA_SUCCESS;
}

CUresult child_work(struct work *work, CUgraph child) {
    REQUIRE(object_is(child, OBJECT_GRAPH) && !child->was_moved, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!graph_is_unique(child), CUDA_ERROR_NOT_SUPPORTED);
    *work = (struct work){.type = CU_GRAPH_NODE_TYPE_GRAPH, .child = child};
    return CUDA_SUCCESS;
}

CUresult event_work(struct work *work, CUgraphNodeType type, CUevent event) {
    REQUIRE(object_is(event, OBJECT_EVENT), CUDA_ERROR_INVALID_VALUE);
    *work = (struct work){.type = type, .event = event};
    return CUDA_SUCCESS;
}

CUresult node_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                  const struct work *work) {
    struct edges incoming = {0};
    REQUIRE(node && object_is(graph, OBJECT_GRAPH), CUDA_ERROR_INVALID_VALUE);
    TRY(edges_from_arrays(&incoming, graph, after, NULL, count));
    *node = graph_add(graph, work);
    (*node)->incoming = incoming;
    return CUDA_SUCCESS;
}

CUresult node_check(CUgraphNode node, CUgraphNodeType type, const void *params) {
    return params && object_is(node, OBJECT_NODE) && node->work.type == type
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_VALUE;
}

static void note_edit(struct edits *edits, uint64_t place, uint64_t was, uint64_t is) {
    if (was != is && edits->count < NATIVE_MAX_ACCESSES) {
        edits->at[edits->count++] = (struct edit){place, was};
    }
}

static void note_edits(const struct work *old, struct work *work) {
    if (work_is_foreign(work) && work->kernel.function == old->kernel.function) {
        for (size_t at = 0; at < MAX_PARAMETER_BYTES; at += sizeof(uint64_t)) {
            uint64_t was, is;
            memcpy(&was, old->kernel.argument.bytes + at, sizeof was);
            memcpy(&is, work->kernel.argument.bytes + at, sizeof is);
            note_edit(&work->edits, at, was, is);
        }
        return;
    }
    struct footprint was, is;
    work_footprint(old, &was);
    work_footprint(work, &is);
    for (size_t i = 0; was.count == is.count && i < is.count; i++) {
        note_edit(&work->edits, i, was.access[i].region.address, is.access[i].region.address);
    }
}

CUresult node_set(CUgraphNode node, struct work *work) {
    TRY(node_check(node, work->type, work));
    if (work->type == CU_GRAPH_NODE_TYPE_KERNEL) {
        kernel_copy_attributes(&work->kernel, &node->work.kernel);
        /* New arguments do not teach a kernel to wait. */
        work->kernel.launched_plainly = node->work.kernel.launched_plainly &&
                                        work->kernel.function == node->work.kernel.function;
    }
    note_edits(&node->work, work);
    node_set_work(node, work);
    return CUDA_SUCCESS;
}

CUresult node_set_in_exec(CUgraphExec exec, CUgraphNode original, struct work *work) {
    CUgraphNode node;
    TRY(exec_find_node(exec, original, &node));
    REQUIRE(exec_can_update(&node->work, work) == CU_GRAPH_EXEC_UPDATE_SUCCESS,
            CUDA_ERROR_INVALID_VALUE);
    return node_set(node, work);
}
