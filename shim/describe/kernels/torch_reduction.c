/* reduce_kernel of Reduce.cuh takes one struct: the operator and its identity, a configuration, a
 * calculator for the reduced dims and one for the kept dims, and the addresses. */
#include "shim/describe/kernels/torch.h"

struct configuration {
    uint32_t partial_bytes, inputs_per_result, results, input_step, result_step, blocks_per_result;
    uint32_t input_factor[3], result_factor[2]; /* of the thread's x and y, and the block's y */
    uint32_t block_width, block_height, threads;
    uint8_t vectorizes_input, padding[3];
    uint32_t results_per_vector;
};

struct addresses {
    uint64_t input, result[2], accumulator, partials, semaphores;
    int64_t first_index;
    uint8_t accumulates, is_final, padding[2];
    uint32_t result_count;
};

struct reduction {
    uint32_t input, result[2]; /* the bytes of an element; no second result if it is zero */
    uint32_t results_per_vector;
    uint32_t addresses_at;
};

/* The start of the struct, as far as it is read. */
struct shape {
    size_t at;
    struct configuration configuration;
    struct calculator reduced, kept;
};

static size_t shape_bytes(void) {
    return sizeof(struct configuration) + calculator_bytes(1) + calculator_bytes(2);
}

static bool read_shape(const struct reduction *kernel, const struct kernel_launch *launch,
                       size_t at, struct shape *shape) {
    const uint8_t *parameter = launch->parameters[0];
    const struct configuration *own = memcpy(&shape->configuration, parameter + at, sizeof *own);
    if (own->block_width != launch->block[0] || own->block_height != launch->block[1] ||
        own->threads != own->block_width * own->block_height ||
        own->results_per_vector != kernel->results_per_vector || own->result_step == 0) {
        return false;
    }
    shape->at = at;
    shape->reduced = calculator_at(parameter, at + sizeof *own, 1);
    shape->kept = calculator_at(parameter, at + sizeof *own + calculator_bytes(1), 2);
    return shape->reduced.items == own->inputs_per_result && shape->kept.items == own->results &&
           launch->grid[0] == howmany(own->results / own->results_per_vector, own->result_step) &&
           launch->grid[1] == own->blocks_per_result && launch->grid[2] == 1 &&
           (own->input_factor[2] != 0) == (own->blocks_per_result > 1);
}

/* Of the struct as it lies in the parameter. */
#define ADDRESS(fields, name) field_at(fields, offsetof(struct addresses, name))

/* The second result has the first one's strides, counted in elements. */
static bool touch_second_result(const struct reduction *kernel, const struct calculator *kept,
                                const void *field, struct kernel_footprint *found) {
    struct axes axes;
    axes_clear(&axes);
    calculator_add_axes(kept, 0, 1, &axes);
    for (uint32_t i = 0; i < axes.count; i++) {
        axes.axis[i].stride = axes.axis[i].stride / kernel->result[0] * kernel->result[1];
    }
    return touch_axes(found, WRITES, field, kernel->result[1], &axes);
}

static bool touch_results(const struct reduction *kernel, const struct calculator *kept,
                          const struct addresses *addresses, const void *fields,
                          struct kernel_footprint *found) {
    const void *first = ADDRESS(fields, result[0]);
    return touch_calculated(found, WRITES, first, kernel->result[0], kept, 0) &&
           (!addresses->accumulates ||
            touch_calculated(found, READS, first, kernel->result[0], kept, 0)) &&
           (addresses->result_count == 1 ||
            (addresses->result_count == 2 && addresses->is_final &&
             touch_second_result(kernel, kept, ADDRESS(fields, result[1]), found)));
}

/* Blocks that share a result leave partial ones, and count how many of them have. The room for
 * those is taken as PyTorch allocates it, which is more than they use. */
