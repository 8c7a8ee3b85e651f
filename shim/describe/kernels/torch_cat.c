/* The CatArrayBatchedCopy kernels take the result, a table of inputs, the result's sizes and
 * strides, the dim and its stride. Each row of the grid copies one input, and the table's other
 * slots hold whatever was on the stack. */
#include "shim/describe/kernels/torch.h"

enum {
    MOST_DIMS = 4,
    MOST_INPUTS = 128,
};

struct sizes_and_strides {
    uint32_t size[MOST_DIMS], stride[MOST_DIMS];
};

/* The table has a column of each, and then sizes and strides. These are their offsets for one slot.
 */
enum column {
    ADDRESSES = 0,
    OFFSETS = 8,
    LENGTHS = 12,
    COUNTS = 16,
    IS_CONTIGUOUS = 20,
    LAYOUTS = 21,
};

struct cat {
    uint32_t element, dims, slots, layouts;
    uint32_t per_vector; /* zero unless its sizes and strides count vectors */
    bool reads_layouts;
};

/* The items that the axes hold, with `length` along `dim`. */
static uint64_t add_axes(const struct cat *kernel, const void *layout, uint32_t dim,
                         uint64_t length, uint32_t unit, struct axes *axes) {
    struct sizes_and_strides own;
    memcpy(&own, layout, sizeof own);
    uint64_t items = 1;
    axes_clear(axes);
    for (uint32_t i = 0; i < kernel->dims; i++) {
        uint64_t size = i == dim ? length : own.size[i];
        axes_add(axes, size, own.stride[i], unit);
        items = times(items, size);
    }
    return items;
}

static uint32_t cell(const struct cat *kernel, const uint8_t *table, enum column column,
                     size_t slot) {
    return u32_at(table, (size_t)column * kernel->slots + 4 * slot);
}

static bool touch_input(const struct cat *kernel, const uint8_t *table, uint32_t dim, size_t slot,
                        struct kernel_footprint *found) {
    const void *field = field_at(table, ADDRESSES + 8 * slot);
    uint32_t count = cell(kernel, table, COUNTS, slot);
    if (!kernel->reads_layouts || table[(size_t)IS_CONTIGUOUS * kernel->slots + slot]) {
        return touch_run(found, READS, field, kernel->element, count);
    }
    const uint8_t *layout = table + (size_t)LAYOUTS * kernel->slots +
                            (kernel->layouts > 1 ? slot : 0) * sizeof(struct sizes_and_strides);
    struct axes axes;
    return add_axes(kernel, layout, dim, cell(kernel, table, LENGTHS, slot), kernel->element,
                    &axes) == count &&
           touch_axes(found, READS, field, kernel->element, &axes);
}

/* The inputs lie side by side along the dim, and so make one span of the result. */
static bool touch_result(const struct cat *kernel, const struct kernel_launch *launch, uint32_t dim,
                         struct kernel_footprint *found) {
    const uint8_t *table = launch->parameters[1];
    uint64_t factor = u32_at(launch->parameters[4], 0);
    /* In vectors, the dim takes in all that follow it, and `factor` is their size. */
    uint64_t trailing = kernel->per_vector != 0 ? factor : 1;
    uint32_t per_vector = MAX(kernel->per_vector, 1);
    uint32_t unit = kernel->element * per_vector;
    uint64_t stride =
        u32_at(launch->parameters[2], offsetof(struct sizes_and_strides, stride) + 4 * (size_t)dim);
    struct axes axes;
    uint64_t slice = add_axes(kernel, launch->parameters[2], dim, 1, unit, &axes);
    uint64_t first = cell(kernel, table, OFFSETS, 0);
    uint64_t end = first;
    for (size_t slot = 0; slot < launch->grid[1]; slot++) {
        uint64_t length = cell(kernel, table, LENGTHS, slot);
        if (cell(kernel, table, OFFSETS, slot) != end || length * trailing % per_vector != 0 ||
            cell(kernel, table, COUNTS, slot) != times(slice, length * trailing)) {
            return false;
        }
        end += length;
    }
    found->items = times(slice, (end - first) * trailing);
    found->result_bytes = found->items * kernel->element;
    axes_add(&axes, (end - first) * trailing / per_vector, stride, unit);
    uint64_t offset = first * factor;
    axes.start = offset * kernel->element;
    return stride == (kernel->per_vector != 0 ? 1 : factor) && offset <= UINT32_MAX &&
           offset % per_vector == 0 &&
           touch_axes(found, WRITES, launch->parameters[0], unit, &axes);
}

static bool decode(const struct kernel_form *form, const struct kernel_launch *launch,
                   struct kernel_footprint *found) {
    struct cat kernel;
    FORM_READ(form, kernel);
    const uint8_t *table = launch->parameters[1];
    uint32_t dim = u32_at(launch->parameters[3], 0);
    bool holds = dim < kernel.dims && launch->grid[1] <= kernel.slots && launch->grid[2] == 1 &&
                 touch_result(&kernel, launch, dim, found);
    for (size_t slot = 0; holds && slot < launch->grid[1]; slot++) {
        holds = cell(&kernel, table, COUNTS, slot) == 0 ||
                touch_input(&kernel, table, dim, slot, found);
    }
    return holds;
}

bool torch_cat(const struct term *name, struct parameter_sizes sizes, struct kernel_form *form) {
    bool is_vectorized = torch_name_is(name, "CatArrayBatchedCopy_vectorized");
    struct cat kernel = {
        .element = torch_type_bytes(term_argument(name, 0)),
        .dims = (uint32_t)term_number(name, 2, 0),
        .slots = (uint32_t)term_number(name, 3, 0),
        .layouts = (uint32_t)term_number(name, 4, 0),
        .per_vector = is_vectorized ? (uint32_t)term_number(name, 6, 0) : 0,
        .reads_layouts = torch_name_is(name, "CatArrayBatchedCopy"),
    };
    uint32_t arguments = kernel.reads_layouts || torch_name_is(name, "CatArrayBatchedCopy_contig")
                             ? 5
                         : torch_name_is(name, "CatArrayBatchedCopy_alignedK_contig") ? 6
                         : is_vectorized                                              ? 7
                                                                                      : 0;
    size_t table =
        (size_t)LAYOUTS * kernel.slots + kernel.layouts * sizeof(struct sizes_and_strides);
    return arguments != 0 && name->argument_count == arguments && kernel.element != 0 &&
           kernel.dims <= MOST_DIMS && kernel.slots <= MOST_INPUTS &&
           (kernel.layouts == 1 || kernel.layouts == kernel.slots) &&
           (!is_vectorized ||
            (int64_t)kernel.per_vector * kernel.element == term_number(name, 5, -1)) &&
           SIZES_ARE(sizes, 8, table, sizeof(struct sizes_and_strides), 4, 4) &&
           FORM_KEEP(form, decode, kernel);
}
