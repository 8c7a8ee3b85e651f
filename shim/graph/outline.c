#include "shim/graph/outline.h"
#include "shim/base/process.h"
#include "shim/graph/kernel_ops.h"
#include "shim/plan/flags.h"
#include "shim/real/driver.h"

struct node {
    enum op_kind kind;
    uint32_t predecessor_count, successor_count;
    uint32_t predecessor; /* the last that was seen */
    uint32_t op;
    const struct note *note;
};

/* The graph node by node. */
struct reading {
    struct outline *outline;
    size_t count;
    CUgraphNode *handles;
    struct node *nodes;
    uint32_t *slots; /* a hash table by handle, of indices plus one */
    size_t slot_mask;
};

/* The node's slot, or the empty one where it would go. */
static uint32_t *slot_for(const struct reading *reading, CUgraphNode handle) {
    size_t at = hash_mix(0, (uintptr_t)handle) >> 16 & reading->slot_mask;
    while (reading->slots[at] != 0 && reading->handles[reading->slots[at] - 1] != handle) {
        at = (at + 1) & reading->slot_mask;
    }
    return &reading->slots[at];
}

static uint32_t index_of(const struct reading *reading, CUgraphNode handle) {
    return *slot_for(reading, handle) - 1; /* an empty slot gives NO_INDEX */
}

/* A kernel could edit such a node in the program's graph, and the twin would never know. */
static bool is_device_updatable(CUgraphNode node) {
    CUkernelNodeAttrValue value = {0};
    return driver.cuGraphKernelNodeGetAttribute(
               node, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &value) == CUDA_SUCCESS &&
           value.deviceUpdatableKernelNode.deviceUpdatable != 0;
}

static bool read_node(const struct reading *reading, uint32_t index) {
    CUgraphNode handle = reading->handles[index];
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    if (driver.cuGraphNodeGetType(handle, &type) != CUDA_SUCCESS) {
        return false;
    }
    if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || type == CU_GRAPH_NODE_TYPE_MEM_FREE ||
        type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
        return outline_refuse(reading->outline, PLAIN_CANNOT_CLONE);
    }
    if (type == CU_GRAPH_NODE_TYPE_KERNEL && is_device_updatable(handle)) {
        return outline_refuse(reading->outline, PLAIN_DEVICE_CONTROLLED);
    }
    bool is_transfer = type == CU_GRAPH_NODE_TYPE_MEMCPY || type == CU_GRAPH_NODE_TYPE_MEMSET;
    reading->nodes[index] = (struct node){type == CU_GRAPH_NODE_TYPE_KERNEL ? OP_KERNEL
                                          : is_transfer                     ? OP_TRANSFER
                                                                            : OP_WAITS,
                                          .op = NO_INDEX};
    *slot_for(reading, handle) = index + 1;
    return true;
}

static bool read_nodes(CUgraph graph, struct reading *reading) {
    if (driver.cuGraphGetNodes(graph, NULL, &reading->count) != CUDA_SUCCESS ||
        reading->count >= UINT32_MAX) {
        return false;
    }
    if (reading->count == 0) {
        return outline_refuse(reading->outline, PLAIN_NOTHING_TO_GAIN);
    }
    reading->slot_mask = SIZE_MAX >> __builtin_clzl(2 * reading->count);
    reading->slots = calloc(reading->slot_mask + 1, sizeof *reading->slots);
    reading->handles = calloc(reading->count, sizeof(CUgraphNode));
    reading->nodes = calloc(reading->count, sizeof *reading->nodes);
    bool read = reading->slots != NULL && reading->handles != NULL && reading->nodes != NULL &&
                driver.cuGraphGetNodes(graph, reading->handles, &reading->count) == CUDA_SUCCESS;
    for (uint32_t i = 0; read && i < reading->count; i++) {
        read = read_node(reading, i);
    }
    return read;
}

