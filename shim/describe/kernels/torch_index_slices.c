/* index_select, index_add_ and index_reduce_, a slice at a time. Each kernel takes a TensorInfo for
 * the result, the source and the index, then the dim in the first two, and then sizes. */
#include "shim/describe/kernels/torch.h"

enum {
    RESULT,
    SOURCE,
    INDEX,
    FIRST_DIM,
    FIRST_SIZE = 5,
};

struct slicing {
    uint32_t element, index_element, number_bytes;
    int32_t dims[3];
    bool adds;      /* the result is indexed, and else the source is */
    bool has_total; /* before the size of a slice */
    bool has_divider;
};

static struct tensor_info info_of(const struct slicing *kernel, const struct kernel_launch *launch,
                                  uint32_t which) {
    return tensor_info_at(launch->parameters[which], kernel->number_bytes, kernel->dims[which]);
}

/* The dim itself has been given the size 1. */
static bool touch_slices(const struct slicing *kernel, const struct kernel_launch *launch,
                         uint32_t which, uint32_t touch, uint64_t slices, uint64_t slice,
                         struct kernel_footprint *found) {
    struct tensor_info info = info_of(kernel, launch, which);
    uint32_t dim = u32_at(launch->parameters[FIRST_DIM + which], 0);
    uint64_t items = 1;
    struct axes axes;
    axes_clear(&axes);
    for (uint32_t i = 0; i < info.dims; i++) {
        items = times(items, tensor_size(&info, i));
        axes_add(&axes, i == dim ? slices : tensor_size(&info, i), tensor_stride(&info, i),
                 kernel->element);
    }
    return dim < info.dims && tensor_size(&info, dim) == 1 && items == slice &&
           touch_axes(found, touch, info.start, kernel->element, &axes);
}

static bool decode(const struct kernel_form *form, const struct kernel_launch *launch,
                   struct kernel_footprint *found) {
    struct slicing kernel;
    FORM_READ(form, kernel);
    struct tensor_info index = info_of(&kernel, launch, INDEX);
    if (index.dims != 1) {
        return false;
    }
    void *const *numbers = &launch->parameters[FIRST_SIZE];
    uint64_t count = tensor_size(&index, 0);
    uint64_t inner = number_at(numbers[kernel.has_total], 0, kernel.number_bytes);
    uint64_t reach = u64_at(numbers[kernel.has_total + 1], 0);
    uint64_t total =
        kernel.has_total ? number_at(numbers[0], 0, kernel.number_bytes) : times(count, inner);
    /* With a total, `inner` is whichever of the two varies faster. */
    uint64_t slice = count != 0 ? total / count : 0;
    found->items = total;
    found->result_bytes = times(total, kernel.element);
    struct axes axes;
    axes_clear(&axes);
    axes_add(&axes, count, tensor_stride(&index, 0), kernel.index_element);
    bool divider_fits =
        !kernel.has_divider ||
        inner == (kernel.number_bytes == 4 ? torch_divisor(numbers[6], 0) : u64_at(numbers[6], 0));
    return total == times(count, slice) && (inner == slice || inner == count) && divider_fits &&
           launch->grid[1] == 1 && launch->grid[2] == 1 &&
           touch_slices(&kernel, launch, RESULT, kernel.adds ? WRITES | SOME | WORDS : WRITES,
                        kernel.adds ? reach : count, slice, found) &&
           touch_slices(&kernel, launch, SOURCE, kernel.adds ? READS : READS | SOME,
                        kernel.adds ? count : reach, slice, found) &&
           touch_axes(found, READS, index.start, kernel.index_element, &axes);
}

static bool has_parameters(const struct slicing *kernel, struct parameter_sizes sizes) {
    size_t info = tensor_info_bytes(kernel->number_bytes);
    size_t number = kernel->number_bytes;
    size_t alpha = kernel->element;
    return !kernel->adds        ? SIZES_ARE(sizes, info, info, info, 4, 4, number, 8)
           : !kernel->has_total ? SIZES_ARE(sizes, info, info, info, 4, 4, number, 8, 8, 8, alpha)
           : !kernel->has_divider
               ? SIZES_ARE(sizes, info, info, info, 4, 4, number, number, 8, 8, 8, alpha)
               : SIZES_ARE(sizes, info, info, info, 4, 4, number, number, 8, 8, 8, alpha,
                           number == 4 ? TORCH_DIVIDER_BYTES : 8);
}

bool torch_index_slices(const struct term *name, struct parameter_sizes sizes,
                        struct kernel_form *form) {
    struct slicing kernel = {
        .element = torch_type_bytes(term_argument(name, 0)),
        .index_element = torch_type_bytes(term_argument(name, 1)),
        .number_bytes = torch_type_bytes(term_argument(name, 2)),
        .has_total = torch_name_is(name, "indexFuncLargeIndex"),
    };
    kernel.adds = kernel.has_total || torch_name_is(name, "indexFuncSmallIndex");
    kernel.has_divider = kernel.has_total && name->argument_count == 9;
    for (uint32_t i = 0; i < LENGTH(kernel.dims); i++) {
        kernel.dims[i] = (int32_t)term_number(name, 3 + i, 0);
    }
    return (kernel.adds || torch_name_is(name, "indexSelectSmallIndex")) &&
           name->argument_count == 6U + kernel.adds + kernel.has_total + kernel.has_divider &&
           kernel.element != 0 && (kernel.number_bytes == 4 || kernel.number_bytes == 8) &&
           has_parameters(&kernel, sizes) && FORM_KEEP(form, decode, kernel);
}
