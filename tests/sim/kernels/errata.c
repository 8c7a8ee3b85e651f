#include "kernels/errata.h"

#include "common/books.h"
#include "kernels/about.h"

static struct capability current_capability(void) {
    CUdevice device = 0;
    (void)driver()->cuCtxGetDevice(&device);
    return device_capability(device);
}

/* CUDA 13.2 mended it, and then each older line got a patch release. */
static bool has_5807900(void) {
    static const int patches[] = {120805, 120902, 130101, 130202};
    int version = library_version();
    for (size_t i = 0; i < COUNT_OF(patches); i++) {
        if (version / 100 == patches[i] / 100) {
            return version < patches[i];
        }
    }
    return version / 100 == 1300;
}

static bool is_emulated(const struct gemm *gemm) {
    return gemm->compute == CUDA_R_64F && library_version() >= 130100 &&
           setting("CUBLAS_EMULATE_DOUBLE_PRECISION", gemm->asks_for_emulation);
}

void errata_describe_kernel(struct native_kernel *kernel, const struct gemm *gemm) {
    /* The notes say "some kernels". Having both sorts shows more than having either. */
    kernel->programmatic = gemm->compute != CUDA_R_64F && library_version() >= 130002 &&
                           current_capability().major >= 9;
    kernel->uses_tensor_memory = true;
    kernel->needs_solitude = is_emulated(gemm) ? "CUB-9633" : has_5807900() ? "5807900" : NULL;
}

void errata_mark_early_reads(struct native_kernel *kernel, const struct gemm *gemm) {
    if (!kernel->programmatic || !(gemm->alpha.address || gemm->beta.address) ||
        library_version() < 130100 || library_version() > 130600) {
        return;
    }
    int major = current_capability().major;
    for (size_t i = 0; (major == 10 || major == 12) && i < kernel->access_count; i++) {
        struct access *access = &kernel->access[i];
        access->before_waiting =
            access->mode == ACCESS_READ && (access->region.address == gemm->alpha.address ||
                                            access->region.address == gemm->beta.address);
    }
}
