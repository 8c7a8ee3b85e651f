/* Gives the nodes of a clone the addresses of moved values. */
#include "shim/formats/hash_job.h"
#include "shim/graph/kernel_ops.h"
#include "shim/graph/rebuild.h"
#include "shim/real/driver.h"

void shifts_of(const struct outline *outline, const struct plan *plan, const CUdeviceptr *windows,
               uint32_t op, uint64_t shifts[FOOTPRINT_MAX_SPANS]) {
    const struct moves *moves = &plan->moves;
    uint32_t next = plan->ops[op].first_bank;
    memset(shifts, 0, FOOTPRINT_MAX_SPANS * sizeof *shifts);
    FOR_EACH_BIT (i, plan->ops[op].renamed) {
        uint64_t address = outline->ops[op].footprint->span[i].begin;
        uint64_t place = in_bank(moves->banks.items[next++], address);
        const struct extent *window =
            extents_find(&moves->windows, (struct extent){place, place + 1});
        shifts[i] = windows[window - moves->windows.items] + (place - window->begin) - address;
    }
}

/* The driver's own copy of the arguments may not be changed. */
static bool readdress_kernel(struct outline *outline, CUgraphNode original, CUgraphNode node,
                             const struct footprint *footprint, const uint64_t *shifts) {
    CUDA_KERNEL_NODE_PARAMS launch;
    const struct signature *signature = signatures_read(&outline->signatures, original, &launch);
    void *parameters[MOST_DECODED_PARAMETERS];
    if (signature == NULL || !kernel_find_parameters(signature, &launch, parameters)) {
        return false;
    }
    size_t bytes = 0;
    for (uint32_t i = 0; i < signature->sizes.count; i++) {
        bytes += signature->sizes.items[i];
    }
    char *copy = malloc(bytes + 1);
    for (size_t i = 0, at = 0; copy != NULL && i < signature->sizes.count; i++) {
        parameters[i] = memcpy(copy + at, parameters[i], signature->sizes.items[i]);
        at += signature->sizes.items[i];
    }
    launch.kernelParams = parameters;
    launch.extra = NULL;
    struct kernel_footprint found;
    bool is_found = copy != NULL && kernel_read_footprint(signature, &launch, &found) &&
                    found.footprint.count == footprint->count;
    /* Two spans may have one field. */
    uint64_t addresses[FOOTPRINT_MAX_SPANS];
    for (uint32_t i = 0; is_found && i < footprint->count; i++) {
        memcpy(&addresses[i], found.field[i], sizeof *addresses);
        addresses[i] += shifts[i];
    }
    for (uint32_t i = 0; is_found && i < footprint->count; i++) {
        memcpy((void *)found.field[i], &addresses[i], sizeof *addresses);
    }
    bool is_set = is_found && driver.cuGraphKernelNodeSetParams_v2(node, &launch) == CUDA_SUCCESS;
    free(copy);
    return is_set;
}

/* False unless the driver has the span where the call had it. */
static bool shift_side(CUmemorytype type, CUdeviceptr *address, uint64_t offset,
                       const struct span *span, uint64_t shift) {
    bool is_as_noted = (type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_UNIFIED) &&
                       *address + offset == span->begin;
    *address += shift;
    return shift == 0 || is_as_noted;
}

static bool readdress_copy(CUgraphNode node, const struct span *spans, const uint64_t *shifts) {
    CUDA_MEMCPY3D copy = {0};
    return driver.cuGraphMemcpyNodeGetParams(node, &copy) == CUDA_SUCCESS &&
           shift_side(copy.dstMemoryType, &copy.dstDevice,
                      copy.dstY * copy.dstPitch + copy.dstXInBytes, &spans[0], shifts[0]) &&
           shift_side(copy.srcMemoryType, &copy.srcDevice,
                      copy.srcY * copy.srcPitch + copy.srcXInBytes, &spans[1], shifts[1]) &&
           driver.cuGraphMemcpyNodeSetParams(node, &copy) == CUDA_SUCCESS;
}

static bool readdress_memset(CUgraphNode node, const struct span *span, uint64_t shift) {
    CUDA_MEMSET_NODE_PARAMS fill = {0};
    return driver.cuGraphMemsetNodeGetParams(node, &fill) == CUDA_SUCCESS &&
           shift_side(CU_MEMORYTYPE_DEVICE, &fill.dst, 0, span, shift) &&
           driver.cuGraphMemsetNodeSetParams(node, &fill) == CUDA_SUCCESS;
}

/* One of `diff`'s, which follows the write that it hashes. */
static bool readdress_hash(CUgraphNode node, const struct footprint *footprint,
                           const uint64_t *shifts) {
    CUDA_KERNEL_NODE_PARAMS launch = {0};
    if (node == NULL || driver.cuGraphKernelNodeGetParams_v2(node, &launch) != CUDA_SUCCESS ||
        launch.kernelParams == NULL) {
        return false;
    }
    struct digest_job job;
    memcpy(&job, launch.kernelParams[0], sizeof job);
    launch.kernelParams = (void *[]){&job};
    FOR_EACH_BIT (i, footprint->written) {
        if (footprint->span[i].begin == job.output) {
            job.output += shifts[i];
            return driver.cuGraphKernelNodeSetParams_v2(node, &launch) == CUDA_SUCCESS;
        }
    }
    return false;
}

static bool readdress_op(struct outline *outline, uint32_t index, const uint64_t *shifts,
                         CUgraph clone) {
    const struct op *op = &outline->ops[index];
    const struct note *note = outline->nodes[index].note;
    uint32_t hashes = note != NULL ? note->hashes : 0;
    for (uint32_t i = 0; i < hashes; i++) {
        if (!readdress_hash(driver_node_in_clone(clone, note->nodes.from_last[i]), op->footprint,
                            shifts)) {
            return false;
        }
    }
    if (op->kind == OP_GEMM) {
        return true;
    }
    CUgraphNode original = outline->nodes[index].first;
    CUgraphNode node = driver_node_in_clone(clone, original);
    if (node == NULL || op->kernels != hashes + 1) {
        return false;
    }
    return op->kind == OP_KERNEL ? readdress_kernel(outline, original, node, op->footprint, shifts)
           : op->footprint->count == 1 ? readdress_memset(node, op->footprint->span, shifts[0])
                                       : readdress_copy(node, op->footprint->span, shifts);
}

bool readdress_nodes(struct outline *outline, const struct plan *plan, const CUdeviceptr *windows,
                     CUgraph clone) {
    bool all_moved = true;
    for (uint32_t op = 0; plan->moves.values != 0 && op < outline->topology.count; op++) {
        if (plan->ops[op].renamed == 0) {
            continue;
        }
        uint64_t shifts[FOOTPRINT_MAX_SPANS];
        shifts_of(outline, plan, windows, op, shifts);
        if (!readdress_op(outline, op, shifts, clone)) {
            outline->ops[op].movable = 0;
            all_moved = false;
        }
    }
    return all_moved;
}
