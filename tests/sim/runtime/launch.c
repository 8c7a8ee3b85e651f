/* Kernel launches, kernel nodes, and questions about kernels. */
#include "runtime/nodes.h"
#include "runtime/registry.h"

struct configuration {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
};

/* A stack, since the arguments of one <<<>>> may launch another. */
static _Thread_local struct configuration configurations[16];
static _Thread_local size_t depth;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
    if (depth == COUNT_OF(configurations)) {
        fault_unmodelled("such deeply nested launches");
    }
    configurations[depth++] = (struct configuration){grid, block, shared_bytes, stream};
    return 0;
}

int bare___cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                    cudaStream_t *stream) {
    REQUIRE(depth, cudaErrorMissingConfiguration);
    struct configuration top = configurations[--depth];
    *grid = top.grid;
    *block = top.block;
    *shared_bytes = top.shared_bytes;
    *stream = top.stream;
    return cudaSuccess;
}

int model_cudaGetKernel(cudaKernel_t *kernel, const void *stub) {
    REQUIRE(kernel, cudaErrorInvalidValue);
    return registry_function(stub, (CUfunction *)kernel);
}

int model___cudaGetKernel(cudaKernel_t *kernel, const void *stub) {
    return model_cudaGetKernel(kernel, stub);
}

int model_cudaGetFuncBySymbol(cudaFunction_t *function, const void *stub) {
    return model_cudaGetKernel((cudaKernel_t *)function, stub);
}

int model_cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments,
                           size_t shared_bytes, cudaStream_t stream) {
    CUfunction function;
    TRY(registry_function(stub, &function));
    return driver()->cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                    (unsigned int)shared_bytes, stream, arguments, NULL);
}

int model___cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream) {
    return model_cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

int model_cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *stub,
                              void **arguments) {
    _Static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute), "one layout");
    CUfunction function;
    REQUIRE(config, cudaErrorInvalidValue);
    TRY(registry_function(stub, &function));
    dim3 grid = config->gridDim, block = config->blockDim;
    CUlaunchConfig launch = {grid.x,
                             grid.y,
                             grid.z,
                             block.x,
                             block.y,
                             block.z,
                             (unsigned int)config->dynamicSmemBytes,
                             config->stream,
                             (CUlaunchAttribute *)config->attrs,
                             config->numAttrs};
    return driver()->cuLaunchKernelEx(&launch, function, arguments, NULL);
}

int model_cudaLaunchCooperativeKernel(const void *stub, dim3 grid, dim3 block, void **arguments,
                                      size_t shared_bytes, cudaStream_t stream) {
    CUfunction function;
    TRY(registry_function(stub, &function));
    return driver()->cuLaunchCooperativeKernel(function, grid.x, grid.y, grid.z, block.x, block.y,
                                               block.z, (unsigned int)shared_bytes, stream,
                                               arguments);
}

int model_cudaFuncSetCacheConfig(const void *stub, enum cudaFuncCache config) {
    CUfunction function;
    TRY(registry_function(stub, &function));
    return driver()->cuFuncSetCacheConfig(function, (CUfunc_cache)config);
}

int model_cudaFuncSetAttribute(const void *stub, enum cudaFuncAttribute attribute, int value) {
    CUfunction function;
    TRY(registry_function(stub, &function));
    return driver()->cuFuncSetAttribute(function, (CUfunction_attribute)attribute, value);
}

int model_cudaFuncGetAttributes(struct cudaFuncAttributes *result, const void *stub) {
    CUfunction function;
    REQUIRE(result, cudaErrorInvalidValue);
    TRY(registry_function(stub, &function));
    /* The reserved tail is left alone: its size depends on the caller's CUDA. */
    memset(result, 0, offsetof(struct cudaFuncAttributes, reserved));
    TRY(driver()->cuFuncGetAttribute(&result->maxThreadsPerBlock,
                                     CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function));
    TRY(driver()->cuFuncGetAttribute(&result->numRegs, CU_FUNC_ATTRIBUTE_NUM_REGS, function));
    TRY(driver()->cuFuncGetAttribute(&result->ptxVersion, CU_FUNC_ATTRIBUTE_PTX_VERSION, function));
    TRY(driver()->cuFuncGetAttribute(&result->binaryVersion, CU_FUNC_ATTRIBUTE_BINARY_VERSION,
                                     function));
    return driver()->cuFuncGetAttribute(&result->maxDynamicSharedSizeBytes,
                                        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function);
}

int model_cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *stub,
                                                        int block_size, size_t shared_bytes) {
    CUfunction function;
    TRY(registry_function(stub, &function));
    return driver()->cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, block_size,
                                                                 shared_bytes);
}

int model_cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *stub,
                                                                 int block_size,
                                                                 size_t shared_bytes,
                                                                 unsigned int flags) {
    (void)flags;
    return model_cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, stub, block_size,
                                                               shared_bytes);
}

int describe_kernel_node(CUDA_KERNEL_NODE_PARAMS *kernel,
                         const struct cudaKernelNodeParams *params) {
    REQUIRE(params, cudaErrorInvalidValue);
    dim3 grid = params->gridDim, block = params->blockDim;
    *kernel = (CUDA_KERNEL_NODE_PARAMS){NULL,
                                        grid.x,
                                        grid.y,
                                        grid.z,
                                        block.x,
                                        block.y,
                                        block.z,
                                        params->sharedMemBytes,
                                        params->kernelParams,
                                        params->extra,
                                        NULL,
                                        NULL};
    return registry_function(params->func, &kernel->func);
}

int model_cudaGraphAddKernelNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                 const cudaGraphNode_t *after, size_t count,
                                 const struct cudaKernelNodeParams *params) {
    CUDA_KERNEL_NODE_PARAMS kernel;
    TRY(describe_kernel_node(&kernel, params));
    return driver()->cuGraphAddKernelNode(node, graph, after, count, &kernel);
}

int model_cudaGraphKernelNodeSetParams(cudaGraphNode_t node,
                                       const struct cudaKernelNodeParams *params) {
    CUDA_KERNEL_NODE_PARAMS kernel;
    TRY(describe_kernel_node(&kernel, params));
    return driver()->cuGraphKernelNodeSetParams(node, &kernel);
}

int model_cudaGraphExecKernelNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node,
                                           const struct cudaKernelNodeParams *params) {
    CUDA_KERNEL_NODE_PARAMS kernel;
    TRY(describe_kernel_node(&kernel, params));
    return driver()->cuGraphExecKernelNodeSetParams(exec, node, &kernel);
}

int model_cudaGraphKernelNodeGetParams(cudaGraphNode_t node, struct cudaKernelNodeParams *params) {
    CUDA_KERNEL_NODE_PARAMS kernel;
    REQUIRE(params, cudaErrorInvalidValue);
    TRY(driver()->cuGraphKernelNodeGetParams(node, &kernel));
    *params = (struct cudaKernelNodeParams){(void *)registry_stub(kernel.func),
                                            {kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ},
                                            {kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ},
                                            kernel.sharedMemBytes,
                                            kernel.kernelParams,
                                            NULL};
    return params->func ? cudaSuccess : cudaErrorInvalidDeviceFunction;
}
