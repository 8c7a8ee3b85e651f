#include "shim/context/stock.h"
#include "shim/real/driver.h"

bool mirror_handle(cublasHandle_t handle, int32_t settings[SETTING_COUNT],
                   const struct handle_state *original, CUstream stream,
                   const struct scratch *scratch) {
    const struct blas_api *api = &original->library->blas;
    bool differ = memcmp(settings, original->settings, sizeof original->settings) != 0;
    for (uint32_t i = 0; differ && i < SETTING_COUNT; i++) {
        if (settings[i] != original->settings[i]) {
            if (api->set[i] == NULL ||
                api->set[i](handle, original->settings[i]) != CUBLAS_STATUS_SUCCESS) {
                return false;
            }
            settings[i] = original->settings[i];
        }
    }
    /* In this order, since setting the stream goes back to the default pool. The size is the
     * program's even if the buffer is larger: it picks the algorithm. */
    return api->cublasSetStream_v2(handle, stream) == CUBLAS_STATUS_SUCCESS &&
           (scratch->kind == SCRATCH_DEFAULT_POOL ||
            api->cublasSetWorkspace_v2(handle, (void *)scratch->address, scratch->size) ==
                CUBLAS_STATUS_SUCCESS);
}

/* These may be the stand-in's failures alone, and come before any kernel is queued. */
static bool is_shortage(cublasStatus_t status) {
    return gemm_ran_out(status) || status == CUBLAS_STATUS_NOT_INITIALIZED;
}

__attribute__((flatten)) bool stand_in_issue(struct stand_in stand_in,
                                             const struct handle_state *original,
                                             struct scratch scratch, const struct gemm_call *call,
                                             CUstream stream, cublasStatus_t *status) {
    scratch.address = scratch.kind == SCRATCH_WORKSPACE && stand_in.workspace != NULL
                          ? stand_in.workspace->address
                          : scratch.address;
    struct placement placement = {.stream = stream, .workspace = (void *)scratch.address};
    if (original == NULL) {
        return !is_shortage(*status = call->issue(call, &placement));
    }
    /* Our handle may be on its first GEMM, and set something up that the program's already has. */
    RELAX_CAPTURE_MODE();
    struct item *handle = stand_in.handle;
    placement.handle = handle->handle;
    HOLD(&handle->lock);
    return !handle->is_lent && !handle->is_gone &&
           mirror_handle(handle->handle, handle->settings, original, stream, &scratch) &&
           !is_shortage(*status = call->issue(call, &placement));
}
