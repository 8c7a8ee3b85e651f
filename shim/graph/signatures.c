#include "shim/graph/signatures.h"
#include "shim/real/driver.h"

enum {
    MOST_PARAMETERS = 4096
};

/* Only a refusal tells how many there are. False if it is another refusal. */
static bool read_parameters(struct signature *signature, const CUDA_KERNEL_NODE_PARAMS *launch) {
    for (size_t index = 0, offset = 0, size = 0; index < MOST_PARAMETERS; index++) {
        CUresult status = launch->func != NULL
                              ? driver.cuFuncGetParamInfo(launch->func, index, &offset, &size)
                              : driver.cuKernelGetParamInfo(launch->kern, index, &offset, &size);
        if (status != CUDA_SUCCESS || !ARRAY_PUSH(&signature->offsets, offset) ||
            !ARRAY_PUSH(&signature->sizes, size)) {
            return status == CUDA_ERROR_INVALID_VALUE;
        }
    }
    return false;
}

static void read_signature(struct signature *signature, const CUDA_KERNEL_NODE_PARAMS *launch,
                           struct mangled *mangled) {
    const char *name = NULL;
    CUresult status = launch->func != NULL ? driver.cuFuncGetName(&name, launch->func)
                                           : driver.cuKernelGetName(&name, launch->kern);
    name = status == CUDA_SUCCESS && name != NULL ? name : "";
    signature->kind = kernel_kind_of(name);
    const struct term *term = mangled_read(mangled, name);
    const struct term *last = mangled->last_name;
    snprintf(signature->name, sizeof signature->name, "%.*s",
             last != NULL ? (int)last->length : INT_MAX, last != NULL ? last->text : name);
    if (read_parameters(signature, launch) && term != NULL && signature->sizes.count != 0) {
        kernel_recognize(term,
                         (struct parameter_sizes){signature->sizes.items, signature->sizes.count},
                         &signature->form);
    }
}

struct signature *signatures_read(struct signatures *signatures, CUgraphNode node,
                                  CUDA_KERNEL_NODE_PARAMS *launch) {
    *launch = (CUDA_KERNEL_NODE_PARAMS){0};
    if (driver.cuGraphKernelNodeGetParams_v2(node, launch) != CUDA_SUCCESS ||
        (launch->func == NULL && launch->kern == NULL)) {
        return NULL;
    }
    const void *kernel = launch->func != NULL ? (const void *)launch->func : launch->kern;
    struct signature *signature = TABLE_FIND(signatures->by_kernel, kernel);
    if (signature != NULL) {
        return signature;
    }
    if (signatures->mangled == NULL) {
        signatures->mangled = malloc(sizeof *signatures->mangled);
    }
    signature = signatures->mangled != NULL ? calloc(1, sizeof *signature) : NULL;
    if (signature != NULL) {
        signature->kernel = kernel;
    }
    if (signature == NULL || !TABLE_ADD(signatures->by_kernel, kernel, signature)) {
        free(signature);
        signatures->is_short_of_memory = true;
        return NULL;
    }
    read_signature(signature, launch, signatures->mangled);
    return signature;
}

void signatures_free(struct signatures *signatures) {
    struct signature *signature = signatures->by_kernel;
    HASH_CLEAR(hh, signatures->by_kernel);
    for (struct signature *next; signature != NULL; signature = next) {
        next = signature->hh.next;
        ARRAY_FREE(&signature->offsets);
        ARRAY_FREE(&signature->sizes);
        free(signature);
    }
    free(signatures->mangled);
}

const char *packed_arguments(const CUDA_KERNEL_NODE_PARAMS *launch, size_t *bytes) {
    const char *buffer = NULL;
    const size_t *size = NULL;
    for (void *const *extra = launch->kernelParams == NULL ? launch->extra : NULL;
         extra != NULL &&
         (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER || extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
         extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
            buffer = extra[1];
        } else {
            size = extra[1];
        }
    }
    *bytes = buffer != NULL && size != NULL ? *size : 0;
    return size != NULL ? buffer : NULL;
}
