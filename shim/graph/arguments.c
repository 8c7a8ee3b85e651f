#include "shim/graph/arguments.h"

static bool scan(struct arguments *arguments, const char *bytes, size_t size,
                 struct mention mention) {
    bool has_maps = tensor_maps_exist();
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        if (has_maps && at % 64 == 0 && at + sizeof(CUtensorMap) <= size &&
            tensor_maps_find(bytes + at, &mention.tensor)) {
            at += sizeof(CUtensorMap) - sizeof(uint64_t);
        } else {
            mention.tensor = (struct tensor){0};
            memcpy(&mention.tensor.address, bytes + at, sizeof(uint64_t));
        }
        uint64_t address = mention.tensor.address;
        if (arguments->known.begin <= address && address < arguments->known.end &&
            !ARRAY_PUSH(&arguments->mentions, mention)) {
            return false;
        }
    }
    return true;
}

bool arguments_read(struct arguments *arguments, CUgraphNode handle, uint32_t node,
                    struct kernel_facts *facts) {
    CUDA_KERNEL_NODE_PARAMS launch;
    const struct signature *signature = signatures_read(arguments->signatures, handle, &launch);
    if (signature == NULL) {
        return !arguments->signatures->is_short_of_memory;
    }
    *facts = (struct kernel_facts){signature->kind, launch.gridDimX,
                                   launch.gridDimY > 1 || launch.gridDimZ > 1};
    struct mention mention = {.node = node,
                              .may_be_weight =
                                  facts->kind == KERNEL_PLAIN || facts->kind == KERNEL_EXPERTS};
    if (launch.kernelParams == NULL) {
        size_t bytes = 0;
        const char *buffer = packed_arguments(&launch, &bytes);
        return scan(arguments, buffer, bytes, mention);
    }
    bool scanned = true;
    for (uint32_t i = 0; scanned && i < signature->sizes.count; i++) {
        scanned = launch.kernelParams[i] == NULL ||
                  scan(arguments, launch.kernelParams[i], signature->sizes.items[i], mention);
    }
    return scanned;
}