/* Leaves them in the topology, as edges between nodes. */
static bool read_edges(CUgraph graph, const struct reading *reading) {
    struct outline *outline = reading->outline;
    size_t count = 0;
    if (driver.cuGraphGetEdges_v2(graph, NULL, NULL, NULL, &count) != CUDA_SUCCESS ||
        count >= UINT32_MAX) {
        return false;
    }
    CUgraphNode *ends = calloc(2 * count + 1, sizeof(CUgraphNode));
    CUgraphNode *to = ends != NULL ? ends + count : NULL;
    outline->topology.edges = calloc(count + 1, sizeof(struct edge));
    outline->edge_data = calloc(count + 1, sizeof *outline->edge_data);
    bool read = ends != NULL && outline->topology.edges != NULL && outline->edge_data != NULL &&
                (count == 0 || driver.cuGraphGetEdges_v2(graph, ends, to, outline->edge_data,
                                                         &count) == CUDA_SUCCESS);
    for (size_t i = 0; read && i < count; i++) {
        struct edge edge = outline->topology.edges[i] =
            (struct edge){index_of(reading, ends[i]), index_of(reading, to[i])};
        read = edge.from != NO_INDEX && edge.to != NO_INDEX;
        if (read) {
            reading->nodes[edge.from].successor_count++;
            reading->nodes[edge.to].predecessor_count++;
            reading->nodes[edge.to].predecessor = edge.from;
        }
    }
    outline->topology.edge_count = (uint32_t)count;
    free(ends);
    return read;
}

/* The program may have changed edges since. A call whose nodes are no longer a straight line is not
 * found, and they stay barriers. So does any but a GEMM whose memory has been exported since. */
static void find_call(const struct reading *reading, const struct note *note) {
    if (note->op.kind != OP_GEMM && !memory_allows_footprint(note->op.footprint, USE_TRANSFER,
                                                             reading->outline->context->device)) {
        return;
    }
    uint32_t found[MOST_NODES_OF_A_CALL];
    for (uint32_t i = 0; i < note->nodes.count; i++) {
        found[i] = index_of(reading, note->nodes.from_last[i]);
        const struct node *node = found[i] != NO_INDEX ? &reading->nodes[found[i]] : NULL;
        const struct node *later = i != 0 ? &reading->nodes[found[i - 1]] : NULL;
        if (node == NULL || node->kind == OP_WAITS || node->note != NULL ||
            (later != NULL && (later->predecessor_count != 1 || later->predecessor != found[i] ||
                               node->successor_count != 1))) {
            return;
        }
    }
    for (uint32_t i = 0; i < note->nodes.count; i++) {
        reading->nodes[found[i]].note = note;
    }
}

static void add_op(const struct reading *reading, uint32_t index) {
    struct outline *outline = reading->outline;
    const struct note *note = reading->nodes[index].note;
    uint32_t op = reading->nodes[index].op = outline->topology.count++;
    if (note == NULL) {
        outline->ops[op] = (struct op){reading->nodes[index].kind, .kernels = 1};
        outline->nodes[op] =
            (struct op_nodes){reading->handles[index], reading->handles[index], NULL};
        return;
    }
    const struct call_nodes *nodes = &note->nodes;
    outline->ops[op] = note->op;
    outline->ops[op].kernels = nodes->count;
    outline->nodes[op] =
        (struct op_nodes){nodes->from_last[nodes->count - 1], nodes->from_last[0], note};
    for (uint32_t i = 0; i < nodes->count; i++) {
        reading->nodes[index_of(reading, nodes->from_last[i])].op = op;
    }
    /* From sizes alone, since addresses differ between layers and between ranks. */
    for (uint32_t i = 0; i < note->op.footprint->count; i++) {
        uint64_t bytes = span_bytes(&note->op.footprint->span[i]);
        outline->name.likeness += hash_mix(i, bytes);
        outline->name.traffic += bytes;
    }
}

static bool make_ops(const struct reading *reading) {
    struct outline *outline = reading->outline;
    struct topology *topology = &outline->topology;
    outline->name =
        (struct kind_name){hash_mix(0, reading->count), .size = (uint32_t)reading->count};
    outline->ops = malloc(reading->count * sizeof *outline->ops);
    outline->nodes = malloc(reading->count * sizeof *outline->nodes);
    if (outline->ops == NULL || outline->nodes == NULL) {
        return false;
    }
    for (uint32_t i = 0; i < outline->notes->calls.count; i++) {
        find_call(reading, &outline->notes->calls.items[i]);
    }
    for (uint32_t i = 0; i < reading->count; i++) {
        if (reading->nodes[i].op == NO_INDEX) {
            add_op(reading, i);
        }
    }
    uint32_t kept = 0;
    for (uint32_t i = 0; i < topology->edge_count; i++) {
        struct edge edge = {reading->nodes[topology->edges[i].from].op,
                            reading->nodes[topology->edges[i].to].op};
        outline->edge_data[kept] = outline->edge_data[i];
        topology->edges[kept] = edge;
        outline->ops[edge.to].starts_early |=
            edge.from != edge.to &&
            outline->edge_data[kept].type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
        kept += edge.from != edge.to;
    }
    topology->edge_count = kept;
    return topology_build(topology);
}

