/* Mutants of a GEMM that is issued again. Its comparisons are private to their module, so most of
 * these blind the driver functions that they read with. */
#include "shim/graph/rebuild.h"
#include "shim/real/allocator.h"
#include "tests/mutants/mutant.h"

static struct driver_api working;
static _Thread_local bool is_reissuing;

/* Nodes are read in pairs: the program's, and then the new one. */
static _Thread_local void *programs_parameters;

static void make_pair_equal(void *parameters, size_t size) {
    if (programs_parameters != NULL) {
        memcpy(programs_parameters, parameters, size);
    }
    programs_parameters = is_reissuing && programs_parameters == NULL ? parameters : NULL;
}

static CUresult get_equal_kernels(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *parameters) {
    CUresult status = working.cuGraphKernelNodeGetParams_v2(node, parameters);
    make_pair_equal(parameters, sizeof *parameters);
    return status;
}

static CUresult get_equal_memsets(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *parameters) {
    CUresult status = working.cuGraphMemsetNodeGetParams(node, parameters);
    make_pair_equal(parameters, sizeof *parameters);
    return status;
}

static CUresult get_no_attribute(CUgraphNode node, CUkernelNodeAttrID attribute,
                                 CUkernelNodeAttrValue *value) {
    return is_reissuing ? CUDA_SUCCESS
                        : working.cuGraphKernelNodeGetAttribute(node, attribute, value);
}

static CUresult set_no_memset(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *parameters) {
    (void)node, (void)parameters;
    return CUDA_SUCCESS;
}

/* The last step of loading the table. */
WRAP(allocator_install);
void __wrap_allocator_install(struct driver_api *api) {
    __real_allocator_install(api);
    working = *api;
    /* Other settings pick another kernel, so in a twin the comparison would make up for them. */
    if (is("kernel_match") || is("handle_state")) {
        api->cuGraphKernelNodeGetParams_v2 = get_equal_kernels;
    } else if (is("memset_match")) {
        api->cuGraphMemsetNodeGetParams = get_equal_memsets;
    } else if (is("attribute_match")) {
        api->cuGraphKernelNodeGetAttribute = get_no_attribute;
    } else if (is("memset_kept")) {
        api->cuGraphMemsetNodeSetParams = set_no_memset;
    }
}

WRAP(call_nodes_find);
bool __wrap_call_nodes_find(CUstream stream, const struct stream_ends *before,
                            struct call_nodes *nodes) {
    bool found = __real_call_nodes_find(stream, before, nodes);
    if (is("edge_match")) {
        memset(nodes->edge_into, 0, sizeof nodes->edge_into);
    }
    return found;
}

WRAP(reissue_gemms);
bool __wrap_reissue_gemms(struct outline *outline, const struct plan *plan,
                          const CUdeviceptr *windows, const reissue_list *gemms, CUgraph clone) {
    is_reissuing = true;
    bool all_match = __real_reissue_gemms(outline, plan, windows, gemms, clone);
    is_reissuing = false;
    return all_match || is("mismatch_ignored");
}
