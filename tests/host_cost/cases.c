#include "tests/host_cost/cases.h"

#include "tests/host_cost/null_driver.h"
#include "tests/random.h"

#include <stdlib.h>

enum {
    WIDTH = 2048,
    SMALL_WIDTH = 64,
    ROW_BYTES = 2 * WIDTH,
    WORKSPACE_BYTES = 4 << 20,
    LAYER_NODES = 20,
    SMALL_FOR_EACH_LARGE = 80, /* of a server's graphs */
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
    static char row[ROW_BYTES];
    for (uint32_t i = 0; i < count; i++) {
        cuMemcpyDtoH(row, (CUdeviceptr)client->input, sizeof row);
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
    const int32_t transposed = CUBLAS_OP_T, epilogue = CUBLASLT_EPILOGUE_BIAS;
    cublasLtCreate(&client->lt);
    cublasLtMatmulDescCreate(&client->operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    cublasLtMatmulDescSetAttribute(client->operation, CUBLASLT_MATMUL_DESC_TRANSA, &transposed,
                                   sizeof transposed);
    cublasLtMatmulDescSetAttribute(client->operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue,
                                   sizeof epilogue);
    cublasLtMatmulDescSetAttribute(client->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                                   (const void *)&client->input, sizeof client->input);
    cublasLtMatrixLayoutCreate(&client->square, CUDA_R_16BF, WIDTH, WIDTH, WIDTH);
    cublasLtMatrixLayoutCreate(&client->column, CUDA_R_16BF, WIDTH, 1, WIDTH);
}

static void matmuls(struct client *client, uint32_t count) {
    for (uint32_t i = 0; i < count; i++, client->next = (client->next + 1) % WEIGHTS) {
        void *output = client->outputs[client->next];
        cublasLtMatmul(client->lt, client->operation, &one, client->weights[client->next],
                       client->square, client->input, client->column, &one, output, client->column,
                       output, client->column, NULL, client->workspace, WORKSPACE_BYTES,
                       client->stream);
    }
    kernels(client, 1);
}

/* Layers as a decoder has them: q, k and v, and three more GEMMs with gaps between. */
static void capture(struct client *client, uint32_t nodes) {
    void (*multiply)(struct client *, uint32_t) = client->lt != NULL ? matmuls : gemms;
    cuStreamBeginCapture(client->stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    for (uint32_t layer = 0; layer < nodes / LAYER_NODES; layer++) {
        kernels(client, 4);
        multiply(client, 3);
        for (uint32_t i = 0; i < 3; i++) {
            kernels(client, 2);
            multiply(client, 1);
        }
    }
    cuStreamEndCapture(client->stream, &client->graph);
}

static void capture_matmuls(struct client *client, uint32_t nodes) {
    prepare_matmuls(client, 0);
    capture(client, nodes);
}

static void capture_pytorch(struct client *client, uint32_t nodes) {
    null_take_kernels_for_pytorchs((CUdeviceptr)allocate((size_t)NULL_BUFFERS * ROW_BYTES),
                                   (CUdeviceptr)client->input);
    capture(client, nodes);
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
    for (uint32_t i = 0; i < small_graphs + small_graphs / SMALL_FOR_EACH_LARGE; i++) {
        capture(client, i < small_graphs ? LAYER_NODES : 32 * LAYER_NODES);
        instantiate(client, 0);
    }
}

static void prepare_twin(struct client *client, uint32_t count) {
    (void)count;
    capture(client, LAYER_NODES);
    instantiate(client, 0);
}

/* Beside one that has a twin, so that a launch has something to look through. */
static void prepare_plain_graph(struct client *client, uint32_t count) {
    prepare_twin(client, 0);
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

static struct resident *new_residents(uint32_t count) {
    struct resident *residents = calloc(count, sizeof *residents);
    if (residents == NULL) {
        abort();
    }
    return residents;
}

/* A server's mix of graphs, each of which has run. */
static void settle_graphs(struct client *client, uint32_t graphs) {
    client->residents = new_residents(graphs);
    for (uint32_t i = 0; i < graphs; i++) {
        void **first_weight = &client->weights[client->next], *usual = *first_weight;
        client->residents[i].weight = *first_weight = allocate((size_t)WIDTH * ROW_BYTES);
        capture(client, i % (SMALL_FOR_EACH_LARGE + 1) ? LAYER_NODES : 32 * LAYER_NODES);
        *first_weight = usual;
        instantiate(client, 0);
        replays(client, 1);
        client->residents[i].exec = client->exec;
    }
}

static void free_a_weight(struct client *client, uint32_t graphs) {
    (void)graphs;
    cuMemFree((CUdeviceptr)client->residents++->weight);
}

static void launch_a_graph(struct client *client, uint32_t graphs) {
    (void)graphs;
    cuGraphLaunch(client->residents++->exec, client->stream);
}

static void destroy_a_graph(struct client *client, uint32_t graphs) {
    (void)graphs;
    cuGraphExecDestroy(client->residents++->exec);
}

static void launch_and_synchronize(struct client *client, uint32_t graphs) {
    launch_a_graph(client, graphs);
    cuCtxSynchronize();
}

static void use_a_managed_weight(struct client *client, uint32_t allocations) {
    (void)allocations;
    cublasGemmEx(client->handle, CUBLAS_OP_T, CUBLAS_OP_N, SMALL_WIDTH, 1, SMALL_WIDTH, &one,
                 client->residents++->weight, CUDA_R_16BF, SMALL_WIDTH, client->input, CUDA_R_16BF,
                 SMALL_WIDTH, &one, client->outputs[0], CUDA_R_16BF, SMALL_WIDTH,
                 CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

/* Small weights, so that many lie within the reach of one migration. Half are in use already. */
static void settle_managed_weights(struct client *client, uint32_t allocations) {
    struct resident *all = new_residents(2 * allocations);
    for (uint32_t i = 0; i < 2 * allocations; i++) {
        cuMemAllocManaged((CUdeviceptr *)&all[i].weight, (size_t)2 * SMALL_WIDTH * SMALL_WIDTH,
                          CU_MEM_ATTACH_GLOBAL);
    }
    client->residents = all;
    for (uint32_t i = 0; i < allocations; i++) {
        use_a_managed_weight(client, 0);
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
    {"plan_matmuls", capture_matmuls, plan},
    {"plan_pytorch", capture_pytorch, plan},
    {"start_server", NULL, start_server},
    {"free_among", settle_graphs, free_a_weight},
    {"launch_among", settle_graphs, launch_a_graph},
    {"instantiate_among", settle_graphs, prepare_twin},
    {"destroy_among", settle_graphs, destroy_a_graph},
    {"synchronize_among", settle_graphs, launch_and_synchronize},
    {"managed_among", settle_managed_weights, use_a_managed_weight},
    {NULL, NULL, NULL},
};
