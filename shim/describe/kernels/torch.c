#include "shim/describe/kernels/torch.h"

bool torch_name_is(const struct term *term, const char *name) {
    return term_is(term, name) && term_is_within(term, "at");
}

uint32_t torch_type_bytes(const struct term *type) {
    if (type->kind == TERM_BUILTIN) {
        char letter = *type->text;
        return strchr("bcah", letter) != NULL    ? 1
               : strchr("st", letter) != NULL    ? 2
               : strchr("ijf", letter) != NULL   ? 4
               : strchr("lmxyd", letter) != NULL ? 8
                                                 : 0;
    }
    if (torch_name_is(type, "OpaqueType")) {
        int64_t bytes = term_number(type, 0, 0);
        return bytes > 0 && bytes <= TORCH_WIDEST_ELEMENT ? (uint32_t)bytes : 0;
    }
    if (type->kind != TERM_NAME || !term_is_within(type, "c10")) {
        return 0;
    }
    return term_is(type, "Half") || term_is(type, "BFloat16") ? 2
           : term_is(type, "complex") ? 2 * torch_type_bytes(term_argument(type, 0)) % 32
           : strncmp(type->text, "Float8_", 7) == 0 ? 1
                                                    : 0;
}

uint32_t torch_dtype_bytes(uint8_t dtype) {
    /* By c10::ScalarType, whose numbers are stored in files and so never change. */
    static const uint8_t bytes[] = {1, 1, 2, 4, 8, 2, 4, 8, 4, 8, 16, 1, 1, 1, 4,
                                    2, 0, 0, 0, 0, 0, 1, 2, 1, 1, 1,  1, 2, 4, 8};
    return dtype < LENGTH(bytes) ? bytes[dtype] : 0;
}

uint32_t torch_divisor(const void *parameter, size_t offset) {
    uint64_t divisor = u32_at(parameter, offset);
    uint64_t magic = u32_at(parameter, offset + 4);
    if (divisor == 0 || divisor > INT32_MAX) {
        return 0;
    }
    uint32_t shift = divisor == 1 ? 0 : 64 - (uint32_t)__builtin_clzl(divisor - 1);
    /* The magic number is one more than this over the divisor, rounded down. */
    uint64_t dividend = ((UINT64_C(1) << shift) - divisor) << 32;
    bool fits = u32_at(parameter, offset + 8) == shift && magic * divisor > dividend &&
                magic * divisor - divisor <= dividend;
    return fits ? (uint32_t)divisor : 0;
}

struct calculator calculator_at(const void *parameter, size_t offset, uint32_t operands) {
    struct calculator calculator = {(const char *)parameter + offset, operands,
                                    .dims = u32_at(parameter, offset)};
    calculator.items = calculator.dims <= TORCH_MOST_DIMS;
    for (size_t dim = 0; calculator.items != 0 && dim < calculator.dims; dim++) {
        calculator.items =
            times(calculator.items, torch_divisor(calculator.start, 4 + TORCH_DIVIDER_BYTES * dim));
    }
    return calculator;
}

void calculator_add_axes(const struct calculator *calculator, uint32_t operand, uint32_t unit,
                         struct axes *axes) {
    size_t strides = 4 + TORCH_MOST_DIMS * TORCH_DIVIDER_BYTES + 4 * (size_t)operand;
    uint64_t reach = 0;
    for (size_t dim = 0; calculator->items != 0 && dim < calculator->dims; dim++) {
        uint64_t size = u32_at(calculator->start, 4 + TORCH_DIVIDER_BYTES * dim);
        uint64_t stride = u32_at(calculator->start, strides + 4 * dim * calculator->operands);
        axes_add(axes, size, stride, unit);
        reach += MIN((size - 1) * stride, UINT64_C(1) << 32);
    }
    /* The kernel's own sum would wrap around. */
    axes->is_invalid |= calculator->items == 0 || reach > UINT32_MAX;
}

bool touch_calculated(struct kernel_footprint *found, uint32_t touch, const void *field,
                      uint32_t element, const struct calculator *calculator, uint32_t operand) {
    struct axes axes;
    axes_clear(&axes);
    calculator_add_axes(calculator, operand, 1, &axes);
    return touch_axes(found, touch, field, element, &axes);
}

struct tensor_info tensor_info_at(const void *parameter, uint32_t number_bytes,
                                  int32_t named_dims) {
    uint32_t dims = u32_at(parameter, tensor_info_bytes(number_bytes) - 8);
    bool is_as_named = named_dims == -1 || dims == (named_dims < 0 ? 1 : (uint32_t)named_dims);
    return (struct tensor_info){parameter, number_bytes,
                                dims <= TORCH_MOST_DIMS && is_as_named ? dims : 0};
}
