/* A plug-in that is loaded RTLD_LOCAL, and reaches its own runtime in each possible way. */
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdint.h>

static int32_t call_found(void *scope) {
    __typeof__(&cudaDeviceSynchronize) function = dlsym(scope, "cudaDeviceSynchronize");
    return function != NULL ? (int32_t)function() : '-';
}

void plugin_report(char answers[4]) {
    answers[0] = (char)cudaDeviceSynchronize();
    answers[1] = (char)call_found(RTLD_DEFAULT);
    answers[2] = (char)call_found(RTLD_NEXT);
    answers[3] = dlsym(RTLD_DEFAULT, "plugin_report") != NULL ? '+' : '-';
}

/* Compiles to a jump, so that the return address is the host program's. */
int32_t plugin_tail_call(void) {
    return cudaDeviceSynchronize();
}
