/* Tensor maps. Only foreign kernels read one, so its description is checked and not kept.
 * A map is opaque: equal descriptions give equal bytes, in which no address shows. */
#include "driver/context.h"

static const uint32_t element_bytes[] = {
    [CU_TENSOR_MAP_DATA_TYPE_UINT8] = 1,        [CU_TENSOR_MAP_DATA_TYPE_UINT16] = 2,
    [CU_TENSOR_MAP_DATA_TYPE_UINT32] = 4,       [CU_TENSOR_MAP_DATA_TYPE_INT32] = 4,
    [CU_TENSOR_MAP_DATA_TYPE_UINT64] = 8,       [CU_TENSOR_MAP_DATA_TYPE_INT64] = 8,
    [CU_TENSOR_MAP_DATA_TYPE_FLOAT16] = 2,      [CU_TENSOR_MAP_DATA_TYPE_FLOAT32] = 4,
    [CU_TENSOR_MAP_DATA_TYPE_FLOAT64] = 8,      [CU_TENSOR_MAP_DATA_TYPE_BFLOAT16] = 2,
    [CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ] = 4,  [CU_TENSOR_MAP_DATA_TYPE_TFLOAT32] = 4,
    [CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ] = 4,
};

static bool is_valid_row(uint32_t bytes, CUtensorMapSwizzle swizzle) {
    uint32_t span = 16U << min_u64(swizzle, CU_TENSOR_MAP_SWIZZLE_128B);
    return bytes % 16 == 0 && (swizzle == CU_TENSOR_MAP_SWIZZLE_NONE || bytes <= span);
}

CUresult model_cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                      void *address, const cuuint64_t *sizes,
                                      const cuuint64_t *strides, const cuuint32_t *box,
                                      const cuuint32_t *steps, CUtensorMapInterleave interleave,
                                      CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                      CUtensorMapFloatOOBfill fill) {
    CUcontext context;
    TRY(context_current(&context));
    REQUIRE(type <= CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B &&
                interleave <= CU_TENSOR_MAP_INTERLEAVE_32B &&
                swizzle <= CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B &&
                promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B &&
                fill <= CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA,
            CUDA_ERROR_INVALID_VALUE);
    if (type >= COUNT_OF(element_bytes) || interleave != CU_TENSOR_MAP_INTERLEAVE_NONE) {
        fault_unmodelled("a packed or interleaved tensor map");
    }
    REQUIRE(map && (uintptr_t)map % 64 == 0 && (uintptr_t)address % 16 == 0,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(rank >= 1 && rank <= 5 && sizes && box && steps && (strides || rank == 1),
            CUDA_ERROR_INVALID_VALUE);
    for (uint32_t i = 0; i < rank; i++) {
        REQUIRE(sizes[i] >= 1 && sizes[i] <= 4 * GIB, CUDA_ERROR_INVALID_VALUE);
        REQUIRE(box[i] >= 1 && box[i] <= 256, CUDA_ERROR_INVALID_VALUE);
        REQUIRE(steps[i] >= 1 && steps[i] <= 8, CUDA_ERROR_INVALID_VALUE);
        REQUIRE(i == 0 || (strides[i - 1] % 16 == 0 && strides[i - 1] < KIB * GIB),
                CUDA_ERROR_INVALID_VALUE);
    }
    REQUIRE(is_valid_row(box[0] * element_bytes[type], swizzle), CUDA_ERROR_INVALID_VALUE);
    REQUIRE(fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE || type >= CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
            CUDA_ERROR_INVALID_VALUE);
    memset(map, 0, sizeof *map);
    map->opaque[0] = ~(uintptr_t)address;
    memcpy(&map->opaque[1], sizes, rank * sizeof *sizes);
    return CUDA_SUCCESS;
}