static void allow_renaming(struct outline *outline) {
    if (process.policy.graph_rename == POLICY_SWITCH_OFF) {
        return;
    }
    outline->input.most_moved_bytes = UINT64_MAX;
    outline->forced |= process.policy.graph_rename == POLICY_SWITCH_ON ? FEATURE_RENAMES : 0;
    /* Only a GEMM has a footprint in memory that the host or another process can watch. */
    for (struct op *op = outline->ops; op < outline->ops + outline->topology.count; op++) {
        const struct span *result =
            op->kind == OP_GEMM ? &op->footprint->span[GEMM_RESULT_SPAN] : NULL;
        if (result != NULL && op->whole != 0 &&
            !memory_allows((struct memory_claim){result->begin, result->end, USE_TRANSFER},
                           outline->context->device)) {
            op->movable &= (uint16_t)~op->whole;
        }
    }
}

static bool make_input(const struct reading *reading) {
    struct outline *outline = reading->outline;
    struct hinted_prefetch *hints = calloc((size_t)outline->notes->hints.count + 1, sizeof *hints);
    outline->input = (struct plan_input){outline->ops, &outline->topology, &outline->context->costs,
                                         .hints = hints};
    allow_renaming(outline);
    for (uint32_t i = 0; hints != NULL && i < outline->notes->hints.count; i++) {
        const struct noted_prefetch *hint = &outline->notes->hints.items[i];
        uint32_t after = index_of(reading, hint->after);
        if (hint->after == NULL || after != NO_INDEX) {
            hints[outline->input.hint_count++] = (struct hinted_prefetch){
                after != NO_INDEX ? reading->nodes[after].op : NO_INDEX, hint->range};
        }
    }
    return hints != NULL;
}

static bool collect_claims(struct outline *outline) {
    struct recent_extents recent[2] = {0}; /* for each use */
    bool collected = true;
    for (uint32_t i = 0; i < outline->topology.count; i++) {
        const struct op *op = &outline->ops[i];
        uint32_t spans = op->footprint != NULL ? op->footprint->count : 0;
        for (uint32_t j = 0; j < spans + outline_has_workspace(outline, i); j++) {
            struct extent range = j == spans ? op->scratch : span_extent(&op->footprint->span[j]);
            struct memory_claim claim = {range.begin, range.end,
                                         op->kind == OP_GEMM ? USE_GEMM : USE_TRANSFER};
            collected &= extent_is_recent(&recent[op->kind == OP_GEMM], range) ||
                         ARRAY_PUSH(&outline->claims, claim);
        }
    }
    return collected;
}

bool outline_read(const struct notes *notes, CUgraphExec plain, struct outline *outline) {
    *outline = (struct outline){notes->owned.context, notes, .forced = notes->forced,
                                .why_plain = PLAIN_ERROR};
    if (driver.cuGraphExecGetFlags(plain, &outline->flags) != CUDA_SUCCESS) {
        return false;
    }
    /* The device would launch the plain graph unseen, and so out of order with the twin. */
    if ((outline->flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) {
        return outline_refuse(outline, PLAIN_DEVICE_CONTROLLED);
    }
    outline->flags &= ~(cuuint64_t)CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD;
    struct reading reading = {.outline = outline};
    bool read = read_nodes(notes->graph, &reading) && read_edges(notes->graph, &reading) &&
                make_ops(&reading) && make_input(&reading);
    free(reading.slots);
    free(reading.handles);
    free(reading.nodes);
    if (!read || !kernel_ops_find(outline) || !kernel_weights_find(outline) ||
        !plan_survey(&outline->input) || !collect_claims(outline)) {
        return false;
    }
    return outline->forced != 0 || reading.count >= outline->context->costs.fewest_nodes ||
           outline_refuse(outline, PLAIN_TINY);
}

void outline_free(struct outline *outline) {
    for (uint32_t i = 0; i < outline->topology.count; i++) {
        free(outline->nodes[i].note == NULL ? (void *)outline->ops[i].footprint : NULL);
    }
    signatures_free(&outline->signatures);
    free(outline->ops);
    free(outline->nodes);
    topology_free(&outline->topology);
    free(outline->edge_data);
    free(outline->kernel_weights);
    ARRAY_FREE(&outline->claims);
    plan_survey_free(&outline->input);
    free((void *)outline->input.hints);
}
