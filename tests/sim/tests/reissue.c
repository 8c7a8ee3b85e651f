/* A GEMM that is captured a second time, and whose new nodes' parameters go into a clone. */
#include "support.h"

#include <cublasLt.h>
#include <math.h>

enum {
    K = 300,
    MOST_NODES = 8,
    WORKSPACE_BYTES = 1 << 16
};

struct nodes {
    CUgraph graph;
    size_t count;
    CUgraphNode at[MOST_NODES];
};

static struct nodes nodes_of(CUgraph graph) {
    struct nodes nodes = {.graph = graph, .count = MOST_NODES};
    OK(cuGraphGetNodes(graph, nodes.at, &nodes.count));
    return nodes;
}

static CUgraphNodeType type_of(CUgraphNode node) {
    CUgraphNodeType type;
    OK(cuGraphNodeGetType(node, &type));
    return type;
}

static bool wants_lt(void) {
    const char *form = getenv("FORM");
    return form && strcmp(form, "lt") == 0;
}

static void multiply_by_lt(const float *a, float *c, int k, void *workspace, cudaStream_t stream) {
    const float one = 1, zero = 0;
    cublasLtHandle_t handle;
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t left, right, result;
    OK(cublasLtCreate(&handle));
    OK(cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    OK(cublasLtMatrixLayoutInit(&left, CUDA_R_32F, N, k, N));
    OK(cublasLtMatrixLayoutInit(&right, CUDA_R_32F, k, N, k));
    OK(cublasLtMatrixLayoutInit(&result, CUDA_R_32F, N, N, N));
    OK(cublasLtMatmul(handle, &operation, &one, a, &left, a, &right, &zero, c, &result, c, &result,
                      NULL, workspace, WORKSPACE_BYTES, stream));
}

/* With a new stream and handle. FORM=lt takes cuBLASLt. */
static struct nodes capture_product(float *c, int k, void *workspace) {
    const float one = 1, zero = 0;
    float host[N * K];
    for (int i = 0; i < N * K; i++) {
        host[i] = sinf((float)i);
    }
    static float *a;
    a = a != NULL ? a : device_copy(host, sizeof host);
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    cublasHandle_t handle = new_handle(stream);
    OK(cublasSetWorkspace(handle, workspace, WORKSPACE_BYTES));
    begin_capture(stream);
    if (wants_lt()) {
        multiply_by_lt(a, c, k, workspace, stream);
    } else {
        OK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, N, N, k, &one, a, N, a, k, &zero, c, N));
    }
    return nodes_of(end_capture(stream));
}

static CUgraph clone_with(const struct nodes *original, const struct nodes *fresh, bool memsets) {
    CUgraph clone;
    OK(cuGraphClone(&clone, original->graph));
    CHECK(original->count == fresh->count);
    for (size_t i = 0; i < fresh->count; i++) {
        CUgraphNode node;
        OK(cuGraphNodeFindInClone(&node, original->at[i], clone));
        if (type_of(node) == CU_GRAPH_NODE_TYPE_KERNEL) {
            CUDA_KERNEL_NODE_PARAMS params;
            OK(cuGraphKernelNodeGetParams(fresh->at[i], &params));
            OK(cuGraphKernelNodeSetParams(node, &params));
        } else if (memsets) {
            CUDA_MEMSET_NODE_PARAMS params;
            OK(cuGraphMemsetNodeGetParams(fresh->at[i], &params));
            OK(cuGraphMemsetNodeSetParams(node, &params));
        }
    }
    OK(cuGraphDestroy(fresh->graph));
    return clone;
}

static uint64_t bits_from(CUgraph graph, const float *c) {
    OK(cudaGraphLaunch(instantiate(graph), NULL));
    return device_hash(c, BYTES);
}

