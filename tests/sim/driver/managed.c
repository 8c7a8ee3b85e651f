/* Managed memory has one home here, so moving it only takes a place in the stream. */
#include "driver/capture.h"
#include "driver/memory.h"
#include "driver/stream.h"

CUresult model_cuMemPrefetchAsync(CUdeviceptr address, size_t bytes, CUdevice device,
                                  CUstream stream) {
    (void)device;
    struct region region = linear_region(address, bytes);
    REQUIRE(memory_holds(&region) && mapping_at(address)->kind == MEMORY_MANAGED,
            CUDA_ERROR_INVALID_VALUE);
    return stream_enqueue(stream,
                          &(struct work){.type = CU_GRAPH_NODE_TYPE_EMPTY, .migration = region});
}

CUresult model_cuMemPrefetchAsync_v2(CUdeviceptr address, size_t bytes, CUmemLocation location,
                                     unsigned int flags, CUstream stream) {
    REQUIRE(!flags && location.type != CU_MEM_LOCATION_TYPE_INVALID, CUDA_ERROR_INVALID_VALUE);
    return model_cuMemPrefetchAsync(address, bytes, location.id, stream);
}

/* The device has concurrent managed access, so an attachment restricts nothing. */
CUresult model_cuStreamAttachMemAsync(CUstream stream, CUdeviceptr address, size_t bytes,
                                      unsigned int flags) {
    TRY(stream_for_work(&stream));
    const struct mapping *mapping = mapping_at(address);
    REQUIRE(mapping && mapping->kind == MEMORY_MANAGED && mapping->address == address &&
                (!bytes || bytes == mapping->bytes),
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST ||
                (flags == CU_MEM_ATTACH_SINGLE && !stream_is_legacy(stream)),
            CUDA_ERROR_INVALID_VALUE);
    if (stream->capture) {
        return capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                  "an attachment cannot be captured");
    }
    stream_add_marker(stream, NULL);
    return CUDA_SUCCESS;
}
