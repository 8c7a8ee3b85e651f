/* Both of diff's runs do the same here, whatever the policy, so that their hashes pair up. A hash
 * goes between the kernel and all that followed it, and a note makes the two one op. */
#include "shim/base/process.h"
#include "shim/digest/digest.h"
#include "shim/graph/kernel_ops.h"
#include "shim/real/driver.h"

struct hasher {
    CUgraph graph;
    struct notes *notes;
    struct signatures signatures;
    uint32_t capture;
};

/* A programmatic edge would let a later kernel begin beside the hash. */
static bool move_successors(CUgraph graph, CUgraphNode kernel, CUgraphNode first_hash,
                            CUgraphNode last_hash) {
    size_t count = 0;
    if (driver.cuGraphNodeGetDependentNodes_v2(kernel, NULL, NULL, &count) != CUDA_SUCCESS) {
        return false;
    }
    CUgraphNode *later = calloc(count + 1, sizeof(CUgraphNode));
    CUgraphEdgeData *data = calloc(count + 1, sizeof *data);
    bool moved =
        later != NULL && data != NULL &&
        driver.cuGraphNodeGetDependentNodes_v2(kernel, later, data, &count) == CUDA_SUCCESS;
    for (size_t i = 0; moved && i < count; i++) {
        moved = later[i] == first_hash ||
                (driver.cuGraphAddDependencies_v2(graph, &last_hash, &later[i], NULL, 1) ==
                     CUDA_SUCCESS &&
                 driver.cuGraphRemoveDependencies_v2(graph, &kernel, &later[i], &data[i], 1) ==
                     CUDA_SUCCESS);
    }
    free(later);
    free(data);
    return moved;
}

static void hash_kernel(struct hasher *hasher, CUgraphNode node, uint32_t number) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    CUDA_KERNEL_NODE_PARAMS launch;
    const struct signature *signature =
        driver.cuGraphNodeGetType(node, &type) == CUDA_SUCCESS && type == CU_GRAPH_NODE_TYPE_KERNEL
            ? signatures_read(&hasher->signatures, node, &launch)
            : NULL;
    struct kernel_footprint found;
    struct note note = {.nodes = {1, .from_last = {node}}};
    if (signature == NULL ||
        !kernel_op_read(hasher->notes->owned.context, signature, &launch, &found, &note.op)) {
        return;
    }
    CUgraphNode *line = note.nodes.from_last;
    FOR_EACH_BIT (span, found.footprint.written & ~found.loose) {
        struct hashed_kernel kernel = {signature->name, hasher->capture, number, note.hashes};
        CUgraphNode hash =
            note.nodes.count < MOST_NODES_OF_A_CALL
                ? digest_add_node(hasher->graph, line[0], &kernel, &found.footprint.span[span])
                : NULL;
        if (hash != NULL) {
            memmove(line + 1, line, note.nodes.count++ * sizeof(CUgraphNode));
            line[0] = hash;
            note.hashes++;
        }
    }
    if (note.hashes != 0 && move_successors(hasher->graph, node, line[note.hashes - 1], line[0]) &&
        process.policy.graph_kernels != POLICY_SWITCH_OFF && !hasher->notes->is_declined) {
        notes_add_call(hasher->notes, note);
    }
}

void kernel_hashes_add(CUgraph graph, struct notes *captured) {
    ENTER_CONTEXT(scope, captured->owned.context->cuda);
    RELAX_CAPTURE_MODE();
    struct hasher hasher = {graph, captured, .capture = digest_count_capture()};
    size_t count = 0;
    CUgraphNode *nodes =
        scope.entered && driver.cuGraphGetNodes(graph, NULL, &count) == CUDA_SUCCESS
            ? calloc(count + 1, sizeof(CUgraphNode))
            : NULL;
    bool has_nodes =
        nodes != NULL && count != 0 && driver.cuGraphGetNodes(graph, nodes, &count) == CUDA_SUCCESS;
    for (uint32_t i = 0; has_nodes && i < count; i++) {
        hash_kernel(&hasher, nodes[i], i + 1);
    }
    free(nodes);
    signatures_free(&hasher.signatures);
}
