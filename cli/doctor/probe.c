#include "cli/doctor/probe.h"

#include <cublasLt.h>
#include <cuda.h>
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"

/* Two steps, so that cuda.h's macros first give the name its version. */
#define NAME_OF(function) #function
#define CALL(library, function, ...)                                                               \
    (dlsym(library, NAME_OF(function))                                                             \
         ? (int)((__typeof__(&(function)))dlsym(library, NAME_OF(function)))(__VA_ARGS__)          \
         : (int)CUDA_ERROR_NOT_FOUND)

static void ask_gpu(void *driver, int ordinal, struct probed_gpu *gpu) {
    CUdevice device = ordinal;
    size_t bytes = 0;
    (void)CALL(driver, cuDeviceGet, &device, ordinal);
    (void)CALL(driver, cuDeviceGetName, gpu->name, sizeof gpu->name - 1, device);
    (void)CALL(driver, cuDeviceTotalMem, &bytes, device);
    gpu->memory_bytes = bytes;
    const struct {
        int *value;
        CUdevice_attribute attribute;
    } facts[] = {
        {&gpu->major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {&gpu->minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {&gpu->multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
        {&gpu->l2_bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
    };
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++) {
        (void)CALL(driver, cuDeviceGetAttribute, facts[i].value, facts[i].attribute, device);
    }
}

static void ask_driver(struct probe *probe) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    if (!driver) {
        snprintf(probe->load_error, sizeof probe->load_error, "%s", dlerror());
        return;
    }
    struct link_map *map = NULL;
    if (dlinfo(driver, RTLD_DI_LINKMAP, &map) == 0) {
        snprintf(probe->path, sizeof probe->path, "%s", map->l_name);
    }
    (void)CALL(driver, cuDriverGetVersion, &probe->version);
    probe->status = CALL(driver, cuInit, 0);
    const char *name = NULL;
    (void)CALL(driver, cuGetErrorName, (CUresult)probe->status, &name);
    snprintf(probe->status_name, sizeof probe->status_name, "%s", name ? name : "an error");
    int count = 0;
    if (probe->status == CUDA_SUCCESS) {
        (void)CALL(driver, cuDeviceGetCount, &count);
    }
    for (; probe->gpu_count < count && probe->gpu_count < PROBE_MOST_GPUS; probe->gpu_count++) {
        ask_gpu(driver, probe->gpu_count, &probe->gpus[probe->gpu_count]);
    }
}

static uint32_t ask_cublas(void) {
    void *library = dlopen("libcublasLt.so.13", RTLD_LAZY);
    library = library ? library : dlopen("libcublasLt.so.12", RTLD_LAZY);
    uint32_t version = 0;
    for (libraryPropertyType part = MAJOR_VERSION; library && part <= PATCH_LEVEL; part++) {
        int value = 0;
        (void)CALL(library, cublasLtGetProperty, part, &value);
        version = version * 100 + (uint32_t)value;
    }
    return version;
}

bool probe_driver(struct probe *probe) {
    struct probe *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = shared != MAP_FAILED ? fork() : -1;
    if (child == 0) {
        /* If the shim is preloaded here too, this must not become the latest record. */
        setenv("SIDESTREAM", "off", 1);
        alarm(PROBE_SECONDS);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        ask_driver(shared);
        shared->has_finished = true;
        shared->cublas_version = ask_cublas();
        _exit(EXIT_SUCCESS);
    }
    bool started = child > 0 || complain("cannot start a process: %s", strerror(errno));
    if (started) {
        waitpid(child, NULL, 0);
        *probe = *shared;
    }
    if (shared != MAP_FAILED) {
        munmap(shared, sizeof *shared);
    }
    return started;
}
