#include "driver/work.h"

#include "driver/device.h"
#include "driver/kernel.h"
#include "driver/memory.h"
#include "driver/module.h"

#include <inttypes.h>

enum {
    PREFETCH_ALIGNMENT = 16
};

static bool is_kernel(const struct work *work, enum function_kind kind) {
    return work->type == CU_GRAPH_NODE_TYPE_KERNEL && work->kernel.function->kind == kind;
}

bool work_is_foreign(const struct work *work) {
    return is_kernel(work, FUNCTION_FOREIGN);
}

bool work_starts_early(const struct work *work) {
    return work->type == CU_GRAPH_NODE_TYPE_KERNEL &&
           kernel_attribute(&work->kernel, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
               .programmaticStreamSerializationAllowed;
}

static bool is_programmatic_native(const struct work *work) {
    return is_kernel(work, FUNCTION_NATIVE) && work->kernel.argument.native.programmatic;
}

bool work_waits_by_itself(const struct work *work) {
    return is_programmatic_native(work) ||
           (work_is_foreign(work) && !work->kernel.launched_plainly);
}

bool work_triggers_early(const struct work *work) {
    return is_programmatic_native(work) || work_is_foreign(work);
}

static bool resets_counters(const CUDA_MEMSET_NODE_PARAMS *params) {
    return params->elementSize == sizeof(uint32_t) && params->value == NATIVE_COUNTER_START;
}

const char *work_kind(const struct work *work) {
    switch (work->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return is_kernel(work, FUNCTION_NATIVE)     ? work->kernel.argument.native.kind
               : is_kernel(work, FUNCTION_PREFETCH) ? "prefetch"
                                                    : "kernel";
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return "copy";
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return resets_counters(&work->memset) ? "workspace-memset" : "memset";
    case CU_GRAPH_NODE_TYPE_HOST:
        return "host";
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return work->value.waits ? "wait-value" : "write-value";
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return work->migration.width ? "prefetch" : NULL;
    default:
        return NULL;
    }
}

const char *work_name(const struct work *work) {
    switch (work->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return is_kernel(work, FUNCTION_NATIVE) ? work->kernel.argument.native.name
                                                : work->kernel.function->name;
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return work->migration.width ? "migration" : NULL;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return "stream-ordered allocation";
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return "stream-ordered free";
    default:
        return work_kind(work);
    }
}

struct region memset_region(const CUDA_MEMSET_NODE_PARAMS *params) {
    return (struct region){.address = params->dst,
                           .width = params->width * params->elementSize,
                           .height = params->height,
                           .pitch = params->pitch,
                           .depth = 1};
}

static void add(struct footprint *footprint, struct region region, enum access_mode mode) {
    if (region.width) {
        footprint->access[footprint->count++] = (struct access){.region = region, .mode = mode};
    }
}

static void add_unless_pageable(struct footprint *footprint, struct region region,
                                enum access_mode mode) {
    if (!memory_is_pageable(region.address)) {
        add(footprint, region, mode);
    }
}

static void add_prefetch_ranges(struct footprint *footprint, const struct prefetch_argument *list) {
    if (list->count > PREFETCH_CAPACITY) {
        fault("bad-prefetch", "the list claims %" PRIu64 " ranges", list->count);
    }
    for (size_t i = 0; i < list->count; i++) {
        uint64_t address = list->range[i].address, bytes = list->range[i].bytes;
        uint64_t pitch = list->range[i].pitch;
        if ((address | bytes | pitch) % PREFETCH_ALIGNMENT) {
            fault("bad-prefetch", "%" PRIu64 " bytes at %#" PRIx64 " are not aligned to 16", bytes,
                  address);
        }
        struct region rows = {address, bytes, list->range[i].further_rows + UINT64_C(1),
                              pitch,   1,     0};
        add(footprint, rows, ACCESS_PREFETCH);
    }
}

void work_footprint(const struct work *work, struct footprint *footprint) {
    footprint->count = 0;
    if (is_kernel(work, FUNCTION_NATIVE)) {
        const struct native_kernel *native = &work->kernel.argument.native;
        footprint->count = native->access_count;
        memcpy(footprint->access, native->access, native->access_count * sizeof *native->access);
    } else if (is_kernel(work, FUNCTION_PREFETCH)) {
        add_prefetch_ranges(footprint, &work->kernel.argument.prefetch);
    } else if (work->type == CU_GRAPH_NODE_TYPE_EMPTY) {
        add(footprint, work->migration, ACCESS_PREFETCH);
    } else if (work->type == CU_GRAPH_NODE_TYPE_MEMCPY) {
        add_unless_pageable(footprint, work->copy.from, ACCESS_READ);
        add_unless_pageable(footprint, work->copy.to, ACCESS_WRITE);
    } else if (work->type == CU_GRAPH_NODE_TYPE_MEMSET) {
        add(footprint, memset_region(&work->memset), ACCESS_WRITE);
        footprint->access[0].workspace = resets_counters(&work->memset);
    } else if (work->type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP && !work->value.waits) {
        add(footprint, linear_region(work->value.address, work->value.bytes), ACCESS_WRITE);
    } else if (work->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ||
               work->type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
        const struct mapping *mapping = mapping_at(work->allocation);
        add(footprint, linear_region(work->allocation, mapping ? mapping->bytes : 1),
            ACCESS_LIFETIME);
    }
}

static void run_copy(struct copy_work *copy) {
    char *to = host_view(copy->to.address);
    const char *from = host_view(copy->from.address);
    for (uint64_t row = 0; row < copy->to.height; row++) {
        memmove(to + row * copy->to.pitch, from + row * copy->from.pitch, copy->to.width);
    }
    free(copy->staging);
}

static void run_memset(const CUDA_MEMSET_NODE_PARAMS *params) {
    for (size_t row = 0; row < params->height; row++) {
        char *to = host_view(params->dst + row * params->pitch);
        if (params->elementSize == 1) {
            memset(to, (int)params->value, params->width);
            continue;
        }
        for (size_t i = 0; i < params->width; i++) {
            memcpy(to + i * params->elementSize, &params->value, params->elementSize);
        }
    }
}

void work_run(struct work *work) {
    if (is_kernel(work, FUNCTION_NATIVE)) {
        work->kernel.argument.native.run(work->kernel.argument.native.payload, host_view);
    } else if (work->type == CU_GRAPH_NODE_TYPE_MEMCPY) {
        run_copy(&work->copy);
    } else if (work->type == CU_GRAPH_NODE_TYPE_MEMSET) {
        run_memset(&work->memset);
    } else if (work->type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP && !work->value.waits) {
        memcpy(host_view(work->value.address), &work->value.value, work->value.bytes);
    } else if (work->type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
        struct mapping *mapping = mapping_at(work->allocation);
        if (mapping && mapping->kind == MEMORY_POOL) {
            mapping_destroy(mapping);
        }
    }
}
