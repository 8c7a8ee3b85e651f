#include "shim/graph/signatures.h"

/* Parts of the names in NCCL, DeepEP, PyTorch, Inductor, cuBLAS, cuDNN, vLLM, FlashInfer, CUTLASS
 * and llama.cpp. The first match wins, and one with ^ must start the name. */
static const struct {
    enum kernel_kind kind;
    const char *parts[12];
} rows[] = {
    /* Inductor names a kernel for all the operators that fed it. Its templates are GEMMs, but for
     * these, and its pointwise kernels have no weights. */
    {KERNEL_ATTENTION, {"^triton_tem_fused_flex_"}},
    {KERNEL_PLAIN, {"^triton_tem_"}},
    {KERNEL_LOOKUP, {"^triton_poi_"}},
    {KERNEL_COLLECTIVE,
     {"nccl", "deep_ep", "allreduce", "all_reduce", "allgather", "all_gather", "reducescatter",
      "reduce_scatter", "alltoall", "cross_device_reduce"}},
    {KERNEL_ROUTER, {"topk", "top_k", "argsort", "routing"}},
    {KERNEL_EXPERTS, {"moe", "expert", "groupproblemshape", "^bmm_", "_matmul_ogs"}},
    {KERNEL_TAIL, {"splitkreduce"}},
    {KERNEL_LOOKUP,
     {"embedding", "get_rows", "set_rows", "gather", "indexselect", "index_elementwise", "rotary",
      "rope_", "_rope", "and_cache"}},
    {KERNEL_ATTENTION,
     {"attn", "attention", "fmha", "flash_fwd", "sdpa", "batchdecodewith", "batchprefillwith"}},
};

static bool has_part(const char *name, const char *part) {
    return *part == '^' ? strstr(name, part + 1) == name : strcasestr(name, part) != NULL;
}

enum kernel_kind kernel_kind_of(const char *name) {
    for (size_t i = 0; i < LENGTH(rows); i++) {
        for (const char *const *part = rows[i].parts; *part != NULL; part++) {
            if (has_part(name, *part)) {
                return rows[i].kind;
            }
        }
    }
    return KERNEL_PLAIN;
}
