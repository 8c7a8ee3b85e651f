/* topk with one block for a slice, and the sorts in place that follow it, or that sort short
 * slices. Each operand has a TensorInfo for where its slices start, and a stride within them. */
#include "shim/describe/kernels/torch.h"

enum {
    INDEX_BYTES = 8
};

struct sorting {
    uint32_t element, number_bytes;
    int32_t dims[2]; /* of the keys, and of their indices */
};

/* The numbers of its parameters. */
struct sliced {
    uint8_t info, slices, length, stride;
    bool is_index;
};

static uint64_t number_in(const struct sorting *kernel, const struct kernel_launch *launch,
                          uint32_t parameter) {
    return number_at(launch->parameters[parameter], 0, kernel->number_bytes);
}

static bool touch_sliced(const struct sorting *kernel, const struct kernel_launch *launch,
                         uint32_t touch, struct sliced operand, struct kernel_footprint *found) {
    struct tensor_info info = tensor_info_at(launch->parameters[operand.info], kernel->number_bytes,
                                             kernel->dims[operand.is_index]);
    uint32_t element = operand.is_index ? INDEX_BYTES : kernel->element;
    uint64_t slices = info.dims != 0;
    struct axes axes;
    axes_clear(&axes);
    for (uint32_t i = 0; i < info.dims; i++) {
        slices = times(slices, tensor_size(&info, i));
        axes_add(&axes, tensor_size(&info, i), tensor_stride(&info, i), element);
    }
    uint64_t length = number_in(kernel, launch, operand.length);
    axes_add(&axes, length, number_in(kernel, launch, operand.stride), element);
    found->items = times(slices, length);
    found->result_bytes = found->result_bytes != 0 ? found->result_bytes : found->items * element;
    return found->items != 0 && slices == number_in(kernel, launch, operand.slices) &&
           touch_axes(found, touch, info.start, element, &axes);
}

static uint64_t blocks_of(const struct kernel_launch *launch) {
    return times(times(launch->grid[0], launch->grid[1]), launch->grid[2]);
}

static bool decode_top(const struct kernel_form *form, const struct kernel_launch *launch,
                       struct kernel_footprint *found) {
    enum {
        INPUT,
        WIDTH,
        K,
        SLICES = 4,
        STRIDE,
        TOP,
        TOP_STRIDE,
        INDEX,
        INDEX_STRIDE,
        KTH_VALUES
    };
    struct sorting kernel;
    FORM_READ(form, kernel);
    return blocks_of(launch) >= number_in(&kernel, launch, SLICES) &&
           number_in(&kernel, launch, K) <= number_in(&kernel, launch, WIDTH) &&
           u64_at(launch->parameters[KTH_VALUES], 0) == 0 &&
           touch_sliced(&kernel, launch, WRITES, (struct sliced){TOP, SLICES, K, TOP_STRIDE, false},
                        found) &&
           touch_sliced(&kernel, launch, WRITES,
                        (struct sliced){INDEX, SLICES, K, INDEX_STRIDE, true}, found) &&
           touch_sliced(&kernel, launch, READS,
                        (struct sliced){INPUT, SLICES, WIDTH, STRIDE, false}, found);
}

static bool decode_sort(const struct kernel_form *form, const struct kernel_launch *launch,
                        struct kernel_footprint *found) {
    enum {
        KEYS,
        SLICES,
        WIDTH,
        STRIDE,
        INDEX,
        INDEX_STRIDE
    };
    const struct sliced keys = {KEYS, SLICES, WIDTH, STRIDE, false};
    const struct sliced indices = {INDEX, SLICES, WIDTH, INDEX_STRIDE, true};
    struct sorting kernel;
    FORM_READ(form, kernel);
    return times(blocks_of(launch), launch->block[1]) >= number_in(&kernel, launch, SLICES) &&
           touch_sliced(&kernel, launch, WRITES, keys, found) &&
           touch_sliced(&kernel, launch, WRITES, indices, found) &&
           touch_sliced(&kernel, launch, READS, keys, found) &&
           touch_sliced(&kernel, launch, READS, indices, found);
}

static bool has_widths(const struct sorting *kernel) {
    return kernel->element != 0 && (kernel->number_bytes == 4 || kernel->number_bytes == 8);
}

static bool recognize_top(const struct term *name, struct parameter_sizes sizes,
                          struct kernel_form *form) {
    int32_t dims = (int32_t)term_number(name, 2, 0);
    struct sorting kernel = {torch_type_bytes(term_argument(name, 0)),
                             torch_type_bytes(term_argument(name, 1)),
                             {dims, dims}};
    size_t number = kernel.number_bytes;
    size_t info = tensor_info_bytes(kernel.number_bytes);
    return term_is(name->scope, "sbtopk") && name->argument_count == 4 &&
           term_number(name, 3, 1) == 0 && has_widths(&kernel) &&
           SIZES_ARE(sizes, info, number, number, 1, number, number, info, number, info, number,
                     8) &&
           FORM_KEEP(form, decode_top, kernel);
}

bool torch_sort(const struct term *name, struct parameter_sizes sizes, struct kernel_form *form) {
    if (torch_name_is(name, "gatherTopK")) {
        return recognize_top(name, sizes, form);
    }
    bool is_radix = torch_name_is(name, "radixSortKVInPlace");
    bool is_merge = torch_name_is(name, "warpMergeSortKVInPlace");
    const struct term *comparison = term_argument(name, 6);
    bool compares = torch_name_is(comparison, "GTOp") || torch_name_is(comparison, "LTOp");
    struct sorting kernel = {
        torch_type_bytes(term_argument(name, 4)),
        torch_type_bytes(term_argument(name, is_radix ? 6 : 7)),
        {(int32_t)term_number(name, 0, 0), (int32_t)term_number(name, 1, 0)},
    };
    size_t number = kernel.number_bytes;
    size_t info = tensor_info_bytes(kernel.number_bytes);
    bool is_listed = is_radix ? name->argument_count == 7
                              : compares && name->argument_count == 8U + is_merge &&
                                    (is_merge || torch_name_is(name, "bitonicSortKVInPlace"));
    return is_listed && has_widths(&kernel) &&
           torch_type_bytes(term_argument(name, 5)) == INDEX_BYTES &&
           (is_merge
                ? SIZES_ARE(sizes, info, number, number, number, info, number, 1, kernel.element)
                : SIZES_ARE(sizes, info, number, number, number, info, number, 1)) &&
           FORM_KEEP(form, decode_sort, kernel);
}
