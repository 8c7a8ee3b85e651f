#include "tests/host_cost/cases.h"

#include "tests/random.h"

enum {
    WIDTH = 2048,
    ROW_BYTES = 2 * WIDTH,
    WORKSPACE_BYTES = 4 << 20,
    LAYER_NODES = 20,
};

static const float one = 1;

static void *allocate(size_t bytes) {
    CUdeviceptr address = 0;
    cuMemAlloc(&address, bytes);
    return (void *)address;
}

void client_open(struct client *client) {
    cuStreamCreate(&client->stream, CU_STREAM_NON_BLOCKING);
    client->workspace = allocate(WORKSPACE_BYTES);
    client->input = allocate(ROW_BYTES);
    for (size_t i = 0; i < WEIGHTS; i++) {
        client->weights[i] = allocate((size_t)WIDTH * ROW_BYTES);
        client->outputs[i] = allocate(ROW_BYTES);
    }
    cublasCreate(&client->handle);
    cublasSetStream(client->handle, client->stream);
    cublasSetWorkspace(client->handle, client->workspace, WORKSPACE_BYTES);
}

static void kernels(struct client *client, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, client->stream, NULL, NULL);
    }
}

static void copies(struct client *client, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        cuMemcpyDtoDAsync((CUdeviceptr)client->outputs[0], (CUdeviceptr)client->input, ROW_BYTES,
                          client->stream);
    }
}

static void downloads(struct client *client, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        cuMemcpyDtoH(client->operation, (CUdeviceptr)client->input, sizeof client->operation);
    }
}

static void handle_setups(struct client *client, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        cublasSetStream(client->handle, client->stream);
        cublasSetWorkspace(client->handle, client->workspace, WORKSPACE_BYTES);
    }
}

/* Independent GEMMs, and then the kernel that joins them. */
static void gemms(struct client *client, uint32_t count) {
    for (uint32_t i = 0; i < count; i++, client->next = (client->next + 1) % WEIGHTS) {
        cublasGemmEx(client->handle, CUBLAS_OP_T, CUBLAS_OP_N, WIDTH, 1, WIDTH, &one,
                     client->weights[client->next], CUDA_R_16BF, WIDTH, client->input, CUDA_R_16BF,
                     WIDTH, &one, client->outputs[client->next], CUDA_R_16BF, WIDTH,
                     CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    }
    kernels(client, 1);
}

/* As a mixture of experts has them. */
static void gemms_in_no_loop(struct client *client, uint32_t count) {
    static uint64_t seed = 1;
    client->next = random_below(&seed, WEIGHTS);
    gemms(client, count);
}

static void prepare_matmuls(struct client *client, uint32_t count) {
    (void)count;
    cublasLtMatmulDesc_t operation = (cublasLtMatmulDesc_t)client->operation;
    const uint64_t values[] = {CUBLAS_OP_T, CUBLASLT_EPILOGUE_BIAS, (uintptr_t)client->input};
    const cublasLtMatmulDescAttributes_t attributes[] = {CUBLASLT_MATMUL_DESC_TRANSA,
                                                         CUBLASLT_MATMUL_DESC_EPILOGUE,
                                                         CUBLASLT_MATMUL_DESC_BIAS_POINTER};
    for (size_t i = 0; i < 3; i++) {
        cublasLtMatmulDescSetAttribute(operation, attributes[i], &values[i], sizeof values[i]);
    }
}

static void matmuls(struct client *client, uint32_t count) {
    static uint64_t square[] = {CUDA_R_16BF, CUBLASLT_ORDER_COL, WIDTH, WIDTH, WIDTH};
    static uint64_t column[] = {CUDA_R_16BF, CUBLASLT_ORDER_COL, WIDTH, 1, WIDTH};
    for (uint32_t i = 0; i < count; i++, client->next = (client->next + 1) % WEIGHTS) {
        void *output = client->outputs[client->next];
        cublasLtMatmul((cublasLtHandle_t)client, (cublasLtMatmulDesc_t)client->operation, &one,
                       client->weights[client->next], (void *)square, client->input, (void *)column,
                       &one, output, (void *)column, output, (void *)column, NULL,
                       client->workspace, WORKSPACE_BYTES, client->stream);
    }
    kernels(client, 1);
}

/* Layers as a decoder has them: q, k and v, and three more GEMMs with gaps between. */
static void capture(struct client *client, uint32_t nodes) {
    cuStreamBeginCapture(client->stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    for (uint32_t layer = 0; layer < nodes / LAYER_NODES; layer++) {
        kernels(client, 4);
        gemms(client, 3);
        for (uint32_t i = 0; i < 3; i++) {
            kernels(client, 2);
            gemms(client, 1);
        }
    }
    cuStreamEndCapture(client->stream, &client->graph);
}

static void instantiate(struct client *client, uint32_t nodes) {
    (void)nodes;
    cuGraphInstantiateWithFlags(&client->exec, client->graph, 0);
}

static void plan(struct client *client, uint32_t nodes) {
    instantiate(client, nodes);
    cuGraphExecDestroy(client->exec);
}

/* The graphs stay alive too, which is the dearer habit. */
static void start_server(struct client *client, uint32_t small_graphs) {
    for (uint32_t i = 0; i < small_graphs + small_graphs / 80; i++) {
        capture(client, i < small_graphs ? LAYER_NODES : 32 * LAYER_NODES);
        instantiate(client, 0);
    }
}

static void prepare_twin(struct client *client, uint32_t count) {
    (void)count;
    capture(client, LAYER_NODES);
    instantiate(client, 0);
}

static void prepare_plain_graph(struct client *client, uint32_t count) {
    cuStreamBeginCapture(client->stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    kernels(client, count);
    cuStreamEndCapture(client->stream, &client->graph);
    instantiate(client, 0);
}

static void replays(struct client *client, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        cuGraphLaunch(client->exec, client->stream);
    }
}

static void allocate_many(struct client *client, uint32_t count) {
    (void)client;
    (void)count;
    for (uint32_t i = 0; i < 100000; i++) {
        allocate(ROW_BYTES);
    }
}

const struct cost_case cost_cases[] = {
    {"kernels", NULL, kernels},
    {"copies", NULL, copies},
    {"downloads", NULL, downloads},
    {"handle_setups", NULL, handle_setups},
    {"gemms", NULL, gemms},
    {"gemms_in_no_loop", NULL, gemms_in_no_loop},
    {"gemms_among_allocations", allocate_many, gemms},
    {"matmuls", prepare_matmuls, matmuls},
    {"plain_replays", prepare_plain_graph, replays},
    {"twin_replays", prepare_twin, replays},
    {"plan", capture, plan},
    {"start_server", NULL, start_server},
    {NULL, NULL, NULL},
};
