/* A node's memory is taken when the node is made, and stays until a trim finds it unused. */
#include "driver/graph_memory.h"

#include "driver/device.h"
#include "driver/memory.h"
#include "driver/node.h"

struct usage {
    uint64_t used, reserved;
};

static struct usage highest[MAX_DEVICES];

/* The device's first graph allocation that ends after the address. */
static struct mapping *allocation_from(uint64_t address, CUdevice device) {
    struct mapping *mapping = mapping_from(address);
    while (mapping && (mapping->kind != MEMORY_GRAPH || mapping->device != device)) {
        mapping = mapping_from(mapping->address + mapping->bytes);
    }
    return mapping;
}

static bool is_used(const struct mapping *mapping) {
    const struct history *history = &mapping->physical->history;
    bool used = mapping->live || mapping->nodes;
    for (size_t i = 0; !used && i < history->accesses.count; i++) {
        used = !history->accesses.items[i].op->done;
    }
    return used;
}

static struct usage usage_of(CUdevice device) {
    struct usage usage = {0};
    for (const struct mapping *mapping = allocation_from(0, device); mapping;
         mapping = allocation_from(mapping->address + mapping->bytes, device)) {
        usage.reserved += mapping->bytes;
        usage.used += is_used(mapping) ? mapping->bytes : 0;
    }
    return usage;
}

static struct mapping *named_by(const struct work *work) {
    return work->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || work->type == CU_GRAPH_NODE_TYPE_MEM_FREE
               ? mapping_at(work->allocation)
               : NULL;
}

void graph_memory_retain(const struct work *work) {
    struct mapping *mapping = named_by(work);
    if (mapping && mapping->nodes++ == 0) {
        struct usage now = usage_of(mapping->device), *high = &highest[mapping->device];
        *high =
            (struct usage){max_u64(high->used, now.used), max_u64(high->reserved, now.reserved)};
    }
}

void graph_memory_release(const struct work *work) {
    struct mapping *mapping = named_by(work);
    if (mapping) {
        mapping->nodes--;
    }
}

static CUresult check_allocation(const CUDA_MEM_ALLOC_NODE_PARAMS *params) {
    REQUIRE(params && (params->accessDescs || !params->accessDescCount), CUDA_ERROR_INVALID_VALUE);
    REQUIRE(params->poolProps.allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
                location_is_device(params->poolProps.location),
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(params->poolProps.handleTypes == CU_MEM_HANDLE_TYPE_NONE, CUDA_ERROR_NOT_SUPPORTED);
    for (size_t i = 0; i < params->accessDescCount; i++) {
        REQUIRE(location_is_device(params->accessDescs[i].location), CUDA_ERROR_INVALID_VALUE);
    }
    return CUDA_SUCCESS;
}

CUresult graph_add_allocation(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                              size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *params) {
    REQUIRE(object_is(graph, OBJECT_GRAPH), CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!graph->is_child, CUDA_ERROR_NOT_SUPPORTED);
    TRY(check_allocation(params));
    TRY(memory_allocate(MEMORY_GRAPH, params->bytesize, NULL, params->poolProps.location.id,
                        &params->dptr));
    CUresult result =
        node_add(node, graph, after, count,
                 &(struct work){.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC, .allocation = params->dptr});
    if (result != CUDA_SUCCESS) {
        mapping_destroy(mapping_at(params->dptr));
        return result;
    }
    for (size_t i = 0; i < params->accessDescCount; i++) {
        VECTOR_PUSH((*node)->peer_access, params->accessDescs[i]);
    }
    return CUDA_SUCCESS;
}

CUresult graph_add_free(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                        CUdeviceptr address) {
    const struct mapping *mapping = mapping_at(address);
    REQUIRE(object_is(graph, OBJECT_GRAPH) && mapping && mapping->address == address &&
                mapping->kind == MEMORY_GRAPH,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!graph->is_child, CUDA_ERROR_NOT_SUPPORTED);
    return node_add(node, graph, after, count,
                    &(struct work){.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .allocation = address});
}

CUresult model_cuGraphAddMemAllocNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                      size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *params) {
    return graph_add_allocation(node, graph, after, count, params);
}

CUresult model_cuGraphAddMemFreeNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                     size_t count, CUdeviceptr address) {
    return graph_add_free(node, graph, after, count, address);
}

CUresult model_cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *params) {
    TRY(node_check(node, CU_GRAPH_NODE_TYPE_MEM_ALLOC, params));
    const struct mapping *mapping = mapping_at(node->work.allocation);
    *params = (CUDA_MEM_ALLOC_NODE_PARAMS){
        .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, mapping->device}},
        .accessDescs = node->peer_access.items,
        .accessDescCount = node->peer_access.count,
        .bytesize = mapping->bytes,
        .dptr = mapping->address};
    return CUDA_SUCCESS;
}

CUresult model_cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr *address) {
    TRY(node_check(node, CU_GRAPH_NODE_TYPE_MEM_FREE, address));
    *address = node->work.allocation;
    return CUDA_SUCCESS;
}

CUresult model_cuDeviceGraphMemTrim(CUdevice device) {
    REQUIRE(device_exists(device), CUDA_ERROR_INVALID_DEVICE);
    for (struct mapping *mapping = allocation_from(0, device); mapping;) {
        uint64_t end = mapping->address + mapping->bytes;
        if (!is_used(mapping)) {
            mapping_destroy(mapping);
        }
        mapping = allocation_from(end, device);
    }
    return CUDA_SUCCESS;
}

CUresult model_cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute,
                                            void *value) {
    REQUIRE(device_exists(device), CUDA_ERROR_INVALID_DEVICE);
    struct usage now = usage_of(device);
    const uint64_t values[] = {[CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT] = now.used,
                               [CU_GRAPH_MEM_ATTR_USED_MEM_HIGH] = highest[device].used,
                               [CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT] = now.reserved,
                               [CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH] = highest[device].reserved};
    REQUIRE(value && attribute < COUNT_OF(values), CUDA_ERROR_INVALID_VALUE);
    *(cuuint64_t *)value = values[attribute];
    return CUDA_SUCCESS;
}

CUresult model_cuDeviceSetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute,
                                            void *value) {
    REQUIRE(device_exists(device), CUDA_ERROR_INVALID_DEVICE);
    REQUIRE(value && *(const cuuint64_t *)value == 0, CUDA_ERROR_INVALID_VALUE);
    if (attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH) {
        highest[device].used = 0;
        return CUDA_SUCCESS;
    }
    REQUIRE(attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH, CUDA_ERROR_INVALID_VALUE);
    highest[device].reserved = 0;
    return CUDA_SUCCESS;
}
