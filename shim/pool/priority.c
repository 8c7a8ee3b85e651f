#include "shim/pool/priority.h"

#include "shim/real/driver.h"

static CUresult create(CUstream *stream, uint32_t level) {
    if (level == 0) {
        return driver.cuStreamCreate(stream, CU_STREAM_NON_BLOCKING);
    }
    __typeof__(&cuStreamCreateWithPriority) with_priority =
        object_find(&driver_library()->object, "cuStreamCreateWithPriority");
    return with_priority != NULL ? with_priority(stream, CU_STREAM_NON_BLOCKING, -(int)level)
                                 : CUDA_ERROR_NOT_FOUND;
}

bool priority_provide_stream(CUstream *stream, uint32_t level) {
    if (*stream == NULL) {
        RELAX_CAPTURE_MODE();
        CUstream made = NULL;
        *stream = create(&made, level) == CUDA_SUCCESS ? made : NULL;
    }
    return *stream != NULL;
}
