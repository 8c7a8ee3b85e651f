#include "shim/schedule/topology.h"

static int compare_ids(const void *a, const void *b) {
    node_id left = ((const struct topology_node *)a)->id;
    node_id right = ((const struct topology_node *)b)->id;
    return (left > right) - (left < right);
}

uint32_t topology_find(const struct topology *topology, node_id id) {
    const struct topology_node *node =
        bsearch(&(struct topology_node){.id = id}, topology->nodes, topology->node_count,
                sizeof *topology->nodes, compare_ids);
    return node != NULL ? (uint32_t)(node - topology->nodes) : NO_INDEX;
}

bool topology_build(struct topology *topology, const struct graph_node *nodes, uint32_t node_count,
                    const struct graph_edge *edges, uint32_t edge_count) {
    *topology = (struct topology){
        .nodes = calloc((size_t)node_count + 1, sizeof *topology->nodes),
        .node_count = node_count,
        .predecessor_storage = calloc((size_t)edge_count + 1, sizeof(uint32_t)),
    };
    if (topology->nodes == NULL || topology->predecessor_storage == NULL) {
        return false;
    }
    for (uint32_t i = 0; i < node_count; i++) {
        topology->nodes[i] = (struct topology_node){.id = nodes[i].id, .is_work = nodes[i].is_work};
    }
    qsort(topology->nodes, node_count, sizeof *topology->nodes, compare_ids);

    for (uint32_t i = 0; i < edge_count; i++) {
        uint32_t from = topology_find(topology, edges[i].from);
        uint32_t to = topology_find(topology, edges[i].to);
        if (from == NO_INDEX || to == NO_INDEX) {
            return false;
        }
        topology->nodes[from].successor_count++;
        topology->nodes[to].predecessor_count++;
    }
    uint32_t *storage = topology->predecessor_storage;
    for (struct topology_node *node = topology->nodes; node < topology->nodes + node_count;
         node++) {
        node->predecessors = storage;
        storage += node->predecessor_count;
        node->predecessor_count = 0;
    }
    for (uint32_t i = 0; i < edge_count; i++) {
        struct topology_node *to = &topology->nodes[topology_find(topology, edges[i].to)];
        to->predecessors[to->predecessor_count++] = topology_find(topology, edges[i].from);
    }
    return true;
}

void topology_free(struct topology *topology) {
    free(topology->nodes);
    free(topology->predecessor_storage);
    *topology = (struct topology){0};
}
