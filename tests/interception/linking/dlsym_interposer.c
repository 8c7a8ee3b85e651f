/* Another preload that wraps dlsym, to put its own function in place of cuLaunchKernel. With
 * STRAIGHT_TO_LIBC it passes over any preload after it. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static __typeof__(&cuLaunchKernel) next_launch;
static int launches;

static CUresult launch(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                       unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                       CUstream stream, void **arguments, void **extra) {
    launches++;
    return next_launch(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                       stream, arguments, extra);
}

#if __GLIBC_PREREQ(2, 34)
#define DLSYM_LIBRARY "libc.so.6"
#define DLSYM_VERSION "GLIBC_2.34"
#elif defined(__x86_64__)
#define DLSYM_LIBRARY "libdl.so.2"
#define DLSYM_VERSION "GLIBC_2.2.5"
#else
#define DLSYM_LIBRARY "libdl.so.2"
#define DLSYM_VERSION "GLIBC_2.17"
#endif

void *dlsym(void *handle, const char *name) {
    void *where = STRAIGHT_TO_LIBC ? dlopen(DLSYM_LIBRARY, RTLD_NOW) : RTLD_NEXT;
    __typeof__(&dlsym) next = dlvsym(where, "dlsym", DLSYM_VERSION);
    void *found = next(handle, name);
    if (found == NULL || strcmp(name, "cuLaunchKernel") != 0) {
        return found;
    }
    next_launch = found;
    return (void *)launch;
}

__attribute__((destructor)) static void report(void) {
    printf("the interposer saw %d launches\n", launches);
}
