/* Graphs that never call cuBLAS, as llama.cpp's decode is. Each buffer has a size of its own, by
 * which a test knows it among the prefetches. */
#include "tests/scenarios/mappings.h"
#include "tests/scenarios/scenarios.h"

/* Each thread adds one float of `in` to one of `table`, or with a tensor map to itself. */
#define ENTRY(name, first, load_table)                                                             \
    ".visible .entry " name "(" first ", .param .u32 unused, .param .u64 in, .param .u64 out) {\n" \
    "  .reg .u64 %at, %offset; .reg .u32 %thread; .reg .f32 %a, %b;\n"                             \
    "  mov.u32 %thread, %tid.x; mul.wide.u32 %offset, %thread, 4;\n"                               \
    "  ld.param.u64 %at, [" load_table "]; add.u64 %at, %at, %offset; ld.f32 %a, [%at];\n"         \
    "  ld.param.u64 %at, [in]; add.u64 %at, %at, %offset; ld.f32 %b, [%at];\n"                     \
    "  add.f32 %a, %a, %b;\n"                                                                      \
    "  ld.param.u64 %at, [out]; add.u64 %at, %at, %offset; st.f32 [%at], %a;\n"                    \
    "  ret;\n}\n"
#define PLAIN_ENTRY(name) ENTRY(name, ".param .u64 table", "table")

