/* Nodes that record an event or wait for one. */
#include "driver/node.h"

CUresult model_cuGraphAddEventRecordNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                         size_t count, CUevent event) {
    struct work work;
    TRY(event_work(&work, CU_GRAPH_NODE_TYPE_EVENT_RECORD, event));
    return node_add(node, graph, after, count, &work);
}

CUresult model_cuGraphEventRecordNodeSetEvent(CUgraphNode node, CUevent event) {
    struct work work;
    TRY(event_work(&work, CU_GRAPH_NODE_TYPE_EVENT_RECORD, event));
    return node_set(node, &work);
}

CUresult model_cuGraphExecEventRecordNodeSetEvent(CUgraphExec exec, CUgraphNode node,
                                                  CUevent event) {
    struct work work;
    TRY(event_work(&work, CU_GRAPH_NODE_TYPE_EVENT_RECORD, event));
    return node_set_in_exec(exec, node, &work);
}

CUresult model_cuGraphEventRecordNodeGetEvent(CUgraphNode node, CUevent *event) {
    TRY(node_check(node, CU_GRAPH_NODE_TYPE_EVENT_RECORD, event));
    *event = node->work.event;
    return CUDA_SUCCESS;
}

CUresult model_cuGraphAddEventWaitNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                       size_t count, CUevent event) {
    struct work work;
    TRY(event_work(&work, CU_GRAPH_NODE_TYPE_WAIT_EVENT, event));
    return node_add(node, graph, after, count, &work);
}

CUresult model_cuGraphEventWaitNodeSetEvent(CUgraphNode node, CUevent event) {
    struct work work;
    TRY(event_work(&work, CU_GRAPH_NODE_TYPE_WAIT_EVENT, event));
    return node_set(node, &work);
}

CUresult model_cuGraphExecEventWaitNodeSetEvent(CUgraphExec exec, CUgraphNode node, CUevent event) {
    struct work work;
    TRY(event_work(&work, CU_GRAPH_NODE_TYPE_WAIT_EVENT, event));
    return node_set_in_exec(exec, node, &work);
}

CUresult model_cuGraphEventWaitNodeGetEvent(CUgraphNode node, CUevent *event) {
    TRY(node_check(node, CU_GRAPH_NODE_TYPE_WAIT_EVENT, event));
    *event = node->work.event;
    return CUDA_SUCCESS;
}
