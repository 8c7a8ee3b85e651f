/* Programs that free, unmap and alias memory under work that is still queued. */
#include "tests/scenarios/scenarios.h"

enum {
    MAPPING_BYTES = 4 << 20
};

static const size_t input_bytes = sizeof(float) * K * N;

void frees(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    struct rig temporary = rig;
    for (uint32_t round = 0; round < 3; round++) {
        CHECK(cudaMallocAsync((void **)&temporary.input, input_bytes, rig.stream));
        CHECK(cudaMemcpyAsync(temporary.input, weight(&rig, round), input_bytes,
                              cudaMemcpyDeviceToDevice, rig.stream));
        project_many(&temporary, 4);
        CHECK(cudaFreeAsync(temporary.input, rig.stream));
    }
    project_many(&rig, 4);
    CHECK(cudaFree(rig.weights));
    print_results("frees", &rig);
}

static CUmemGenericAllocationHandle new_allocation(void) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle allocation = 0;
    CHECK(DRIVER(cuMemCreate)(&allocation, MAPPING_BYTES, &properties, 0));
    return allocation;
}

static float *map_at(float *reserved, CUmemGenericAllocationHandle allocation) {
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CHECK(DRIVER(cuMemMap)((CUdeviceptr)reserved, MAPPING_BYTES, 0, allocation, 0));
    CHECK(DRIVER(cuMemSetAccess)((CUdeviceptr)reserved, MAPPING_BYTES, &access, 1));
    return reserved;
}

static float *map(CUmemGenericAllocationHandle allocation) {
    CUdeviceptr reserved = 0;
    CHECK(DRIVER(cuMemAddressReserve)(&reserved, MAPPING_BYTES, 0, 0, 0));
    return map_at((float *)reserved, allocation);
}

static void unmap(float *mapping) {
    CHECK(DRIVER(cuMemUnmap)((CUdeviceptr)mapping, MAPPING_BYTES));
}

static float *second_view;

static void write_one_view_and_read_the_other(const struct rig *rig) {
    project(rig, 0, 0, 0);
    project(rig, 1, 1, 0);
    mix(rig, 2, second_view + RESULT_FLOATS, result(rig, 2));
}

static struct rig rig_with_mapped_results(CUmemGenericAllocationHandle *allocation) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    *allocation = new_allocation();
    rig.results = map(*allocation);
    fill_floats(rig.results, (size_t)RESULT_COUNT * RESULT_FLOATS, 4);
    return rig;
}

void aliases(void) {
    CUmemGenericAllocationHandle allocation = 0;
    struct rig rig = rig_with_mapped_results(&allocation);
    second_view = map(allocation);
    write_one_view_and_read_the_other(&rig);
    print_results("aliases", &rig);
}

/* The two views are separate memory at capture, and the same by the second launch. */
void graph_alias_later(void) {
    CUmemGenericAllocationHandle allocation = 0;
    struct rig rig = rig_with_mapped_results(&allocation);
    second_view = map(new_allocation());
    fill_floats(second_view, (size_t)2 * RESULT_FLOATS, 5);
    cudaGraphExec_t exec = instantiate(capture(&rig, write_one_view_and_read_the_other));
    CHECK(cudaGraphLaunch(exec, rig.stream));
    print_results("apart", &rig);
    unmap(second_view);
    map_at(second_view, allocation);
    CHECK(cudaGraphLaunch(exec, rig.stream));
    print_results("aliased", &rig);
}

static struct rig rig_with_mapped_weights(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    rig.weights = map(new_allocation());
    fill_floats(rig.weights, (size_t)8 * WEIGHT_FLOATS, 6);
    return rig;
}

/* As vLLM's sleep mode does. */
void graph_sleep_and_wake(void) {
    struct rig rig = rig_with_mapped_weights();
    cudaGraphExec_t exec = instantiate(capture(&rig, layers));
    CHECK(cudaGraphLaunch(exec, rig.stream));
    print_results("before", &rig);
    unmap(rig.weights);
    map_at(rig.weights, new_allocation());
    fill_floats(rig.weights, (size_t)8 * WEIGHT_FLOATS, 7);
    CHECK(cudaGraphLaunch(exec, rig.stream));
    print_results("after", &rig);
}

static cudaEvent_t weights_unused;

static void layers_then_signal(const struct rig *rig) {
    layers(rig);
    CHECK(cudaEventRecordWithFlags(weights_unused, rig->stream, cudaEventRecordExternal));
    gap(rig);
}

/* The graph says midway that it is done with the weights. A prefetch of them may not be. */
void graph_free_midway(void) {
    struct rig rig = rig_with_mapped_weights();
    CHECK(cudaEventCreate(&weights_unused));
    cudaGraphExec_t exec = instantiate(capture(&rig, layers_then_signal));
    CHECK(cudaGraphLaunch(exec, rig.stream));
    CHECK(cudaGraphExecDestroy(exec));
    CHECK(cudaEventSynchronize(weights_unused));
    unmap(rig.weights);
    print_results("midway", &rig);
}

void device_reset(void) {
    for (uint32_t life = 0; life < 2; life++) {
        struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
        cudaGraphExec_t exec = instantiate(capture(&rig, layers));
        CHECK(cudaGraphLaunch(exec, rig.stream));
        project_many(&rig, 4);
        print_results("life", &rig);
        project_many(&rig, 4);
        CHECK(cudaDeviceReset());
    }
}

/* As a server does: measure, take nearly all, capture, and count on the rest. */
void full_card(void) {
    const size_t kept_free = 8 << 20;
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    size_t free_bytes = 0;
    size_t total = 0;
    void *block = NULL;
    CHECK(cudaMemGetInfo(&free_bytes, &total));
    CHECK(cudaMalloc(&block, free_bytes - kept_free));
    CHECK(cudaGraphLaunch(instantiate(capture(&rig, independent)), rig.stream));
    independent(&rig);
    CHECK(cudaMalloc(&block, kept_free - (2 << 20)));
    print_results("full card", &rig);
}

static void create_lt_handle(const struct rig *rig) {
    prepare_lt();
    layers(rig);
}

/* There is no room for lane handles at first. The next chance to make some comes in a capture. */
void room_only_later(void) {
    size_t free_bytes = 0;
    size_t total = 0;
    void *block = NULL;
    CHECK(cudaMemGetInfo(&free_bytes, &total));
    CHECK(cudaMalloc(&block, free_bytes - (24 << 20)));
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    CHECK(cudaFree(block));
    CHECK(cudaGraphLaunch(instantiate(capture(&rig, create_lt_handle)), rig.stream));
    CHECK(cudaDeviceSynchronize());
    project_many(&rig, 3);
    print_results("later", &rig);
}
