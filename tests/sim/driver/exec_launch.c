/* Launching an executable graph: each node becomes an operation. */
#include "driver/capture.h"
#include "driver/conditional.h"
#include "driver/event.h"
#include "driver/exec.h"
#include "driver/memory.h"
#include "driver/module.h"
#include "driver/stream.h"
#include "driver/timing.h"

#include <stdio.h>

struct submitted {
    struct op *op;
    size_t successors;
};

static struct op *submit_graph(CUgraph graph, struct op *start, struct origin origin);

/* An edge with data lets its target start early. Only if it is of the programmatic type can the
 * target wait for the rest, and not every kernel does. */
static void follow_edges(struct op *op, CUgraphNode node, bool waits_itself,
                         const struct submitted *nodes) {
    for (size_t i = 0; i < node->incoming.list.count; i++) {
        const struct edge *edge = &node->incoming.list.items[i];
        struct op *from = nodes[edge->from->index].op;
        if (edge_has_data(edge) &&
            !(waits_itself && edge->data.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC)) {
            follow_edges(op, edge->from, false, nodes);
        } else if (edge->data.from_port == CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER ||
                   (edge_has_data(edge) && from->lets_next_begin)) {
            op_beside(op, from);
        } else {
            op_after(op, from);
        }
    }
}

static CUevent event_of(const struct work *work) {
    if (!object_is(work->event, OBJECT_EVENT)) {
        fault("use-after-free", "a launched graph names an event that was destroyed");
    }
    return work->event;
}

static struct op *submit_node(CUgraphNode node, struct op *op, struct origin origin) {
    const struct work *work = &node->work;
    if (work->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
        mapping_at(work->allocation)->live = true;
    } else if (work->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT) {
        op_after(op, event_of(work)->recorded);
    }
    if (node->disabled) {
        op_submit_marker(op);
    } else {
        op_submit(op, work, origin);
    }
    if (work->type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
        mapping_at(work->allocation)->live = false;
    } else if (work->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD) {
        event_set(event_of(work), op);
    }
    CUgraph inner = work->type == CU_GRAPH_NODE_TYPE_GRAPH ? work->child
                    : work->type == CU_GRAPH_NODE_TYPE_CONDITIONAL
                        ? conditional_choice(&work->conditional)
                        : NULL;
    if (inner) {
        struct op *end = submit_graph(inner, op, origin);
        op_release(op);
        return end;
    }
    return op;
}

static bool is_ready_prefetch(CUgraphNode node, const struct submitted *nodes) {
    bool is_ready = node->work.type == CU_GRAPH_NODE_TYPE_KERNEL &&
                    node->work.kernel.function->kind == FUNCTION_PREFETCH;
    for (size_t i = 0; is_ready && i < node->incoming.list.count; i++) {
        is_ready = nodes[node->incoming.list.items[i].from->index].op != NULL;
    }
    return is_ready;
}

/* With a cache, a prefetch is submitted as soon as it can be, so that its reader finds it. */
static void submit_once(CUgraph graph, CUgraphNode node, struct submitted *nodes, struct op *start,
                        struct origin origin) {
    if (nodes[node->index].op) {
        return;
    }
    char path[256];
    snprintf(path, sizeof path, "%.200s%s%zu", origin.node, *origin.node ? "," : "", node->index);
    struct op *op = op_create();
    follow_edges(op, node, work_waits_by_itself(&node->work), nodes);
    op_after(op, start);
    op->finish_time += node->incoming.list.count > 1 ? join_nanoseconds() : 0;
    struct origin inner = origin;
    inner.node = path;
    op = nodes[node->index].op = submit_node(node, op, inner);
    op->finish_time += nodes[node->index].successors > 1 ? setting("SIDESTREAM_SIM_FORK_NS", 0) : 0;
    for (size_t i = 0; timing_has_cache() && i < graph->nodes.count; i++) {
        if (is_ready_prefetch(graph->nodes.items[i], nodes)) {
            submit_once(graph, graph->nodes.items[i], nodes, start, origin);
        }
    }
}

static struct submitted *count_successors(CUgraph graph) {
    struct submitted *nodes = allocate(graph->nodes.count * sizeof *nodes);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct edges *incoming = &graph->nodes.items[i]->incoming;
        for (size_t j = 0; j < incoming->list.count; j++) {
            nodes[incoming->list.items[j].from->index].successors++;
        }
    }
    return nodes;
}

/* Returns an operation that comes after every node. */
static struct op *submit_graph(CUgraph graph, struct op *start, struct origin origin) {
    size_t count = graph->nodes.count, *order = graph_sort(graph);
    struct submitted *nodes = count_successors(graph);
    for (size_t i = 0; i < count; i++) {
        submit_once(graph, graph->nodes.items[order[i]], nodes, start, origin);
    }
    struct op *end = op_create();
    for (size_t i = count; i-- > 0;) {
        op_after(end, nodes[order[i]].op);
        op_release(nodes[order[i]].op);
    }
    op_after(end, start);
    op_submit_marker(end);
    holdings_outlive(&graph->holdings, end);
    free(nodes);
    free(order);
    return end;
}

static bool still_holds_memory(CUgraph graph) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct work *work = &graph->nodes.items[i]->work;
        if ((work->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC && mapping_at(work->allocation)->live) ||
            (work->type == CU_GRAPH_NODE_TYPE_GRAPH && still_holds_memory(work->child))) {
            return true;
        }
    }
    return false;
}

static CUresult resolve(CUgraphExec exec, CUstream *stream) {
    REQUIRE(object_is(exec, OBJECT_EXEC), CUDA_ERROR_INVALID_VALUE);
    TRY(stream_for_work(stream));
    if ((*stream)->capture) {
        return capture_invalidate((*stream)->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                  "the stream is being captured");
    }
    return CUDA_SUCCESS;
}

static uint64_t count_forks(CUgraph graph) {
    struct submitted *nodes = count_successors(graph);
    uint64_t forks = 0;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        forks += nodes[i].successors > 1;
    }
    free(nodes);
    return forks;
}

CUresult model_cuGraphLaunch(CUgraphExec exec, CUstream stream) {
    static uint64_t launches;
    TRY(resolve(exec, &stream));
    REQUIRE((exec->flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) ||
                !still_holds_memory(exec->graph),
            CUDA_ERROR_INVALID_VALUE);
    host_spend(count_forks(exec->graph) * setting("SIDESTREAM_SIM_HOST_FORK_NS", 0));
    stream_add_marker(stream, exec->last_launch);
    struct origin origin = stream_origin(stream);
    origin.launch = ++launches;
    origin.node = "";
    origin.node_priorities = exec->flags & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
    struct op *end = submit_graph(exec->graph, stream->tail, origin);
    end->finish_time += timing_disturbance(end->finish_time - stream->tail->finish_time, launches);
    op_assign(&stream->tail, end);
    op_assign(&exec->last_launch, end);
    op_release(end);
    return CUDA_SUCCESS;
}

CUresult model_cuGraphUpload(CUgraphExec exec, CUstream stream) {
    TRY(resolve(exec, &stream));
    stream_add_marker(stream, exec->last_launch);
    op_assign(&exec->last_launch, stream->tail);
    return CUDA_SUCCESS;
}
