/* A libcuda.so.1 whose version and first answer come from the environment. */
#include <cuda.h>
#include <signal.h>

static int number_in(const char *variable) {
    const char *text = getenv(variable);
    return text != NULL ? (int)strtol(text, NULL, 10) : 0;
}

CUresult cuDriverGetVersion(int *version) {
    *version = number_in("DRIVER_VERSION");
    return CUDA_SUCCESS;
}

/* A negative status stands for a crash. */
CUresult cuInit(unsigned int flags) {
    (void)flags;
    if (number_in("DRIVER_STATUS") < 0) {
        raise(SIGKILL);
    }
    return (CUresult)number_in("DRIVER_STATUS");
}
