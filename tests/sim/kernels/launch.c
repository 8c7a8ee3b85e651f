#include "kernels/launch.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

static __typeof__(cuLaunchKernel) *launch_kernel;
static __typeof__(cuLaunchKernelEx) *launch_with_attributes;
static CUlibrary library;

/* NVIDIA's cuBLAS takes them this early too: before a preloaded library's constructor has run. */
__attribute__((constructor)) static void find_launch_kernel(void) {
    launch_kernel = driver_symbol("cuLaunchKernel");
    launch_with_attributes = driver_symbol("cuLaunchKernelEx");
}

static void load_library(void) {
    (void)driver()->cuLibraryLoadData(&library, NATIVE_IMAGE, NULL, NULL, 0, NULL, NULL, 0);
}

static CUfunction function_numbered(unsigned int number) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Atomic(CUkernel) kernels[LAUNCH_FUNCTIONS];
    pthread_once(&once, load_library);
    CUkernel kernel = kernels[number];
    if (!kernel) {
        char name[40];
        snprintf(name, sizeof name, "simulated_%s_kernel_%u",
                 number >= FIRST_REDUCTION ? "splitKreduce" : "blas", number);
        (void)driver()->cuLibraryGetKernel(&kernel, library, name);
        kernels[number] = kernel;
    }
    return (CUfunction)kernel;
}

struct native_kernel kernel_for_call(const char *kind, const char *name, const void *payload,
                                     size_t payload_bytes) {
    /* Each library has its own counter, so the counter's address keeps their numbers apart. */
    static atomic_uint_fast64_t calls;
    struct native_kernel kernel = {
        .kind = kind, .name = name, .call = scramble((uint64_t)&calls) + ++calls, .parts = 1};
    memcpy(kernel.payload, payload, payload_bytes);
    return kernel;
}

unsigned int partition_size(CUstream stream) {
    CUgreenCtx green;
    CUdevResource resource;
    bool found = driver()->cuStreamGetGreenCtx(stream, &green) == CUDA_SUCCESS && green &&
                 driver()->cuGreenCtxGetDevResource(green, &resource, CU_DEV_RESOURCE_TYPE_SM) ==
                     CUDA_SUCCESS;
    return found ? resource.sm.smCount : 0;
}

cublasStatus_t launch_shaped(struct native_kernel *kernel, struct launch_shape shape,
                             CUstream stream) {
    CUlaunchAttribute attributes[3];
    unsigned int count = 0;
    if (kernel->programmatic) {
        attributes[count++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                .value.programmaticStreamSerializationAllowed = 1};
    }
    if (shape.cluster) {
        attributes[count++] = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                                  .value.clusterDim = {shape.cluster, 1, 1}};
    }
    if (shape.cooperative) {
        attributes[count++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    }
    void *arguments[] = {kernel};
    CUfunction function = function_numbered(shape.function);
    const unsigned int *grid = shape.grid;
    CUlaunchConfig config = {grid[0], grid[1],    grid[2], shape.threads, 1, 1, shape.shared_bytes,
                             stream,  attributes, count};
    CUresult result = count ? launch_with_attributes(&config, function, arguments, NULL)
                            : launch_kernel(function, grid[0], grid[1], grid[2], shape.threads, 1,
                                            1, shape.shared_bytes, stream, arguments, NULL);
    return result == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t launch(struct native_kernel *kernel, CUstream stream) {
    return launch_shaped(kernel, (struct launch_shape){.grid = {1, 1, 1}, .threads = 128}, stream);
}
