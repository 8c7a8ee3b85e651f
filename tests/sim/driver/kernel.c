#include "driver/kernel.h"

#include "driver/context.h"
#include "driver/device.h"
#include "driver/digest.h"
#include "driver/module.h"
#include "driver/stream.h"

static bool is_valid_shape(const struct kernel_work *kernel) {
    const unsigned int *grid = kernel->grid, *block = kernel->block;
    uint64_t threads = (uint64_t)block[0] * block[1] * block[2];
    return grid[0] && grid[1] && grid[2] && grid[0] <= INT32_MAX && grid[1] <= 65535 &&
           grid[2] <= 65535 && threads && threads <= 1024 && block[2] <= 64 &&
           kernel->shared_bytes <=
               (unsigned int)
                   kernel->function->attributes[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES];
}

static CUresult keep_arguments(struct kernel_work *kernel, const CUDA_KERNEL_NODE_PARAMS *params) {
    const struct parameters *parameters = kernel->function->parameters;
    if (!parameters || !parameters->count) {
        return CUDA_SUCCESS;
    }
    const char *buffer = NULL;
    size_t buffer_bytes = 0;
    for (void **extra = params->extra; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
            buffer = extra[1];
        } else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) {
            buffer_bytes = *(size_t *)extra[1];
        }
    }
    if (!params->kernelParams) {
        /* NCCL gives only the first part of a parameter, as far as its kernel will read. */
        REQUIRE(buffer && buffer_bytes > parameters->at[parameters->count - 1].offset,
                CUDA_ERROR_INVALID_VALUE);
        kernel->packed_bytes = min_u64(buffer_bytes, parameters_bytes(parameters));
        memcpy(kernel->argument.bytes, buffer, kernel->packed_bytes);
        return CUDA_SUCCESS;
    }
    for (size_t i = 0; i < parameters->count; i++) {
        size_t offset = parameters->at[i].offset;
        const void *argument = params->kernelParams[i];
        REQUIRE(argument, CUDA_ERROR_INVALID_VALUE);
        memcpy(kernel->argument.bytes + offset, argument, parameters->at[i].bytes);
    }
    return CUDA_SUCCESS;
}

CUresult kernel_work(struct work *work, const CUDA_KERNEL_NODE_PARAMS *params) {
    REQUIRE(params && !(params->kernelParams && params->extra), CUDA_ERROR_INVALID_VALUE);
    CUfunction function = params->func ? params->func : (CUfunction)params->kern;
    REQUIRE(object_is(function, OBJECT_FUNCTION), CUDA_ERROR_INVALID_HANDLE);
    *work = (struct work){
        .type = CU_GRAPH_NODE_TYPE_KERNEL,
        .kernel = {.function = function,
                   .context = function->context ? function->context : params->ctx,
                   .grid = {params->gridDimX, params->gridDimY, params->gridDimZ},
                   .block = {params->blockDimX, params->blockDimY, params->blockDimZ},
                   .shared_bytes = params->sharedMemBytes},
    };
    if (!work->kernel.context) {
        TRY(context_current(&work->kernel.context));
    }
    REQUIRE(is_valid_shape(&work->kernel), CUDA_ERROR_INVALID_VALUE);
    if (strcmp(function->name, DIGEST_NAME) == 0) {
        return digest_work(&work->kernel, params);
    }
    work->kernel.named_as_kernel = !params->func;
    return keep_arguments(&work->kernel, params);
}

static size_t attribute_index(const struct kernel_work *kernel, CUlaunchAttributeID id) {
    size_t index = 0;
    while (index < kernel->attribute_count && kernel->attributes[index].id != id) {
        index++;
    }
    return index;
}

bool kernel_has_attribute(const struct kernel_work *kernel, CUlaunchAttributeID id) {
    return attribute_index(kernel, id) < kernel->attribute_count;
}

CUlaunchAttributeValue kernel_attribute(const struct kernel_work *kernel, CUlaunchAttributeID id) {
    size_t index = attribute_index(kernel, id);
    return index < kernel->attribute_count ? kernel->attributes[index].value
                                           : (CUlaunchAttributeValue){{0}};
}

void kernel_set_attribute(struct kernel_work *kernel, CUlaunchAttributeID id,
                          const CUlaunchAttributeValue *value) {
    if (id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
        id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT ||
        id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE) {
        fault("unmodelled", "launch attribute %d is not modelled", (int)id);
    }
    size_t index = attribute_index(kernel, id);
    if (index == MAX_LAUNCH_ATTRIBUTES) {
        fault_unmodelled("a kernel with so many launch attributes");
    }
    kernel->attributes[index] = (CUlaunchAttribute){.id = id, .value = *value};
    kernel->attribute_count = max_u64(kernel->attribute_count, index + 1);
}

void kernel_copy_attributes(struct kernel_work *to, const struct kernel_work *from) {
    to->attribute_count = from->attribute_count;
    memmove(to->attributes, from->attributes, sizeof to->attributes);
}

static bool fits_at_once(const struct kernel_work *kernel) {
    const unsigned int *grid = kernel->grid, *block = kernel->block;
    return (uint64_t)grid[0] * grid[1] * grid[2] <=
           blocks_per_multiprocessor((uint64_t)block[0] * block[1] * block[2],
                                     kernel->shared_bytes) *
               (uint64_t)device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
}

CUresult model_cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                                void **extra) {
    REQUIRE(config && (config->attrs || !config->numAttrs), CUDA_ERROR_INVALID_VALUE);
    CUstream stream = config->hStream;
    TRY(stream_for_work(&stream));
    CUDA_KERNEL_NODE_PARAMS params = {function,
                                      config->gridDimX,
                                      config->gridDimY,
                                      config->gridDimZ,
                                      config->blockDimX,
                                      config->blockDimY,
                                      config->blockDimZ,
                                      config->sharedMemBytes,
                                      arguments,
                                      extra,
                                      NULL,
                                      stream->context};
    struct work work;
    TRY(kernel_work(&work, &params));
    REQUIRE(work.kernel.context == stream->context, CUDA_ERROR_INVALID_HANDLE);
    for (unsigned int i = 0; i < config->numAttrs; i++) {
        kernel_set_attribute(&work.kernel, config->attrs[i].id, &config->attrs[i].value);
    }
    work.kernel.launched_plainly = !work_starts_early(&work);
    REQUIRE(!kernel_attribute(&work.kernel, CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative ||
                fits_at_once(&work.kernel),
            CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    TRY(function_load(function, stream->context->device));
    return stream_enqueue(stream, &work);
}

CUresult model_cuLaunchKernel(CUfunction function, unsigned int grid_x, unsigned int grid_y,
                              unsigned int grid_z, unsigned int block_x, unsigned int block_y,
                              unsigned int block_z, unsigned int shared_bytes, CUstream stream,
                              void **arguments, void **extra) {
    CUlaunchConfig config = {grid_x,  grid_y,       grid_z, block_x, block_y,
                             block_z, shared_bytes, stream, NULL,    0};
    return model_cuLaunchKernelEx(&config, function, arguments, extra);
}

CUresult model_cuLaunchCooperativeKernel(CUfunction function, unsigned int grid_x,
                                         unsigned int grid_y, unsigned int grid_z,
                                         unsigned int block_x, unsigned int block_y,
                                         unsigned int block_z, unsigned int shared_bytes,
                                         CUstream stream, void **arguments) {
    CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    CUlaunchConfig config = {grid_x,  grid_y,       grid_z, block_x,      block_y,
                             block_z, shared_bytes, stream, &cooperative, 1};
    return model_cuLaunchKernelEx(&config, function, arguments, NULL);
}