RULE(a_clone_needs_the_new_workspaces_memset_too, "race") {
    float *c = device_buffer(BYTES), *d = device_buffer(BYTES);
    struct nodes original = capture_product(c, K, device_buffer(WORKSPACE_BYTES));
    struct nodes fresh = capture_product(d, K, device_buffer(WORKSPACE_BYTES));
    CHECK(original.count == 3 && type_of(original.at[0]) == CU_GRAPH_NODE_TYPE_MEMSET);
    OK(cudaGraphLaunch(instantiate(clone_with(&original, &fresh, !wrong)),
                       new_stream(cudaStreamNonBlocking)));
    uint64_t bits = bits_from(original.graph, c);
    CHECK(device_hash(d, BYTES) == bits && bits != 0);
}

CASE(a_split_gemm_without_its_memset_is_wrong) {
    float *c = device_buffer(BYTES);
    void *other = device_buffer(WORKSPACE_BYTES);
    struct nodes original = capture_product(c, K, device_buffer(WORKSPACE_BYTES));
    uint64_t bits = bits_from(original.graph, c);
    /* In a new workspace, and then in one that the right GEMM has used. */
    for (int round = 0; round < 3; round++) {
        struct nodes fresh = capture_product(c, K, other);
        CHECK((bits_from(clone_with(&original, &fresh, round == 1), c) == bits) == (round == 1));
    }
}

RULE(a_clone_with_new_nodes_leaves_the_old_workspace_alone, "use-after-free") {
    float *c = device_buffer(BYTES);
    void *old = device_buffer(WORKSPACE_BYTES);
    struct nodes original = capture_product(c, K, old);
    struct nodes fresh = capture_product(c, K, device_buffer(WORKSPACE_BYTES));
    CUgraph clone = clone_with(&original, &fresh, !wrong);
    OK(cudaFree(old));
    bits_from(clone, c);
}

/* FORM=plain launches the original. */
CASE(a_twin_with_another_workspace) {
    float *c = device_buffer(BYTES);
    struct nodes original = capture_product(c, K, device_buffer(WORKSPACE_BYTES));
    struct nodes fresh = capture_product(c, K, device_buffer(WORKSPACE_BYTES));
    const char *form = getenv("FORM");
    bool plain = form && strcmp(form, "plain") == 0;
    bits_from(plain ? original.graph : clone_with(&original, &fresh, true), c);
}

CASE(a_copy_nodes_parameters_go_into_a_clone) {
    void *from = device_buffer(BYTES), *to[] = {device_buffer(BYTES), device_buffer(BYTES)};
    struct nodes graphs[2];
    cudaStream_t stream = new_stream(0);
    fill(from, 7, NULL);
    for (int i = 0; i < 2; i++) {
        begin_capture(stream);
        OK(cudaMemcpyAsync(to[i], from, BYTES, cudaMemcpyDeviceToDevice, stream));
        graphs[i] = nodes_of(end_capture(stream));
    }
    CUgraph clone;
    CUDA_MEMCPY3D params;
    OK(cuGraphClone(&clone, graphs[0].graph));
    OK(cuGraphMemcpyNodeGetParams(graphs[1].at[0], &params));
    OK(cuGraphMemcpyNodeSetParams(nodes_of(clone).at[0], &params));
    CHECK(result_of(instantiate(clone), to[1]) == 7 && first_byte(to[0]) == 0);
}

static CUDA_KERNEL_NODE_PARAMS kernel_params(CUgraphNode node) {
    CUDA_KERNEL_NODE_PARAMS params;
    OK(cuGraphKernelNodeGetParams(node, &params));
    return params;
}

static CUkernelNodeAttrValue attribute_of(CUgraphNode node, CUkernelNodeAttrID id) {
    CUkernelNodeAttrValue value = {{0}};
    OK(cuGraphKernelNodeGetAttribute(node, id, &value));
    return value;
}

