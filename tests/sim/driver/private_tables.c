/* The simulator imitates no private interface. NVRTC does without it, if it is refused. */
#include "driver/api.h"

CUresult model_cuGetExportTable(const void **table, const CUuuid *id) {
    (void)table, (void)id;
    if (!setting("SIDESTREAM_SIM_REFUSE_PRIVATE_TABLES", 0)) {
        fault_unmodelled("cuGetExportTable");
    }
    return CUDA_ERROR_NOT_SUPPORTED;
}
