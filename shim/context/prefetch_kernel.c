#include "shim/context/prefetch_kernel.h"
#include "shim/base/process.h"
#include "shim/context/context.h"
#include "shim/real/driver.h"

EMBED_KERNEL(prefetch_fatbin);

CUfunction prefetch_kernel_load(void) {
    CUfunction kernel = NULL;
    CUresult status = driver_load_kernel(prefetch_fatbin, PREFETCH_KERNEL_NAME, &kernel);
    if (status != CUDA_SUCCESS) {
        WARN_ONCE("no prefetches: the kernel did not load (CUDA error %d)", status);
        return NULL;
    }
    return kernel;
}

CUDA_KERNEL_NODE_PARAMS prefetch_kernel_node(const struct context *context,
                                             const struct variant *variant,
                                             struct prefetch_launch *launch) {
    const struct variant *own = variant != NULL ? variant : &context->costs.usual;
    cost_model_pace(&context->costs, own, &launch->ranges);
    launch->ranges.deadline_cycles = variant != NULL ? launch->ranges.deadline_cycles : 0;
    launch->ranges.evicts_last = own->value[OPTION_HINT] == POLICY_HINT_LAST;
    launch->argument = &launch->ranges;
    return (CUDA_KERNEL_NODE_PARAMS){context->prefetch_kernel,
                                     own->value[OPTION_BLOCKS],
                                     1,
                                     1,
                                     process.policy.prefetch_threads,
                                     1,
                                     1,
                                     .kernelParams = &launch->argument};
}

CUresult prefetch_kernel_launch(const struct context *context, const struct variant *variant,
                                struct prefetch_launch *launch, CUstream stream) {
    CUDA_KERNEL_NODE_PARAMS node = prefetch_kernel_node(context, variant, launch);
    CUlaunchConfig config = {node.gridDimX, 1, 1, node.blockDimX, 1, 1, 0, stream, NULL, 0};
    return driver.cuLaunchKernelEx(&config, node.func, node.kernelParams, NULL);
}
