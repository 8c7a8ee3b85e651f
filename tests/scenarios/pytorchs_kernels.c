/* Kernels with the names and parameters of PyTorch's, and no bodies: for the simulator alone. */
#include "tests/scenarios/scenarios.h"

#define SUM                                                                                        \
    "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_addIfEESt5arrayIPcLm3EEE"  \
    "EviT0_T1_"
#define UNLISTED                                                                                   \
    "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_12LaterFunctorESt5arrayIPcLm3EEEEviT0_"  \
    "T1_"
#define ENTRY(name, functor)                                                                       \
    ".visible .entry " name "(.param .u32 count, .param " functor                                  \
    " functor, .param .align 8 .b8 operands[24]) { ret; }\n"

static const char ptx[] = ".version 7.0\n" ENTRY(SUM, ".f32")
    ENTRY(UNLISTED, ".u64") ".visible .entry attention() { ret; }\n";

enum {
    CHAINS = 3,
    FIRST_TEMPORARY = 8,   /* among the results */
    UNLISTED_FLOATS = 128, /* too many for a flag, even at a byte each */
};

static CUmodule module;

static struct rig begin(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    CHECK(DRIVER(cuModuleLoadData)(&module, ptx));
    return rig;
}

static void launch(const struct rig *rig, const char *name, uint32_t count, void *functor,
                   float *to, const float *from) {
    const float *operands[] = {to, from, from};
    CUfunction function = NULL;
    CHECK(DRIVER(cuModuleGetFunction)(&function, module, name));
    CHECK(DRIVER(cuLaunchKernel)(function, 1, 1, 1, 128, 1, 1, 0, rig->stream,
                                 (void *[]){&count, functor, operands}, NULL));
}

static void add(const struct rig *rig, float *to, const float *from) {
    launch(rig, SUM, RESULT_FLOATS, &(float){1}, to, from);
}

static void attend(const struct rig *rig) {
    launch(rig, "attention", 0, NULL, NULL, NULL);
}

/* Two GEMMs side by side, and then chains that a kernel parts from each other, as in Qwen3. */
static void layer(const struct rig *rig) {
    attend(rig);
    attend(rig);
    project(rig, CHAINS, CHAINS, 1);
    project(rig, CHAINS + 1, CHAINS + 1, 1);
    attend(rig);
    for (size_t chain = 0; chain < CHAINS; chain++) {
        project(rig, chain, chain, 1);
        add(rig, result(rig, FIRST_TEMPORARY + chain), result(rig, chain));
        add(rig, result(rig, chain), result(rig, FIRST_TEMPORARY + chain));
    }
    attend(rig);
}

/* The seed counts its launches. */
void pytorchs_kernels(void) {
    struct rig rig = begin();
    cudaGraphExec_t exec = instantiate(capture(&rig, layer));
    for (uint64_t step = 0; step < program_seed; step++) {
        CHECK(cudaGraphLaunch(exec, rig.stream));
        CHECK(cudaStreamSynchronize(rig.stream));
    }
    print_results("layer", &rig);
}

static void experts_with_a_kernel(const struct rig *rig) {
    float *temporary = result(rig, FIRST_TEMPORARY);
    for (size_t expert = 0; expert < CHAINS; expert++) {
        CHECK(cudaMemsetAsync(temporary, 0x30 + (int)expert, RESULT_BYTES, rig->stream));
        add(rig, temporary, temporary);
        mix(rig, expert, temporary, result(rig, expert));
    }
}

/* No kernel runs, so each result is what its memset wrote. */
void kernels_on_reused_buffers(void) {
    struct rig rig = begin();
    replay("reused", capture(&rig, experts_with_a_kernel), &rig);
}

static float *operand;
static const void *in_functor;

static void two_kernels(const struct rig *rig) {
    attend(rig);
    add(rig, result(rig, 0), result(rig, 1));
    launch(rig, UNLISTED, UNLISTED_FLOATS, (void *)&in_functor, result(rig, 4), operand);
}

/* A launch for each line of tests/footprints/test_kernels_in_twins.py's table. */
void doubtful_kernels(void) {
    struct rig rig = begin();
    float *own = new_floats(1024, 1), *exported = new_floats(1024, 2), *managed = NULL;
    float *pinned = NULL;
    cudaIpcMemHandle_t handle;
    CHECK(cudaMallocManaged((void **)&managed, 4096, cudaMemAttachGlobal));
    CHECK(cudaMallocHost((void **)&pinned, 4096));
    CHECK(cudaIpcGetMemHandle(&handle, exported));
    float *const cases[][2] = {
        {own, NULL},     {own, (float *)&handle}, {own, own + 512},
        {own, pinned},   {own, managed},          {pinned, NULL},
        {managed, NULL}, {exported, NULL},        {own + 1024 - UNLISTED_FLOATS, NULL},
        {own, NULL},
    };
    cudaGraphExec_t exec = NULL;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        operand = cases[i][0];
        in_functor = cases[i][1];
        exec = instantiate(capture(&rig, two_kernels));
        CHECK(cudaGraphLaunch(exec, rig.stream));
    }
    CHECK(cudaIpcGetMemHandle(&handle, own));
    CHECK(cudaGraphLaunch(exec, rig.stream));
    print_results("doubtful", &rig);
}

static void two_kernels_and_gemms(const struct rig *rig) {
    two_kernels(rig);
    project_many(rig, 3);
}

void kernels_exported_late(void) {
    struct rig rig = begin();
    cudaIpcMemHandle_t handle;
    operand = result(&rig, 8);
    cudaGraph_t graph = capture(&rig, two_kernels_and_gemms);
    CHECK(cudaIpcGetMemHandle(&handle, rig.results));
    replay("exported late", graph, &rig);
}

/* It prints nothing of them, and has no GEMM. No kernel runs, so a result is what lay there. */
void kernels_on_seeded_data(void) {
    struct rig rig = begin();
    operand = result(&rig, 8);
    fill_floats(result(&rig, 0), RESULT_FLOATS, program_seed);
    CHECK(cudaGraphLaunch(instantiate(capture(&rig, two_kernels)), rig.stream));
    CHECK(cudaStreamSynchronize(rig.stream));
}
