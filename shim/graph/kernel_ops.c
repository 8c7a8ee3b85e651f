#include "shim/graph/kernel_ops.h"
#include "shim/base/process.h"
#include "shim/describe/memory.h"
#include "shim/plan/flags.h"

/* The driver also knows pinned, imported and other runtimes' memory. */
static bool is_address(uint64_t word) {
    struct allocation_facts facts;
    CUmemorytype type = 0;
    return memory_describe(word, &facts) ||
           driver.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, word) !=
               CUDA_ERROR_INVALID_VALUE;
}

bool kernel_find_parameters(const struct signature *signature,
                            const CUDA_KERNEL_NODE_PARAMS *launch,
                            void *parameters[MOST_DECODED_PARAMETERS]) {
    size_t bytes = 0;
    const char *buffer = packed_arguments(launch, &bytes);
    bool found = signature->sizes.count <= MOST_DECODED_PARAMETERS;
    for (uint32_t i = 0; found && i < signature->sizes.count; i++) {
        size_t offset = signature->offsets.items[i];
        parameters[i] = launch->kernelParams != NULL                  ? launch->kernelParams[i]
                        : offset + signature->sizes.items[i] <= bytes ? (void *)(buffer + offset)
                                                                      : NULL;
        found = parameters[i] != NULL;
    }
    return found;
}

bool kernel_read_footprint(const struct signature *signature, const CUDA_KERNEL_NODE_PARAMS *launch,
                           struct kernel_footprint *found) {
    void *parameters[MOST_DECODED_PARAMETERS];
    struct kernel_launch own = {parameters,
                                {launch->gridDimX, launch->gridDimY, launch->gridDimZ},
                                {launch->blockDimX, launch->blockDimY, launch->blockDimZ},
                                is_address};
    return signature->form.decode != NULL &&
           kernel_find_parameters(signature, launch, parameters) &&
           kernel_decode(&signature->form, &own, found);
}

bool kernel_op_read(const struct context *context, const struct signature *signature,
                    const CUDA_KERNEL_NODE_PARAMS *launch, struct kernel_footprint *found,
                    struct op *op) {
    if (!kernel_read_footprint(signature, launch, found) ||
        !memory_allows_footprint(&found->footprint, USE_TRANSFER, context->device)) {
        return false;
    }
    bool is_large = process.policy.graph_kernels == POLICY_SWITCH_AUTO &&
                    found->traffic > context->costs.most_branch_bytes;
    *op = (struct op){
        .kind = OP_KERNEL,
        .kernels = 1,
        .footprint = &found->footprint,
        .lanes = is_large ? 0 : first_lanes(process.policy.lanes),
        .starts_early = op->starts_early,
        .whole = (uint16_t)(found->footprint.written & ~found->loose),
        .movable = (uint16_t)~found->loose,
        .traffic = found->traffic,
        .loose = (uint16_t)found->loose,
        .has_small_result = found->result_bytes <= LARGEST_FLAG_RESULT,
    };
    return true;
}

/* Templates of one kernel count together. Keeps the most frequent, in order. */
static void count_barriers(struct signature *signatures, struct record_kernels *kernels) {
    for (struct signature *own = signatures; own != NULL; own = own->hh.next) {
        struct record_barrier barrier = {.nodes = own->barriers};
        memcpy(barrier.name, own->name, sizeof barrier.name);
        for (struct signature *other = own->hh.next; barrier.nodes != 0 && other != NULL;
             other = other->hh.next) {
            if (other->barriers != 0 && strcmp(other->name, own->name) == 0) {
                barrier.nodes += other->barriers;
                other->barriers = 0;
            }
        }
        for (uint32_t i = 0; i < RECORD_BARRIERS; i++) {
            if (barrier.nodes > kernels->barriers[i].nodes) {
                struct record_barrier rarer = kernels->barriers[i];
                kernels->barriers[i] = barrier;
                barrier = rarer;
            }
        }
    }
}

bool kernel_ops_find(struct outline *outline) {
    bool may_decode = process.policy.graph_kernels != POLICY_SWITCH_OFF;
    for (uint32_t i = 0; i < outline->topology.count; i++) {
        struct op *op = &outline->ops[i];
        CUDA_KERNEL_NODE_PARAMS launch;
        struct kernel_footprint found;
        struct signature *signature =
            op->kind == OP_KERNEL && op->footprint == NULL
                ? signatures_read(&outline->signatures, outline->nodes[i].first, &launch)
                : NULL;
        if (signature != NULL && may_decode &&
            kernel_op_read(outline->context, signature, &launch, &found, op)) {
            op->footprint = footprint_clone(op->footprint);
            if (op->footprint == NULL) {
                return false;
            }
        } else if (signature != NULL) {
            signature->barriers++;
        }
        outline->kernels.count += op->kind == OP_KERNEL;
        outline->kernels.known += op->kind == OP_KERNEL && op->footprint != NULL;
    }
    count_barriers(outline->signatures.by_kernel, &outline->kernels);
    outline->input.takes_every_chance = process.policy.graph_kernels == POLICY_SWITCH_ON;
    if (outline->kernels.known != 0 && outline->input.takes_every_chance) {
        outline->forced |= FEATURE_BRANCHES | FEATURE_KERNELS;
    }
    return !outline->signatures.is_short_of_memory;
}
