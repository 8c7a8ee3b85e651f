/* What the do-nothing driver says of a graph's kernels. */
#include "tests/host_cost/null_driver.h"

enum {
    ITEMS = 2048,
    BUFFER_BYTES = 2 * ITEMS,
    MOST_DIMS = 25,
};

static const struct kernel {
    const char *name;
    size_t count, sizes[4];
} unknown = {"kernel", 4, {8, 8, 8, 8}},
  sum = {"_ZN2at6native29vectorized_elementwise_kernelILi8ENS0_15CUDAFunctor_addIN3c108BFloat16EEE"
         "St5arrayIPcLm3EEEEviT0_T1_",
         3,
         {4, 4, 24}},
  product = {"_ZN2at6native18elementwise_kernelILi128ELi4EZNS0_22gpu_kernel_impl_nocastINS0_13Bina"
             "ryFunctorIN3c108BFloat16ES5_S5_NS0_15binary_internal10MulFunctorIfEEEEEEvRNS_18Tensor"
             "IteratorBaseERKT_EUliE_EEviT1_",
             2,
             {4, 648}};

static CUdeviceptr pool, input_of_gemms;

void null_take_kernels_for_pytorchs(CUdeviceptr memory, CUdeviceptr input) {
    pool = memory;
    input_of_gemms = input;
}

/* Sums and broadcast products, whose buffers are reused as a caching allocator's are. */
static CUDA_KERNEL_NODE_PARAMS pytorchs_kernel(uintptr_t number) {
    static struct {
        uint32_t dims, dividers[MOST_DIMS][3], strides[MOST_DIMS][3];
        CUdeviceptr operands[3];
        uint64_t rest[2];
    } closure = {2, {{64, 1, 6}, {32, 1, 5}}, {{2, 2, 2}, {128, 128, 0}}, {0}, {0}};
    static uint32_t items = ITEMS;
    static float alpha = 1;
    static void *of_sum[] = {&items, &alpha, closure.operands}, *of_product[] = {&items, &closure};
    static const uint32_t back[] = {0, 2, 3};
    for (size_t i = 0; i < 3; i++) {
        closure.operands[i] =
            pool + (number + NULL_BUFFERS - back[i]) % NULL_BUFFERS * BUFFER_BYTES;
    }
    closure.operands[0] = number % 5 == 0 ? input_of_gemms : closure.operands[0];
    closure.operands[1] = number % 5 == 2 ? input_of_gemms : closure.operands[1];
    bool is_sum = number % 2 == 0;
    return (CUDA_KERNEL_NODE_PARAMS){
        (CUfunction)(is_sum ? &sum : &product),      is_sum ? 2 : 4, 1, 1, 128, 1, 1,
        .kernelParams = is_sum ? of_sum : of_product};
}

/* An unknown kernel has four pointers, to two activations. */
CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *launch) {
    static CUdeviceptr buffers[] = {FIRST_ADDRESS, FIRST_ADDRESS + 512};
    static void *arguments[] = {&buffers[0], &buffers[1], &buffers[0], &buffers[1]};
    *launch = pool != 0 && !null_is_a_gemms(node)
                  ? pytorchs_kernel((uintptr_t)node / NODE_SPACING)
                  : (CUDA_KERNEL_NODE_PARAMS){(CUfunction)&unknown, .kernelParams = arguments};
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction function) {
    *name = ((const struct kernel *)function)->name;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
    const struct kernel *kernel = (const struct kernel *)function;
    if (index >= kernel->count) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *offset = 8 * index;
    *size = kernel->sizes[index];
    return CUDA_SUCCESS;
}
