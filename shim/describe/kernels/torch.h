/* What PyTorch's kernels share: scalar types, offset calculators, tensors and functors. The
 * layouts are those of its headers, from release 2.8 on. Pure. */
#pragma once

#include "shim/describe/kernels/family.h"

enum {
    TORCH_MOST_DIMS = 25,
    TORCH_MOST_OPERANDS = 8,
    TORCH_WIDEST_ELEMENT = 16,
    TORCH_DIVIDER_BYTES = 12,
};

/* Whether it is that name in PyTorch's namespace. */
bool torch_name_is(const struct term *term, const char *name);

/* Zero if the type, or the number of the dtype, is not known. */
uint32_t torch_type_bytes(const struct term *type);
uint32_t torch_dtype_bytes(uint8_t dtype);

/* Zero unless its magic number and shift fit its divisor. */
uint32_t torch_divisor(const void *parameter, size_t offset);

/* An OffsetCalculator: a count of dims, a divider for each, and each operand's stride in each. The
 * slots past that count hold whatever was on the stack. */
struct calculator {
    const void *start;
    uint32_t operands, dims;
    uint64_t items; /* the product of its sizes, or zero if it is not consistent */
};

static inline size_t calculator_bytes(uint32_t operands) {
    return 4 + (size_t)TORCH_MOST_DIMS * (TORCH_DIVIDER_BYTES + 4 * MAX(operands, 1));
}

struct calculator calculator_at(const void *parameter, size_t offset, uint32_t operands);
/* Its strides count `unit` bytes. */
void calculator_add_axes(const struct calculator *calculator, uint32_t operand, uint32_t unit,
                         struct axes *axes);
/* An operand whose strides are in bytes, and that has no other axes. */
bool touch_calculated(struct kernel_footprint *found, uint32_t touch, const void *field,
                      uint32_t element, const struct calculator *calculator, uint32_t operand);

/* A TensorInfo: an address, sizes, strides in elements, and the count of dims. The slots past that
 * count hold whatever was on the stack. */
struct tensor_info {
    const void *start;
    uint32_t number_bytes;
    uint32_t dims; /* zero if the kernel's name says otherwise */
};

static inline size_t tensor_info_bytes(uint32_t number_bytes) {
    return 8 + 2 * (size_t)TORCH_MOST_DIMS * number_bytes + 8;
}

/* In a name, -1 is any count of dims, and -2 is one. */
struct tensor_info tensor_info_at(const void *parameter, uint32_t number_bytes, int32_t named_dims);

static inline uint64_t tensor_size(const struct tensor_info *info, size_t dim) {
    return number_at(info->start, 8 + dim * info->number_bytes, info->number_bytes);
}

static inline uint64_t tensor_stride(const struct tensor_info *info, size_t dim) {
    return tensor_size(info, TORCH_MOST_DIMS + dim);
}

/* What an elementwise kernel applies to each item. */
struct functor {
    uint8_t element[TORCH_MOST_OPERANDS]; /* the results first; zero if it is not known */
    uint8_t state_bytes;                  /* zero if it is not known */
    uint8_t first_scalar; /* before it the state is padding, or an operator's number */
    bool is_lambda;
};

/* False if it is not PyTorch's, and so might reach memory through a variable of its module. */
bool torch_functor(const struct term *type, uint32_t results, uint32_t inputs,
                   struct functor *functor);