CASE(gemms_of_other_algorithms_have_other_nodes) {
    enum {
        ALGORITHMS = 16
    };
    const float one = 1;
    float *a = device_buffer(BYTES), *c = device_buffer(BYTES);
    cudaStream_t stream = new_stream(0);
    cublasHandle_t handle = new_handle(stream);
    CUDA_KERNEL_NODE_PARAMS first = {0};
    int other_functions = 0, other_grids = 0, clustered = 0;
    for (int i = 0; i < ALGORITHMS; i++) {
        begin_capture(stream);
        OK(cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, N, N, 100, &one, a, CUDA_R_32F, N, a,
                        CUDA_R_32F, 100, &one, c, CUDA_R_32F, N, CUBLAS_COMPUTE_32F,
                        (cublasGemmAlgo_t)i));
        CUgraphNode node = nodes_of(end_capture(stream)).at[0];
        CUDA_KERNEL_NODE_PARAMS params = kernel_params(node);
        first = i ? first : params;
        other_functions += params.func != first.func;
        other_grids += params.gridDimY != first.gridDimY;
        clustered += attribute_of(node, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim.x > 1;
    }
    CHECK(other_functions > 0 && other_grids > ALGORITHMS / 2);
    CHECK(clustered > 0 && clustered < ALGORITHMS);
}

CASE(a_node_gives_only_its_own_attributes_and_only_their_bytes) {
    CUgraphNode node =
        capture_product(device_buffer(BYTES), N, device_buffer(WORKSPACE_BYTES)).at[0];
    CUkernelNodeAttrValue value;
    memset(&value, 1, sizeof value);
    OK(cuGraphKernelNodeGetAttribute(node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value));
    CHECK(value.cooperative == 0 && value.pad[sizeof value.cooperative] == 1);
    CHECK(cuGraphKernelNodeGetAttribute(node, CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY, &value) ==
          CUDA_ERROR_INVALID_VALUE);
}

static void say_if(bool differs, const char *respect) {
    printf("%s%s", differs ? respect : "", differs ? " " : "");
}

static void compare_kernels(CUgraphNode a, CUgraphNode b) {
    CUDA_KERNEL_NODE_PARAMS x = kernel_params(a), y = kernel_params(b);
    say_if(x.func != y.func, "function");
    say_if(x.gridDimX != y.gridDimX || x.gridDimY != y.gridDimY || x.gridDimZ != y.gridDimZ,
           "grid");
    say_if(x.blockDimX != y.blockDimX, "block");
    say_if(x.sharedMemBytes != y.sharedMemBytes, "shared");
    say_if(attribute_of(a, CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative !=
               attribute_of(b, CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative,
           "cooperative");
    say_if(attribute_of(a, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim.x !=
               attribute_of(b, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim.x,
           "cluster");
}

static size_t memset_width(CUgraphNode node) {
    CUDA_MEMSET_NODE_PARAMS params;
    OK(cuGraphMemsetNodeGetParams(node, &params));
    return params.width;
}

static unsigned char edge_type_into(CUgraphNode node) {
    CUgraphNode from;
    CUgraphEdgeData data = {0};
    size_t count = 1;
    OK(cuGraphNodeGetDependencies(node, &from, &data, &count));
    return data.type;
}

static void compare_nodes(const struct nodes *a, const struct nodes *b) {
    say_if(b->count > a->count, "more");
    say_if(b->count < a->count, "fewer");
    for (size_t i = 0; a->count == b->count && i < a->count; i++) {
        if (type_of(a->at[i]) != type_of(b->at[i])) {
            say_if(true, "type");
            return;
        }
        if (type_of(a->at[i]) == CU_GRAPH_NODE_TYPE_KERNEL) {
            compare_kernels(a->at[i], b->at[i]);
        } else {
            say_if(memset_width(a->at[i]) != memset_width(b->at[i]), "memset");
        }
        say_if(edge_type_into(a->at[i]) != edge_type_into(b->at[i]), "edge");
    }
}

/* How a second capture differs from the first: a line for a split GEMM, or with SHORT another. */
CASE(show_divergence) {
    float *c = device_buffer(BYTES);
    int k = getenv("SHORT") ? N : K;
    struct nodes first = capture_product(c, k, device_buffer(WORKSPACE_BYTES));
    struct nodes second = capture_product(c, k, device_buffer(WORKSPACE_BYTES));
    compare_nodes(&first, &second);
    say_if(bits_from(first.graph, c) != bits_from(second.graph, c), "bits");
}
