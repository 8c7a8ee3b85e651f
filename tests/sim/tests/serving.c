/* What servers use: memory that processes share, batches of copies, and conditional nodes. */
#include "support.h"

#include <sys/wait.h>
#include <unistd.h>

#define GRANULE ((size_t)2 << 20)

static unsigned char *map_for(CUmemGenericAllocationHandle handle, CUmemLocationType host) {
    CUdeviceptr address;
    CUmemAccessDesc rights[] = {
        {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
        {{host, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
    };
    OK(cuMemAddressReserve(&address, GRANULE, 0, 0, 0));
    OK(cuMemMap(address, GRANULE, 0, handle, 0));
    OK(cuMemSetAccess(address, GRANULE, rights, 2));
    return (unsigned char *)address;
}

CASE(an_imported_file_shows_the_same_bytes_to_the_host) {
    const CUmemAllocationHandleType type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA};
    CUmemGenericAllocationHandle own, imported, retained;
    int file;
    OK(cuMemCreate(&own, GRANULE, &properties, 0));
    CHECK(cuMemExportToShareableHandle(&file, own, type, 0) == CUDA_ERROR_INVALID_VALUE);
    properties.requestedHandleTypes = type;
    OK(cuMemCreate(&own, GRANULE, &properties, 0));
    OK(cuMemExportToShareableHandle(&file, own, type, 0));
    OK(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)file, type));
    unsigned char *written = map_for(own, CU_MEM_LOCATION_TYPE_DEVICE);
    fill(written, 7, NULL);
    OK(cudaDeviceSynchronize());
    CHECK(*map_for(imported, CU_MEM_LOCATION_TYPE_HOST_NUMA) == 7);
    OK(cuMemRelease(own));
    CHECK(cuMemRelease(own) == CUDA_ERROR_INVALID_VALUE);
    OK(cuMemRetainAllocationHandle(&retained, written + 1));
    CHECK(retained == own);
}

/* The exporter runs this case again, and gives it the handle as its input. */
static void borrow(void) {
    cudaIpcMemHandle_t handle;
    void *x, *again;
    CHECK(read(STDIN_FILENO, &handle, sizeof handle) == sizeof handle);
    OK(cudaIpcOpenMemHandle(&x, handle, cudaIpcMemLazyEnablePeerAccess));
    OK(cudaIpcOpenMemHandle(&again, handle, cudaIpcMemLazyEnablePeerAccess));
    OK(cudaIpcCloseMemHandle(again));
    CHECK(again == x && first_byte(x) == 5 && cudaFree(x) == cudaErrorInvalidValue);
    (void)cudaGetLastError();
    fill(x, 6, NULL);
    OK(wrong ? cudaSuccess : cudaDeviceSynchronize());
    OK(cudaIpcCloseMemHandle(x));
}

RULE(another_process_shares_memory_until_it_closes_it, "use-after-free") {
    if (getenv("BORROWS")) {
        borrow();
        return;
    }
    void *x = device_buffer(BYTES), *own;
    cudaIpcMemHandle_t handle;
    int ends[2], status;
    fill(x, 5, NULL);
    OK(cudaDeviceSynchronize());
    OK(cudaIpcGetMemHandle(&handle, x));
    CHECK(cudaIpcOpenMemHandle(&own, handle, cudaIpcMemLazyEnablePeerAccess) != cudaSuccess);
    CHECK(pipe(ends) == 0 && write(ends[1], &handle, sizeof handle) == sizeof handle);
    OK(setenv("BORROWS", "1", 1));
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[0], STDIN_FILENO);
        execl("/proc/self/exe", "sim_cases", __func__, wrong ? "wrong" : NULL, (char *)NULL);
        _exit(1);
    }
    CHECK(waitpid(child, &status, 0) == child && (wrong || (status == 0 && first_byte(x) == 6)));
}

RULE(the_copies_of_a_batch_have_no_order, "race") {
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    void *x = device_buffer(BYTES), *to[] = {device_buffer(BYTES), device_buffer(BYTES)};
    const void *from[] = {x, wrong ? to[0] : x};
    size_t bytes[] = {BYTES, BYTES}, first = 0;
    struct cudaMemcpyAttributes attributes = {0};
    fill(x, 3, stream);
    CHECK(cudaMemcpyBatchAsync(to, from, bytes, 2, &attributes, &first, 1, stream) != cudaSuccess);
    attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    CHECK(cudaMemcpyBatchAsync(to, from, bytes, 2, &attributes, &first, 1, NULL) != cudaSuccess);
    OK(cudaMemcpyBatchAsync(to, from, bytes, 2, &attributes, &first, 1, stream));
    fill(x, 4, stream);
    CHECK(first_byte(to[0]) == 3 && first_byte(to[1]) == 3);
}

/* Body i fills the buffer with i + 1. */
static cudaGraph_t with_condition(enum cudaGraphConditionalNodeType type, unsigned int value,
                                  void *x, cudaGraph_t **bodies) {
    cudaGraph_t graph = new_graph();
    cudaGraphNode_t node;
    struct cudaGraphNodeParams params = {.type = cudaGraphNodeTypeConditional};
    params.conditional.type = type;
    params.conditional.size = 2;
    OK(cudaGraphConditionalHandleCreate(&params.conditional.handle, graph, value,
                                        cudaGraphCondAssignDefault));
    OK(cudaGraphAddNode(&node, graph, NULL, NULL, 0, &params));
    *bodies = params.conditional.phGraph_out;
    for (unsigned int i = 0; i < 2; i++) {
        struct cudaMemsetParams fills = {x, 0, i + 1, 1, BYTES, 1};
        OK(cudaGraphAddMemsetNode(&node, (*bodies)[i], NULL, 0, &fills));
    }
    return graph;
}

CASE(a_condition_picks_one_body_and_forbids_clones) {
    void *x = device_buffer(BYTES);
    cudaGraph_t *bodies, clone;
    cudaGraphExec_t exec;
    cudaGraphNode_t node;
    CHECK(result_of(instantiate(with_condition(cudaGraphCondTypeSwitch, 2, x, &bodies)), x) == 0);
    CHECK(result_of(instantiate(with_condition(cudaGraphCondTypeSwitch, 1, x, &bodies)), x) == 2);
    CHECK(result_of(instantiate(with_condition(cudaGraphCondTypeIf, 9, x, &bodies)), x) == 1);
    cudaGraph_t graph = with_condition(cudaGraphCondTypeIf, 0, x, &bodies);
    CHECK(cudaGraphClone(&clone, graph) == cudaErrorNotSupported);
    CHECK(result_of(instantiate(graph), x) == 2);
    CHECK(cudaGraphInstantiate(&exec, graph, 0) == cudaErrorNotSupported);
    graph = with_condition(cudaGraphCondTypeIf, 0, x, &bodies);
    OK(cudaGraphAddEventRecordNode(&node, bodies[0], NULL, 0, new_event()));
    CHECK(cudaGraphInstantiate(&exec, graph, 0) == cudaErrorInvalidValue);
}

CASE(show_buses) {
    int count, found;
    OK(cudaGetDeviceCount(&count));
    for (int device = 0; device < count; device++) {
        char address[16];
        OK(cudaDeviceGetPCIBusId(address, sizeof address, device));
        OK(cudaDeviceGetByPCIBusId(&found, address));
        CHECK(found == device);
        printf("%c", address[6]);
    }
}
