/* Another preload that wraps a CUDA function: it turns the runtime's letter into a capital. */
#include <cuda_runtime_api.h>
#include <dlfcn.h>

cudaError_t cudaDeviceSynchronize(void) {
    __typeof__(&cudaDeviceSynchronize) next = dlsym(RTLD_NEXT, "cudaDeviceSynchronize");
    return next != NULL ? next() - 'a' + 'A' : '?';
}
