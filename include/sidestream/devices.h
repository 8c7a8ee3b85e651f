/* Devices. A no-op could not stand in for these, so they ask the driver themselves, and work the
 * same with and without the shim. The first of them starts CUDA. */
#ifndef SIDESTREAM_DEVICES_H
#define SIDESTREAM_DEVICES_H

#include "abi.h"

#include <dlfcn.h>
#include <string.h>

struct sidestream_device {
    int32_t major, minor; /* the compute capability */
    int32_t multiprocessors;
    int32_t has_bf16;
    uint64_t l2_bytes;
    uint64_t bytes_per_second; /* from memory, at its peak; zero if the driver does not say */
};

enum {
    SIDESTREAM_MOST_DEVICES_ = 64
};

/* Sets the function pointer at `into`. ISO C has no cast for that. */
static inline int sidestream_find_(void *library, const char *name, void *into) {
    void *found = dlsym(library, name);
    memcpy(into, &found, sizeof found);
    return found != NULL;
}

static inline int sidestream_find_in_driver_(const char *name, void *into) {
    static void *kept;
    void *driver = __atomic_load_n(&kept, __ATOMIC_ACQUIRE);
    if (driver == NULL) {
        driver = dlopen("libcuda.so.1", RTLD_LAZY);
        __atomic_store_n(&kept, driver, __ATOMIC_RELEASE);
    }
    int found = driver != NULL && sidestream_find_(driver, name, into);
    if (!found) {
        dlerror();
    }
    return found;
}

/* The numbers are CUresult's. Once cuInit has been called, only a forked child is uninitialized. */
static inline sidestream_status sidestream_from_driver_(int result) {
    switch (result) {
    case 0:
        return SIDESTREAM_OK;
    case 3:
        return SIDESTREAM_FORKED_WORKER;
    case 34: /* a stub library */
        return SIDESTREAM_NO_DRIVER;
    case 100:
    case 101:
        return SIDESTREAM_NO_DEVICE;
    case 201:
        return SIDESTREAM_NO_CONTEXT;
    case 400:
        return SIDESTREAM_BAD_STREAM;
    default:
        return SIDESTREAM_CUDA_FAILED;
    }
}

/* Calls the driver, unless `status` is already a failure. */
#define SIDESTREAM_DRIVER_(status, name, parameters, arguments)                                    \
    do {                                                                                           \
        int(*function_) parameters = NULL; /* NOLINT(bugprone-macro-parentheses) */                \
        if ((status) == SIDESTREAM_OK) {                                                           \
            (status) = sidestream_find_in_driver_(name, &function_)                                \
                           ? sidestream_from_driver_(function_ arguments)                          \
                           : SIDESTREAM_NO_DRIVER;                                                 \
        }                                                                                          \
    } while (0)

static inline sidestream_status sidestream_start_cuda_(void) {
    sidestream_status status = SIDESTREAM_OK;
    SIDESTREAM_DRIVER_(status, "cuInit", (unsigned int), (0));
    return status;
}

/* Zero, and no error, on a machine with no driver or no device. */
static inline sidestream_status sidestream_device_count(int *count) {
    if (count == NULL) {
        return SIDESTREAM_BAD_ARGUMENT;
    }
    *count = 0;
    sidestream_status status = sidestream_start_cuda_();
    SIDESTREAM_DRIVER_(status, "cuDeviceGetCount", (int *), (count));
    return status == SIDESTREAM_NO_DRIVER || status == SIDESTREAM_NO_DEVICE ? SIDESTREAM_OK
                                                                            : status;
}

/* As cudaGetDevice, it is 0 for a thread that has chosen none. */
static inline sidestream_status sidestream_current_device(int *device) {
    if (device == NULL) {
        return SIDESTREAM_BAD_ARGUMENT;
    }
    *device = 0;
    sidestream_status status = sidestream_start_cuda_();
    SIDESTREAM_DRIVER_(status, "cuCtxGetDevice", (int *), (device));
    return status == SIDESTREAM_NO_CONTEXT ? SIDESTREAM_OK : status;
}

/* As cudaSetDevice: the device's primary context becomes current, and the runtime follows. */
static inline sidestream_status sidestream_set_device(int device) {
    static void *retained[SIDESTREAM_MOST_DEVICES_];
    if (device < 0 || device >= SIDESTREAM_MOST_DEVICES_) {
        return SIDESTREAM_NO_DEVICE;
    }
    void *context = __atomic_load_n(&retained[device], __ATOMIC_ACQUIRE);
    unsigned int flags = 0;
    int active = 0;
    sidestream_status status = sidestream_start_cuda_();
    SIDESTREAM_DRIVER_(status, "cuDevicePrimaryCtxGetState", (int, unsigned int *, int *),
                       (device, &flags, &active));
    /* As the runtime does, it keeps its reference for good, and revives a context that was reset.
     */
    if (context == NULL || !active) {
        SIDESTREAM_DRIVER_(status, "cuDevicePrimaryCtxRetain", (void **, int), (&context, device));
        __atomic_store_n(&retained[device], context, __ATOMIC_RELEASE);
    }
    SIDESTREAM_DRIVER_(status, "cuCtxSetCurrent", (void *), (context));
    return status;
}

/* Sets the device, and tells which one was current. */
static inline sidestream_status sidestream_exchange_device(int device, int *previous) {
    sidestream_status status = sidestream_current_device(previous);
    return status == SIDESTREAM_OK ? sidestream_set_device(device) : status;
}

static inline sidestream_status sidestream_read_device_(int device,
                                                        struct sidestream_device *properties) {
    /* CUdevice_attribute's: the capability, SMs, L2, and the memory's kilohertz and bus bits. */
    static const int attributes[6] = {75, 76, 16, 38, 36, 37};
    int value[6] = {0};
    sidestream_status status = sidestream_start_cuda_();
    for (int i = 0; i < 6; i++) {
        SIDESTREAM_DRIVER_(status, "cuDeviceGetAttribute", (int *, int, int),
                           (&value[i], attributes[i], device));
    }
    properties->major = value[0];
    properties->minor = value[1];
    properties->multiprocessors = value[2];
    properties->has_bf16 = value[0] >= 8;
    properties->l2_bytes = (uint64_t)value[3];
    properties->bytes_per_second = 2 * ((uint64_t)value[4] * 1000) * (uint64_t)value[5] / 8;
    return status;
}

/* Asks the driver once. A worker that is forked later still gets the answer. */
static inline sidestream_status sidestream_device_properties(int device,
                                                             struct sidestream_device *properties) {
    enum {
        UNREAD,
        BEING_WRITTEN,
        KNOWN
    };
    static struct sidestream_device cache[SIDESTREAM_MOST_DEVICES_];
    static int state[SIDESTREAM_MOST_DEVICES_];
    if (properties == NULL) {
        return SIDESTREAM_BAD_ARGUMENT;
    }
    if (device < 0 || device >= SIDESTREAM_MOST_DEVICES_) {
        return SIDESTREAM_NO_DEVICE;
    }
    if (__atomic_load_n(&state[device], __ATOMIC_ACQUIRE) == KNOWN) {
        *properties = cache[device];
        return SIDESTREAM_OK;
    }
    sidestream_status status = sidestream_read_device_(device, properties);
    int unread = UNREAD;
    if (status == SIDESTREAM_OK &&
        __atomic_compare_exchange_n(&state[device], &unread, BEING_WRITTEN, 0, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED)) {
        cache[device] = *properties;
        __atomic_store_n(&state[device], KNOWN, __ATOMIC_RELEASE);
    }
    return status;
}

#endif
