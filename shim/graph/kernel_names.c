#include "shim/graph/signatures.h"

/* Parts of the names in NCCL, PyTorch, Inductor, vLLM, CUTLASS and llama.cpp. The first match wins.
 */
static const struct {
    const char *part;
    enum kernel_kind kind;
} parts[] = {
    {"nccl", KERNEL_COLLECTIVE},       {"allreduce", KERNEL_COLLECTIVE},
    {"all_reduce", KERNEL_COLLECTIVE}, {"allgather", KERNEL_COLLECTIVE},
    {"all_gather", KERNEL_COLLECTIVE}, {"cross_device_reduce", KERNEL_COLLECTIVE},
    {"topk", KERNEL_ROUTER},           {"top_k", KERNEL_ROUTER},
    {"argsort", KERNEL_ROUTER},        {"moe", KERNEL_EXPERTS},
    {"expert", KERNEL_EXPERTS},        {"groupproblemshape", KERNEL_EXPERTS},
    {"embedding", KERNEL_LOOKUP},      {"get_rows", KERNEL_LOOKUP},
    {"set_rows", KERNEL_LOOKUP},       {"gather", KERNEL_LOOKUP},
    {"indexselect", KERNEL_LOOKUP},    {"index_elementwise", KERNEL_LOOKUP},
    {"rotary", KERNEL_LOOKUP},         {"and_cache", KERNEL_LOOKUP},
    {"attn", KERNEL_LOOKUP},           {"attention", KERNEL_LOOKUP},
    {"fmha", KERNEL_LOOKUP},           {"flash_fwd", KERNEL_LOOKUP},
};

enum kernel_kind kernel_kind_of(const char *name) {
    for (size_t i = 0; i < LENGTH(parts); i++) {
        if (strcasestr(name, parts[i].part) != NULL) {
            return parts[i].kind;
        }
    }
    return KERNEL_PLAIN;
}