static const char ptx[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n" PLAIN_ENTRY("add") PLAIN_ENTRY("get_rows")
        PLAIN_ENTRY("fused_moe") PLAIN_ENTRY("topk") PLAIN_ENTRY("ncclDevKernel_AllReduce")
            ENTRY("add_mapped", ".param .align 64 .b8 map[128]", "in");

enum {
    THREADS = 32,
    FLOATS_PER_KIB = 1024 / sizeof(float),
};

static CUmodule module;
static float *working; /* the activations, at its start */
static uint32_t turn;

static float *activation(uint32_t number) {
    return working + (size_t)(number % 2) * THREADS;
}

static float *uploaded(size_t kibibytes) {
    return new_floats(kibibytes * FLOATS_PER_KIB, kibibytes);
}

static float *fill_on_device(float *floats, size_t bytes) {
    CHECK(cudaMemset(floats, 0x3c, bytes));
    CHECK(cudaStreamSynchronize(cudaStreamLegacy));
    return floats;
}

static float *made_on_device(size_t kibibytes) {
    float *floats = NULL;
    CHECK(cudaMalloc((void **)&floats, kibibytes << 10));
    return fill_on_device(floats, kibibytes << 10);
}

static cudaStream_t begin(void) {
    working = made_on_device(2048);
    CHECK(DRIVER(cuModuleLoadData)(&module, ptx));
    return new_stream(cudaStreamNonBlocking);
}

static CUfunction kernel(const char *name) {
    CUfunction function = NULL;
    CHECK(DRIVER(cuModuleGetFunction)(&function, module, name));
    return function;
}

/* Every block writes the same values. */
static void launch_with(cudaStream_t stream, const char *name, uint32_t layers, void *first) {
    float *in = activation(turn);
    float *out = activation(++turn);
    void *arguments[] = {first, &turn, &in, &out};
    CHECK(DRIVER(cuLaunchKernel)(kernel(name), 64, layers, 1, THREADS, 1, 1, 0, stream, arguments,
                                 NULL));
}

static void launch(cudaStream_t stream, const char *name, float *table) {
    launch_with(stream, name, 1, &table);
}

static void norms(cudaStream_t stream, uint32_t count) {
    while (count-- > 0) {
        launch(stream, "add", activation(turn));
    }
}

static void after_gap(cudaStream_t stream, const char *name, float *table) {
    norms(stream, 2);
    launch(stream, name, table);
}

static void open_capture(cudaStream_t stream) {
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
}

static void run_graph(cudaGraphExec_t exec, cudaStream_t stream) {
    CHECK(cudaGraphLaunch(exec, stream));
    print_device("activations", working, sizeof(float) * 2 * THREADS, stream);
}

static cudaGraphExec_t close_and_run(cudaStream_t stream) {
    cudaGraph_t graph = NULL;
    CHECK(cudaStreamEndCapture(stream, &graph));
    cudaGraphExec_t exec = instantiate(graph);
    run_graph(exec, stream);
    return exec;
}

/* One upload holds three weights, and the allocation goes on beyond it. */
void own_kernels(void) {
    cudaStream_t stream = begin();
    float *embeddings = uploaded(1000);
    float *arena = made_on_device(4096);
    fill_floats(arena, (size_t)(512 + 256 + 320) * FLOATS_PER_KIB, 1);
    float *cache = made_on_device(1100);
    float *repacked = made_on_device(640);
    float *bias = uploaded(128);
    float *sharded = uploaded(704);
    open_capture(stream);
    launch(stream, "get_rows", embeddings);
    after_gap(stream, "add", arena);
    norms(stream, 1);
    launch(stream, "add", arena + (size_t)512 * FLOATS_PER_KIB);
    launch(stream, "add", arena + (size_t)768 * FLOATS_PER_KIB);
    after_gap(stream, "add", cache);
    after_gap(stream, "add", cache);
    after_gap(stream, "add", working + (size_t)512 * FLOATS_PER_KIB);
    after_gap(stream, "add", bias);
    after_gap(stream, "add", repacked);
    launch(stream, "ncclDevKernel_AllReduce", activation(turn));
    launch(stream, "add", sharded);
    close_and_run(stream);
}

/* The runtime loads each kernel at its first launch, which for llama.cpp is inside a capture. */
void own_kernels_loaded_late(void) {
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    working = made_on_device(2048);
    float *weights = uploaded(576);
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    CHECK(DRIVER(cuModuleLoadData)(&module, ptx));
    after_gap(stream, "add", weights);
    close_and_run(stream);
}

/* vLLM's kernel says what it is. llama.cpp's has a layer of blocks for each expert. */
void own_experts(void) {
    cudaStream_t stream = begin();
    float *stacks[] = {uploaded(1024), uploaded(1088)};
    float *dense[] = {uploaded(256), uploaded(320)};
    open_capture(stream);
    for (uint32_t layer = 0; layer < 2; layer++) {
        after_gap(stream, "add", dense[layer]);
        after_gap(stream, "topk", activation(turn));
        norms(stream, 2);
        launch_with(stream, layer == 0 ? "fused_moe" : "add", 1 + layer, &stacks[layer]);
    }
    close_and_run(stream);
}

static CUtensorMap encode(float *address, uint64_t rows, uint64_t matrices) {
    const cuuint64_t sizes[] = {FLOATS_PER_KIB, rows, matrices};
    const cuuint64_t strides[] = {1024, rows * 1024};
    const cuuint32_t box[] = {16, 16, 1};
    const cuuint32_t steps[] = {1, 1, 1};
    CUtensorMap map;
    CHECK(DRIVER(cuTensorMapEncodeTiled)(
        &map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 3, address, sizes, strides, box, steps,
        CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE,
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    return map;
}

void own_tensor_maps(void) {
    cudaStream_t stream = begin();
    int major = 0;
    CHECK(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
    if (major < 9) {
        return;
    }
    CUtensorMap maps[] = {encode(made_on_device(1024), 384, 1),
                          encode(made_on_device(2048), 256, 8)};
    open_capture(stream);
    for (uint32_t i = 0; i < 2; i++) {
        norms(stream, 2);
        launch_with(stream, "add_mapped", 1, &maps[i]);
    }
    close_and_run(stream);
}

/* Built node by node, from a library's kernel, with each node's arguments in one buffer. */
void own_nodes(void) {
    cudaStream_t stream = begin();
    float *weights = uploaded(448);
    CUlibrary library = NULL;
    CUkernel add = NULL;
    CHECK(DRIVER(cuLibraryLoadData)(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(DRIVER(cuLibraryGetKernel)(&add, library, "add"));
    cudaGraph_t graph = NULL;
    CHECK(cudaGraphCreate(&graph, 0));
    CUgraphNode nodes[4] = {0};
    for (uint32_t i = 1; i < 4; i++) {
        float *buffer[] = {i == 3 ? weights : activation(i), NULL, activation(i),
                           activation(i + 1)};
        size_t bytes = sizeof buffer;
        void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE,
                         &bytes, CU_LAUNCH_PARAM_END};
        CUDA_KERNEL_NODE_PARAMS node = {NULL, 1, 1, 1, THREADS, 1, 1, 0, NULL, extra, add, NULL};
        CHECK(DRIVER(cuGraphAddKernelNode)(&nodes[i], graph, i > 1 ? &nodes[i - 1] : NULL, i > 1,
                                           &node));
    }
    run_graph(instantiate(graph), stream);
}

/* The shim takes a weight to go on into the next mapping, which the program never reads. That one
 * loses its access, and then goes, each time while a launch is still queued. */
void own_mapped_weights(void) {
    cudaStream_t stream = begin();
    float *weights = fill_on_device(map_at(reserve(2), new_allocation()), MAPPING_BYTES);
    float *unread = map_at(weights + MAPPING_BYTES / sizeof(float), new_allocation());
    open_capture(stream);
    after_gap(stream, "add", weights);
    cudaGraphExec_t exec = close_and_run(stream);
    for (uint32_t round = 0; round < 2; round++) {
        set_access(unread, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
        CHECK(cudaGraphLaunch(exec, stream));
        if (round == 0) {
            set_access(unread, CU_MEM_ACCESS_FLAGS_PROT_NONE);
        } else {
            unmap(unread);
        }
        run_graph(exec, stream);
    }
    CHECK(DRIVER(cuMemMap)((CUdeviceptr)unread, MAPPING_BYTES, 0, new_allocation(), 0));
    run_graph(exec, stream);
}

/* Memory from a pool exists only in the order of some streams, so a guess never names it. */
void own_pooled_weights(void) {
    cudaStream_t stream = begin();
    float *weights = NULL;
    CHECK(cudaMallocAsync((void **)&weights, 1 << 20, stream));
    CHECK(cudaMemsetAsync(weights, 0, 1 << 20, stream));
    open_capture(stream);
    after_gap(stream, "add", weights);
    close_and_run(stream);
}

/* What was uploaded to these addresses has gone, and they now hold activations. */
void own_remapped_upload(void) {
    cudaStream_t stream = begin();
    working = map(new_allocation());
    fill_floats(working, (size_t)1024 * FLOATS_PER_KIB, 1);
    unmap(working);
    fill_on_device(map_at(working, new_allocation()), MAPPING_BYTES);
    open_capture(stream);
    after_gap(stream, "add", working + (size_t)512 * FLOATS_PER_KIB);
    close_and_run(stream);
}
