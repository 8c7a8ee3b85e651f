/* Preloaded ahead of the shim. It prints each CUDA look-up with the object that the answer lies in:
 * "door name version flags object". */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static __typeof__(&cuGetProcAddress_v2) next_get;

static void report(const char *door, const char *name, int32_t version, cuuint64_t flags,
                   const void *found) {
    Dl_info info;
    const char *path = found != NULL && dladdr(found, &info) != 0 ? info.dli_fname : "/nothing";
    printf("%s %s %d %d %s\n", door, name, version, (int32_t)flags, strrchr(path, '/') + 1);
}

static CUresult spy_get(const char *name, void **function, int version, cuuint64_t flags,
                        CUdriverProcAddressQueryResult *result) {
    CUresult status = next_get(name, function, version, flags, result);
    report("cuGetProcAddress", name, version, flags, *function);
    /* The runtime goes on with this answer, so the spy must stay in front of it. */
    if (strcmp(name, "cuGetProcAddress") == 0 && version >= 12000) {
        next_get = *function;
        *function = (void *)spy_get;
    }
    return status;
}

void *dlsym(void *handle, const char *name) {
    __typeof__(&dlsym) next = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    void *found = next(handle, name);
    if (strncmp(name, "cu", 2) == 0) {
        report("dlsym", name, 0, 0, found);
    }
    if (found != NULL && strcmp(name, "cuGetProcAddress_v2") == 0) {
        next_get = found;
        return (void *)spy_get;
    }
    return found;
}