static bool touch_scratch(const struct configuration *own, const void *fields, uint32_t blocks,
                          struct kernel_footprint *found) {
    if (own->blocks_per_result == 1) {
        return true;
    }
    uint64_t lanes = own->input_factor[0] != 0 ? 1 : own->block_width;
    uint64_t partials =
        times(times(own->results, own->blocks_per_result), lanes * own->results_per_vector);
    return touch_run(found, WRITES | SOME, ADDRESS(fields, partials), 1,
                     times(partials, own->partial_bytes)) &&
           touch_run(found, WRITES, ADDRESS(fields, semaphores), 4, blocks) &&
           touch_run(found, READS, ADDRESS(fields, semaphores), 4, blocks);
}

static bool decode(const struct kernel_form *form, const struct kernel_launch *launch,
                   struct kernel_footprint *found) {
    struct reduction kernel;
    FORM_READ(form, kernel);
    const void *fields = field_at(launch->parameters[0], kernel.addresses_at);
    struct addresses addresses;
    memcpy(&addresses, fields, sizeof addresses);
    /* The operator's size is not in the name, so there may be padding before the addresses. */
    struct shape shape;
    size_t at = kernel.addresses_at - shape_bytes();
    if (!read_shape(&kernel, launch, at, &shape) && !read_shape(&kernel, launch, at - 4, &shape)) {
        return false;
    }
    struct axes axes;
    axes_clear(&axes);
    calculator_add_axes(&shape.reduced, 0, 1, &axes);
    calculator_add_axes(&shape.kept, 1, 1, &axes);
    found->items = times(shape.reduced.items, shape.kept.items);
    found->result_bytes = shape.kept.items * kernel.result[0];
    size_t identity = shape.configuration.partial_bytes;
    /* An operator with no state is a word of padding, if the identity is aligned so. */
    size_t operator_end =
        identity % 8 == 0 && shape.at == 8 + identity ? 0 : shape.at - MIN(shape.at, identity);
    return addresses.accumulator == 0 &&
           touch_results(&kernel, &shape.kept, &addresses, fields, found) &&
           touch_axes(found, READS, ADDRESS(fields, input), kernel.input, &axes) &&
           touch_scratch(&shape.configuration, fields, launch->grid[0], found) &&
           !holds_address(launch, launch->parameters[0], 0, operator_end);
}

/* False if the operator is not known: one that gives a pair chooses both types. */
static bool read_second_result(const struct term *type, struct reduction *kernel) {
    static const char *const single[] = {"func_wrapper_t", "MeanOps",    "NanSumOps",  "NormOps",
                                         "NormZeroOps",    "NormOneOps", "NormTwoOps", "AbsMinOps",
                                         "AbsMaxOps",      "ArgMinOps",  "ArgMaxOps"};
    bool is_known = false;
    for (size_t i = 0; i < LENGTH(single); i++) {
        is_known |= torch_name_is(type, single[i]);
    }
    kernel->result[1] = torch_name_is(type, "MinOps") || torch_name_is(type, "MaxOps") ? 8
                        : torch_name_is(type, "MinMaxOps") || torch_name_is(type, "WelfordOps")
                            ? kernel->result[0]
                            : 0;
    return is_known
               ? !term_is(type, "func_wrapper_t") || term_is_within(term_argument(type, 1), "at")
               : kernel->result[1] != 0;
}

bool torch_reduction(const struct term *name, struct parameter_sizes sizes,
                     struct kernel_form *form) {
    const struct term *type = term_argument(name, 2);
    if (!torch_name_is(name, "reduce_kernel") || name->argument_count != 3 ||
        !torch_name_is(type, "ReduceOp") || type->argument_count != 6 || sizes.count != 1 ||
        sizes.bytes[0] < 4 + shape_bytes() + sizeof(struct addresses)) {
        return false;
    }
    struct reduction kernel = {
        .input = torch_type_bytes(term_argument(type, 0)),
        .result = {torch_type_bytes(term_argument(type, 3))},
        .results_per_vector = (uint32_t)term_number(name, 1, 0),
        .addresses_at = (uint32_t)(sizes.bytes[0] - sizeof(struct addresses)),
    };
    return kernel.input != 0 && kernel.result[0] != 0 && kernel.results_per_vector != 0 &&
           torch_type_bytes(term_argument(type, 2)) == 4 &&
           read_second_result(term_argument(type, 1), &kernel) && FORM_KEEP(form, decode, kernel);
}
