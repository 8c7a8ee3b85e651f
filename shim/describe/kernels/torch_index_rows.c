/* The fast paths of gather, scatter and all that use them, which move whole contiguous rows. Each
 * kernel takes the result, the source, the index, its length, a row's width, the rows that an
 * index can reach, and the strides of the indexed operand and of the other. */
#include "shim/describe/kernels/torch.h"

enum {
    ALIGNMENT = 16
};

struct rows {
    uint32_t index_element;
    uint32_t unit; /* of the width and the strides */
    uint32_t width_bytes;
    bool scatters;
};

static bool touch_rows(uint32_t touch, const void *field, uint64_t rows, uint64_t stride,
                       uint64_t width, struct kernel_footprint *found) {
    struct axes axes;
    axes_clear(&axes);
    axes_add(&axes, width / ALIGNMENT, 1, ALIGNMENT);
    axes_add(&axes, rows, stride, 1);
    return width % ALIGNMENT == 0 && touch_axes(found, touch, field, ALIGNMENT, &axes);
}

static bool decode(const struct kernel_form *form, const struct kernel_launch *launch,
                   struct kernel_footprint *found) {
    struct rows kernel;
    FORM_READ(form, kernel);
    void *const *parameters = launch->parameters;
    uint64_t count = u32_at(parameters[3], 0);
    uint64_t width = times(number_at(parameters[4], 0, kernel.width_bytes), kernel.unit);
    uint64_t strides[] = {u64_at(parameters[6], 0), u64_at(parameters[7], 0)};
    found->result_bytes = times(count, width);
    found->items = found->result_bytes / ALIGNMENT;
    /* In older releases a gather takes a row for each block, whatever its count says. */
    return (kernel.scatters || launch->grid[0] <= count) && launch->grid[2] == 1 &&
           (strides[0] | strides[1]) <= UINT64_MAX / kernel.unit &&
           touch_rows(SOME | (kernel.scatters ? WRITES : READS), parameters[!kernel.scatters],
                      u64_at(parameters[5], 0), strides[0] * kernel.unit, width, found) &&
           touch_rows(kernel.scatters ? READS : WRITES, parameters[kernel.scatters], count,
                      strides[1] * kernel.unit, width, found) &&
           touch_run(found, READS, parameters[2], kernel.index_element, count);
}

bool torch_index_rows(const struct term *name, struct parameter_sizes sizes,
                      struct kernel_form *form) {
    uint32_t last = name->argument_count - 1;
    struct rows kernel = {torch_type_bytes(term_argument(name, last)), .unit = 1, .width_bytes = 8,
                          .scatters = true};
    bool is_known = false;
    if (torch_name_is(name, "vectorized_gather_kernel")) {
        kernel.scatters = false;
        is_known = last == 1 && term_number(name, 0, 0) == ALIGNMENT &&
                   SIZES_ARE(sizes, 8, 8, 8, 4, 8, 8, 8, 8, 1);
    } else if (torch_name_is(name, "vectorized_scatter_add_kernel") ||
               torch_name_is(name, "vectorized_scatter_kernel")) {
        is_known = term_number(name, last - 2, 0) == ALIGNMENT &&
                   SIZES_ARE(sizes, 8, 8, 8, 4, 8, 8, 8, 8, 4, 4);
    } else if (torch_name_is(name, "tma_scatter_add_kernel") ||
               torch_name_is(name, "tma_scatter_kernel")) {
        kernel.unit = torch_type_bytes(term_argument(name, last - 1));
        kernel.width_bytes = 4;
        is_known = kernel.unit != 0 && SIZES_ARE(sizes, 8, 8, 8, 4, 4, 8, 8, 8, 4, 4);
    }
    return is_known && FORM_KEEP(form, decode, kernel);
}
