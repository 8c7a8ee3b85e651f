/* A preload that plants a difference: where the shim is loaded too, the first value of whatever
 * the program copies from the device has its lowest bit flipped. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEVICE_TO_HOST = 2
};

typedef int copy_function(void *to, const void *from, size_t bytes, int kind, void *stream);
typedef int wait_function(void *stream);

int cudaMemcpyAsync(void *to, const void *from, size_t bytes, int kind, void *stream) {
    copy_function *copy = (copy_function *)dlsym(RTLD_NEXT, "cudaMemcpyAsync");
    wait_function *wait = (wait_function *)dlsym(RTLD_NEXT, "cudaStreamSynchronize");
    const char *preloads = getenv("LD_PRELOAD");
    int status = copy(to, from, bytes, kind, stream);
    if (kind == DEVICE_TO_HOST && preloads && strstr(preloads, "libsidestream")) {
        wait(stream);
        *(unsigned char *)to ^= 1;
    }
    return status;
}
