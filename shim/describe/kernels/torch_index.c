/* Indexing, index_put_, index_copy_, index_fill_, gather and scatter, an element at a time. Each
 * kernel takes a count, and a lambda that captures a calculator and then 8-byte fields. An index is
 * on the device, so the operand that it points into is taken whole. */
#include "shim/describe/kernels/torch.h"

enum {
    THREADS = 128,
    NONE = UINT8_MAX,
};

/* Where an operand is: its number in the calculator, and its address's among the fields. */
struct place {
    uint8_t operand, field;
};

struct layout {
    uint8_t operands, fields;
    struct place indexed, other, index; /* `other` is NONE if a scalar stands for it */
    uint8_t size, stride;               /* of the dim that is indexed */
    uint8_t index_count; /* NONE if there is one, and its stride counts elements and not bytes */
};

/* With several indices, the address, the size and the stride are arrays. */
static const struct layout taking = {3, 79, {1, 1}, {0, 0}, {2, 3}, 28, 53, 2};
static const struct layout putting = {3, 79, {0, 0}, {1, 1}, {2, 3}, 28, 53, 2};
static const struct layout copying = {3, 5, {0, 0}, {2, 2}, {1, 1}, 3, 4, NONE};
static const struct layout filling = {2, 5, {0, 0}, {NONE, NONE}, {1, 1}, 2, 3, NONE};
static const struct layout gathering = {3, 7, {1, 6}, {0, 3}, {2, 0}, 1, 4, NONE};
static const struct layout scattering = {3, 7, {0, 3}, {1, 6}, {2, 0}, 1, 4, NONE};
static const struct layout scatter_filling = {2, 7, {0, 3}, {NONE, NONE}, {1, 0}, 1, 4, NONE};

struct indexing {
    struct layout layout;
    uint32_t element, index_element, count_bytes, per_thread;
    bool is_atomic;
};

static const void *field(const struct layout *layout, const void *closure, uint64_t number) {
    return field_at(closure, roundup(calculator_bytes(layout->operands), 8) + 8 * number);
}

static bool decode(const struct kernel_form *form, const struct kernel_launch *launch,
                   struct kernel_footprint *found) {
    struct indexing kernel;
    FORM_READ(form, kernel);
    const struct layout *layout = &kernel.layout;
    const void *closure = launch->parameters[1];
    struct calculator calculator = calculator_at(closure, 0, layout->operands);
    uint64_t indices =
        layout->index_count != NONE ? u64_at(field(layout, closure, layout->index_count), 0) : 1;
    found->items = number_at(launch->parameters[0], 0, kernel.count_bytes);
    found->result_bytes = times(found->items, kernel.element);
    if (calculator.items != found->items || indices > TORCH_MOST_DIMS ||
        !grid_fits(launch, found->items, THREADS, kernel.per_thread)) {
        return false;
    }
    struct axes axes;
    axes_clear(&axes);
    calculator_add_axes(&calculator, layout->indexed.operand, 1, &axes);
    for (uint32_t i = 0; i < indices; i++) {
        axes_add(&axes, u64_at(field(layout, closure, layout->size + i), 0),
                 u64_at(field(layout, closure, layout->stride + i), 0),
                 layout->index_count != NONE ? 1 : kernel.element);
    }
    /* The first operand is the result. */
    bool scatters = layout->indexed.operand == 0;
    bool holds =
        touch_axes(found, SOME | (scatters ? WRITES : READS) | (kernel.is_atomic ? WORDS : 0),
                   field(layout, closure, layout->indexed.field), kernel.element, &axes) &&
        (layout->other.field == NONE ||
         touch_calculated(found, scatters ? READS : WRITES,
                          field(layout, closure, layout->other.field), kernel.element, &calculator,
                          layout->other.operand));
    for (uint32_t i = 0; holds && i < indices; i++) {
        holds = touch_calculated(found, READS, field(layout, closure, layout->index.field + i),
                                 kernel.index_element, &calculator, layout->index.operand);
    }
    return holds;
}

static bool read_index_kernel(const struct term *function, struct indexing *kernel) {
    bool has_several = torch_name_is(function, "gpu_index_kernel");
    function = has_several ? term_enclosing(term_argument(function, 0)) : function;
    const struct layout *layout = torch_name_is(function, "index_kernel_impl")        ? &taking
                                  : torch_name_is(function, "index_put_kernel_impl")  ? &putting
                                  : torch_name_is(function, "index_copy_kernel_impl") ? &copying
                                  : torch_name_is(function, "index_fill_kernel_impl") ? &filling
                                                                                      : NULL;
    if (layout == NULL || has_several != (layout->index_count != NONE)) {
        return false;
    }
    *kernel = (struct indexing){*layout, torch_type_bytes(term_argument(function, 0)),
                                .index_element = 8, .count_bytes = 8};
    return function->argument_count == 1;
}

static bool read_scatter_kernel(const struct term *lambda, struct indexing *kernel) {
    const struct term *launcher = term_enclosing(lambda);
    bool has_source = torch_name_is(launcher, "_cuda_scatter_gather_internal_kernel");
    if (!has_source && !torch_name_is(launcher, "_cuda_scatter_fill_internal_kernel")) {
        return false;
    }
    bool scatters = !has_source || term_number(launcher, 0, 1) != 0;
    const struct term *operation = term_argument(lambda->scope, 0);
    *kernel = (struct indexing){
        .layout = !has_source ? scatter_filling
                  : scatters  ? scattering
                              : gathering,
        .element = torch_type_bytes(term_argument(launcher, has_source)),
        .index_element = torch_type_bytes(term_argument(launcher, 1U + has_source)),
        .count_bytes = 4,
        .is_atomic = !torch_name_is(operation, "TensorAssign"),
    };
    return launcher->argument_count == 2U + has_source && term_is_within(operation, "at") &&
           (scatters || !kernel->is_atomic);
}

bool torch_index(const struct term *name, struct parameter_sizes sizes, struct kernel_form *form) {
    struct indexing kernel;
    const struct term *lambda = term_argument(name, 2);
    bool is_known = torch_name_is(name, "index_elementwise_kernel")
                        ? read_index_kernel(term_enclosing(lambda), &kernel)
                        : torch_name_is(name, "_scatter_gather_elementwise_kernel") &&
                              read_scatter_kernel(lambda, &kernel);
    if (!is_known || name->argument_count != 3 || term_number(name, 0, 0) != THREADS) {
        return false;
    }
    kernel.per_thread = (uint32_t)term_number(name, 1, 0);
    size_t bytes =
        roundup(calculator_bytes(kernel.layout.operands), 8) + 8 * (size_t)kernel.layout.fields;
    return kernel.element != 0 && SIZES_ARE(sizes, kernel.count_bytes, bytes) &&
           FORM_KEEP(form, decode, kernel);
}
