#include "driver/module.h"

#include "common/native_kernel.h"
#include "driver/capture.h"
#include "driver/context.h"
#include "driver/device.h"
#include "driver/digest.h"
#include "driver/module_code.h"
#include "driver/queue.h"
#include "driver/work.h"

#include <stdio.h>
#include <sys/stat.h>

/* Also serves as a CUlibrary. A module has any kernel that is asked for. */
struct CUmod_st {
    struct object object;
    CUcontext context;
    bool native;
    struct module_code code;
    VECTOR(CUfunction) functions;
};

static const struct parameters native_parameters = {1, {{0, sizeof(struct native_kernel)}}};
static const struct parameters prefetch_parameters = {1, {{0, sizeof(struct prefetch_argument)}}};

static CUmodule create(const void *image, CUcontext context) {
    CUmodule module = object_create(OBJECT_MODULE, sizeof *module);
    module->context = context;
    module->native = strncmp(image, NATIVE_IMAGE, sizeof NATIVE_IMAGE) == 0;
    module->code = module_code_read(image);
    return module;
}

CUresult function_load(CUfunction function, CUdevice device) {
    static uint64_t bytes = UINT64_MAX;
    bytes = bytes == UINT64_MAX ? setting("SIDESTREAM_SIM_KERNEL_KIB", 0) * KIB : bytes;
    if (bytes && !function->loaded_bytes && function->kind != FUNCTION_PREFETCH) {
        TRY(device_take_memory(device, bytes));
        function->loaded_on = device;
        function->loaded_bytes = bytes;
    }
    return CUDA_SUCCESS;
}

static void unload(CUmodule module) {
    for (size_t i = 0; i < module->functions.count; i++) {
        CUfunction function = module->functions.items[i];
        if (function->loaded_bytes) {
            device_return_memory(function->loaded_on, function->loaded_bytes);
        }
        object_retire(function);
    }
    VECTOR_FREE(module->functions);
    module_code_free(&module->code);
    object_destroy(module);
}

void modules_unload_all(CUcontext context) {
    for (size_t i = 0; i < context->modules.count; i++) {
        unload(context->modules.items[i]);
    }
    VECTOR_FREE(context->modules);
}

CUresult model_cuModuleLoadData(CUmodule *module, const void *image) {
    CUcontext context;
    REQUIRE(module && image, CUDA_ERROR_INVALID_VALUE);
    TRY(context_current(&context));
    TRY(capture_check_unsafe_call());
    queue_outlast_waits(context);
    *module = create(image, context);
    VECTOR_PUSH(context->modules, *module);
    return CUDA_SUCCESS;
}

CUresult model_cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned int option_count,
                                  CUjit_option *options, void **values) {
    (void)option_count, (void)options, (void)values;
    return model_cuModuleLoadData(module, image);
}

CUresult model_cuModuleLoad(CUmodule *module, const char *path) {
    REQUIRE(path, CUDA_ERROR_INVALID_VALUE);
    FILE *file = fopen(path, "re");
    REQUIRE(file, CUDA_ERROR_FILE_NOT_FOUND);
    struct stat facts = {0};
    fstat(fileno(file), &facts);
    char *image = allocate((size_t)facts.st_size + 1);
    bool is_whole = fread(image, 1, (size_t)facts.st_size, file) == (size_t)facts.st_size;
    fclose(file);
    CUresult status = is_whole ? model_cuModuleLoadData(module, image) : CUDA_ERROR_INVALID_IMAGE;
    free(image);
    return status;
}

CUresult model_cuModuleLoadFatBinary(CUmodule *module, const void *image) {
    return model_cuModuleLoadData(module, image);
}

CUresult model_cuModuleUnload(CUmodule module) {
    REQUIRE(object_is(module, OBJECT_MODULE), CUDA_ERROR_INVALID_HANDLE);
    if (module->context) {
        TRY(capture_check_unsafe_call());
        queue_outlast_waits(module->context);
        VECTOR_REMOVE(module->context->modules, module);
    }
    unload(module);
    return CUDA_SUCCESS;
}

