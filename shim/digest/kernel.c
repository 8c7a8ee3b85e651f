#include "shim/digest/kernel.h"

#include "shim/digest/driver.h"

enum {
    THREADS = 256,
    WORDS_OF_A_BLOCK = 16 * THREADS,
    MOST_BLOCKS = 64, /* which leaves room for other lanes to go on beside it */
};

__asm__(".pushsection .rodata\n"
        ".balign 64\n"
        "digest_fatbin:\n"
        ".incbin \"" KERNEL_FATBIN "\"\n"
        ".popsection");
extern const uint8_t digest_fatbin[] __attribute__((visibility("hidden")));

CUresult digest_kernel_load(CUfunction *kernel) {
    CUmodule module = NULL;
    CUresult status = driver.cuModuleLoadData(&module, digest_fatbin);
    return status == CUDA_SUCCESS ? driver.cuModuleGetFunction(kernel, module, DIGEST_KERNEL_NAME)
                                  : status;
}

CUresult digest_kernel_launch(CUfunction kernel, struct digest_job *job, CUstream stream) {
    uint64_t wanted = digest_words(job) / WORDS_OF_A_BLOCK + 1;
    uint32_t blocks = wanted < MOST_BLOCKS ? (uint32_t)wanted : MOST_BLOCKS;
    void *arguments[] = {job};
    return digest_driver.cuLaunchKernel(kernel, blocks, 1, 1, THREADS, 1, 1, 0, stream, arguments,
                                        NULL);
}
