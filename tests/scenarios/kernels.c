/* A workload with kernels of the program's own, launched through the driver. */
#include "tests/scenarios/scenarios.h"

/* Each thread halves one float. */
static const char halve_ptx[] = ".version 7.0\n"
                                ".target sm_75\n"
                                ".address_size 64\n"
                                ".visible .entry halve(.param .u64 values) {\n"
                                "  .reg .u64 %at, %offset; .reg .u32 %thread; .reg .f32 %value;\n"
                                "  ld.param.u64 %at, [values];\n"
                                "  mov.u32 %thread, %tid.x;\n"
                                "  mul.wide.u32 %offset, %thread, 4;\n"
                                "  add.u64 %at, %at, %offset;\n"
                                "  ld.f32 %value, [%at];\n"
                                "  mul.f32 %value, %value, 0f3F000000;\n"
                                "  st.f32 [%at], %value;\n"
                                "  ret;\n"
                                "}\n";

static CUfunction halve;

void prepare_kernels(void) {
    CUmodule module = NULL;
    CHECK(DRIVER(cuModuleLoadData)(&module, halve_ptx));
    CHECK(DRIVER(cuModuleGetFunction)(&halve, module, "halve"));
}

void kernels(const struct rig *rig) {
    const uint32_t threads = 3 * RESULT_FLOATS;
    float *values = rig->results;
    void *arguments[] = {&values};
    project_many(rig, 3);
    CHECK(DRIVER(cuLaunchKernel)(halve, 1, 1, 1, threads, 1, 1, 0, rig->stream, arguments, NULL));
    project_many(rig, 3);
    CUlaunchConfig config = {1, 1, 1, threads, 1, 1, 0, rig->stream, NULL, 0};
    CHECK(DRIVER(cuLaunchKernelEx)(&config, halve, arguments, NULL));
    project_many(rig, 3);
}

static void projections_then_early_kernel(const struct rig *rig) {
    float *values = rig->results;
    void *arguments[] = {&values};
    CUlaunchAttribute early = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                               .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig config = {1, 1, 1, RESULT_FLOATS, 1, 1, 0, rig->stream, &early, 1};
    for (uint32_t round = 0; round < 2; round++) {
        project_many(rig, 3);
        CHECK(DRIVER(cuLaunchKernelEx)(&config, halve, arguments, NULL));
    }
}

/* The kernel never waits for the one before it, so this would race on a GPU. */
void programmatic_launch(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    prepare_kernels();
    CHECK(cudaGraphLaunch(instantiate(capture(&rig, projections_then_early_kernel)), rig.stream));
    print_results("programmatic", &rig);
}
