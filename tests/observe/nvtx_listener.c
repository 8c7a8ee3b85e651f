/* Stands in for a profiler: NVTX loads it, and it prints each call on standard error. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtCuda.h>
#include <stdio.h>

static nvtxDomainHandle_t create_domain(const char *name) {
    fprintf(stderr, "nvtx domain %s\n", name);
    return (nvtxDomainHandle_t)name;
}

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes) {
    return fprintf(stderr, "nvtx push %s: %s\n", (const char *)domain, attributes->message.ascii);
}

static int pop(nvtxDomainHandle_t domain) {
    return fprintf(stderr, "nvtx pop %s\n", (const char *)domain);
}

static void mark(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes) {
    fprintf(stderr, "nvtx mark %s: %s\n", (const char *)domain, attributes->message.ascii);
}

static void name_stream(CUstream stream, const char *name) {
    fprintf(stderr, "nvtx stream %p: %s\n", (void *)stream, name);
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable core = NULL;
    NvtxFunctionTable cuda = NULL;
    unsigned int size = 0;
    if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &core, &size) ||
        !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CUDA, &cuda, &size)) {
        return 0;
    }
    *core[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create_domain;
    *core[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push;
    *core[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop;
    *core[NVTX_CBID_CORE2_DomainMarkEx] = (NvtxFunctionPointer)mark;
    *cuda[NVTX_CBID_CUDA_NameCuStreamA] = (NvtxFunctionPointer)name_stream;
    return 1;
}
