#include "runtime/registry.h"

#include <pthread.h>
#include <uthash.h>

struct image {
    void *fatbin;
    CUlibrary library;
};

struct kernel {
    const void *stub;
    const char *name;
    struct image *image;
    CUfunction function;
    UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kernel *kernels;

void **__cudaRegisterFatBinary(void *fatbin) {
    struct image *image = allocate(sizeof *image);
    image->fatbin = fatbin;
    return (void **)image;
}

void __cudaRegisterFunction(void **image, const char *stub, char *device_function,
                            const char *name) {
    (void)device_function;
    struct kernel *kernel = allocate(sizeof *kernel), *replaced;
    *kernel = (struct kernel){.stub = stub, .name = name, .image = (struct image *)image};
    pthread_mutex_lock(&lock);
    HASH_REPLACE_PTR(kernels, stub, kernel, replaced);
    pthread_mutex_unlock(&lock);
    free(replaced);
}

/* Foreign kernels never run, so their variables need no storage, and unloading has nothing to
 * undo. The calls that would read or write a variable are unmodelled. */
void __cudaRegisterVar(void) {}
void __cudaRegisterHostVar(void) {}
void __cudaRegisterFatBinaryEnd(void) {}
void __cudaUnregisterFatBinary(void) {}

static int load(struct kernel *kernel) {
    struct image *image = kernel->image;
    if (!image->library) {
        TRY(driver()->cuLibraryLoadData(&image->library, image->fatbin, NULL, NULL, 0, NULL, NULL,
                                        0));
    }
    CUkernel loaded;
    TRY(driver()->cuLibraryGetKernel(&loaded, image->library, kernel->name));
    return driver()->cuKernelGetFunction(&kernel->function, loaded);
}

int registry_function(const void *stub, CUfunction *function) {
    struct kernel *kernel;
    pthread_mutex_lock(&lock);
    HASH_FIND_PTR(kernels, &stub, kernel);
    int status = kernel && !kernel->function ? load(kernel) : cudaSuccess;
    *function = kernel ? kernel->function : (CUfunction)stub;
    pthread_mutex_unlock(&lock);
    const char *name;
    REQUIRE(kernel || driver()->cuFuncGetName(&name, *function) == CUDA_SUCCESS,
            cudaErrorInvalidDeviceFunction);
    return status;
}

const void *registry_stub(CUfunction function) {
    pthread_mutex_lock(&lock);
    const struct kernel *kernel = kernels;
    while (kernel && kernel->function != function) {
        kernel = kernel->hh.next;
    }
    const void *stub = kernel ? kernel->stub : NULL;
    pthread_mutex_unlock(&lock);
    return stub;
}