static CUresult find_function(CUfunction *function, CUmodule module, const char *name) {
    REQUIRE(function && name, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(object_is(module, OBJECT_MODULE), CUDA_ERROR_INVALID_HANDLE);
    for (size_t i = 0; i < module->functions.count; i++) {
        *function = module->functions.items[i];
        if (strcmp((*function)->name, name) == 0) {
            return CUDA_SUCCESS;
        }
    }
    CUfunction created = object_create(OBJECT_FUNCTION, sizeof *created);
    bool native = module->native || strcmp(name, DIGEST_NAME) == 0;
    created->kind = native                                        ? FUNCTION_NATIVE
                    : strcmp(name, "sidestream_prefetch_l2") == 0 ? FUNCTION_PREFETCH
                                                                  : FUNCTION_FOREIGN;
    created->name = copy_string(name);
    created->parameters = created->kind == FUNCTION_NATIVE ? &native_parameters
                          : created->kind == FUNCTION_PREFETCH
                              ? &prefetch_parameters
                              : module_code_parameters(&module->code, name);
    created->context = module->context;
    created->attributes[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024;
    created->attributes[CU_FUNC_ATTRIBUTE_NUM_REGS] = 32;
    created->attributes[CU_FUNC_ATTRIBUTE_PTX_VERSION] = 90;
    created->attributes[CU_FUNC_ATTRIBUTE_BINARY_VERSION] = 90;
    created->attributes[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = 49152;
    VECTOR_PUSH(module->functions, created);
    *function = created;
    return CUDA_SUCCESS;
}

CUresult model_cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    TRY(find_function(function, module, name));
    return module->context ? function_load(*function, module->context->device) : CUDA_SUCCESS;
}

CUresult model_cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                                 void **jit_values, unsigned int jit_count,
                                 CUlibraryOption *options, void **values, unsigned int count) {
    (void)jit_options, (void)jit_values, (void)jit_count, (void)options, (void)values, (void)count;
    REQUIRE(library && image, CUDA_ERROR_INVALID_VALUE);
    *library = (CUlibrary)create(image, NULL);
    return CUDA_SUCCESS;
}

CUresult model_cuLibraryUnload(CUlibrary library) {
    return model_cuModuleUnload((CUmodule)library);
}

CUresult model_cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    CUfunction function;
    REQUIRE(kernel, CUDA_ERROR_INVALID_VALUE);
    TRY(find_function(&function, (CUmodule)library, name));
    *kernel = (CUkernel)function;
    return CUDA_SUCCESS;
}

static CUresult check_function(const void *function, const void *answer) {
    REQUIRE(answer, CUDA_ERROR_INVALID_VALUE);
    return object_is(function, OBJECT_FUNCTION) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult model_cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
    TRY(check_function(kernel, function));
    *function = (CUfunction)kernel;
    return CUDA_SUCCESS;
}

CUresult model_cuFuncGetName(const char **name, CUfunction function) {
    TRY(check_function(function, name));
    *name = function->name;
    return CUDA_SUCCESS;
}

CUresult model_cuKernelGetName(const char **name, CUkernel kernel) {
    return model_cuFuncGetName(name, (CUfunction)kernel);
}

CUresult model_cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset,
                                  size_t *bytes) {
    TRY(check_function(function, offset));
    REQUIRE(function->parameters, CUDA_ERROR_NOT_SUPPORTED);
    REQUIRE(index < function->parameters->count, CUDA_ERROR_INVALID_VALUE);
    *offset = function->parameters->at[index].offset;
    if (bytes) {
        *bytes = function->parameters->at[index].bytes;
    }
    return CUDA_SUCCESS;
}

CUresult model_cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *bytes) {
    return model_cuFuncGetParamInfo((CUfunction)kernel, index, offset, bytes);
}

CUresult model_cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    TRY(check_function(function, value));
    REQUIRE(attribute < CU_FUNC_ATTRIBUTE_MAX, CUDA_ERROR_INVALID_VALUE);
    *value = function->attributes[attribute];
    return CUDA_SUCCESS;
}

CUresult model_cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    TRY(check_function(function, &value));
    REQUIRE(attribute >= CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
                attribute < CU_FUNC_ATTRIBUTE_MAX,
            CUDA_ERROR_INVALID_VALUE);
    function->attributes[attribute] = value;
    return CUDA_SUCCESS;
}

/* A preference that no call reads back. */
CUresult model_cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config) {
    TRY(check_function(function, &config));
    return config <= CU_FUNC_CACHE_PREFER_EQUAL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

uint64_t blocks_per_multiprocessor(uint64_t threads, uint64_t shared_bytes) {
    return min_u64(min_u64(32, 2048 / threads), 228 * KIB / (shared_bytes + KIB));
}

CUresult model_cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function,
                                                           int block_size, size_t shared_bytes) {
    TRY(check_function(function, blocks));
    REQUIRE(block_size > 0, CUDA_ERROR_INVALID_VALUE);
    *blocks = (int)blocks_per_multiprocessor((uint64_t)block_size, shared_bytes);
    return CUDA_SUCCESS;
}
