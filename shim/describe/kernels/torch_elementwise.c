/* The kernels of CUDALoops.cuh and Loops.cuh. Each takes a count, a functor and an array of
 * addresses with the results first. */
#include "shim/describe/kernels/torch.h"

enum {
    THREADS = 128,
    WIDEST_VECTOR = 32,  /* in bytes */
    HOST_COPY_BYTES = 8, /* a lambda that captures anything ends with a host address */
    RESULTS_PER_THREAD = 8,
};

struct elementwise {
    struct functor functor;
    uint8_t results, inputs;
    uint8_t per_thread; /* or the width of a vector */
    bool casts, is_strided;
    uint32_t state_end; /* in its parameter */
};

static uint32_t operands_of(const struct elementwise *kernel) {
    return (uint32_t)kernel->results + kernel->inputs;
}

/* An element's address is a multiple of its size. */
static uint32_t widest_at(uint64_t offsets) {
    return 1U << __builtin_ctzl(offsets | TORCH_WIDEST_ELEMENT);
}

/* With no size for its elements, a result counts as one byte each. */
static uint32_t touch_of(const struct elementwise *kernel, uint32_t operand, uint32_t element,
                         struct kernel_footprint *found) {
    found->result_bytes = operand == 0 ? found->items * MAX(element, 1) : found->result_bytes;
    return (operand < kernel->results ? WRITES : READS) | (element == 0 ? SOME : 0);
}

static bool reaches_other_memory(const struct elementwise *kernel,
                                 const struct kernel_launch *launch, size_t state) {
    return holds_address(launch, launch->parameters[1], state + kernel->functor.first_scalar,
                         kernel->state_end);
}

static bool decode_vectorized(const struct kernel_form *form, const struct kernel_launch *launch,
                              struct kernel_footprint *found) {
    struct elementwise kernel;
    FORM_READ(form, kernel);
    found->items = u32_at(launch->parameters[0], 0);
    bool holds = false;
    for (uint32_t per_thread = 32; !holds && per_thread >= kernel.per_thread; per_thread /= 2) {
        holds = grid_fits(launch, found->items, THREADS, per_thread);
    }
    for (uint32_t i = 0; holds && i < operands_of(&kernel); i++) {
        const void *field = field_at(launch->parameters[2], 8 * (size_t)i);
        uint32_t known = kernel.functor.element[i];
        uint32_t widest = widest_at(u64_at(field, 0) / kernel.per_thread);
        widest = i == 0 ? MIN(widest, WIDEST_VECTOR / kernel.per_thread) : widest;
        holds = known <= widest && touch_run(found, touch_of(&kernel, i, known, found), field,
                                             known != 0 ? known : widest, found->items);
    }
    return holds && !reaches_other_memory(&kernel, launch, 0);
}

/* A LoadWithCast or StoreWithCast has each operand's dtype, and then each one's size. */
static size_t caster_bytes(uint32_t operands) {
    return roundup(MAX(operands, 1), 4) + 4 * (size_t)MAX(operands, 1);
}

static uint32_t cast_element(const uint8_t *caster, uint32_t operands, uint32_t operand) {
    uint32_t bytes = u32_at(caster, roundup(operands, 4) + 4 * (size_t)operand);
    return bytes == torch_dtype_bytes(caster[operand]) ? bytes : 0;
}

/* Inputs and results have a calculator and a caster each. Strides count elements. */
static bool touch_unrolled(const struct elementwise *kernel, const struct kernel_launch *launch,
                           uint32_t operand, struct kernel_footprint *found) {
    bool is_result = operand < kernel->results;
    uint32_t group = is_result ? kernel->results : kernel->inputs;
    uint32_t member = is_result ? operand : operand - kernel->results;
    const void *field = field_at(launch->parameters[2], 8 * (size_t)operand);
    uint32_t known = kernel->casts ? cast_element(launch->parameters[5 + is_result], group, member)
                                   : kernel->functor.element[operand];
    uint32_t element = known != 0 || kernel->casts ? known : widest_at(u64_at(field, 0));
    uint32_t touch = touch_of(kernel, operand, known, found);
    if (!kernel->is_strided) {
        return touch_run(found, touch, field, element, found->items);
    }
    struct calculator calculator = calculator_at(launch->parameters[3 + is_result], 0, group);
    struct axes axes;
    axes_clear(&axes);
    calculator_add_axes(&calculator, member, MAX(known, 1), &axes);
    /* With elements of any size, the holes could be anywhere. */
    uint64_t last = 0;
    for (uint32_t i = 0; i < axes.count; i++) {
        last += (uint64_t)(axes.axis[i].stride * (axes.axis[i].count - 1));
    }
    return calculator.items == found->items && !axes.is_invalid &&
           (known != 0 ? touch_axes(found, touch, field, element, &axes)
                       : touch_run(found, touch, field, element, last + 1));
}

static bool decode_unrolled(const struct kernel_form *form, const struct kernel_launch *launch,
                            struct kernel_footprint *found) {
    struct elementwise kernel;
    FORM_READ(form, kernel);
    found->items = u32_at(launch->parameters[0], 0);
    bool holds = grid_fits(launch, found->items, THREADS, kernel.per_thread);
    for (uint32_t i = 0; holds && i < operands_of(&kernel); i++) {
        holds = touch_unrolled(&kernel, launch, i, found);
    }
    return holds && !reaches_other_memory(&kernel, launch, 0);
}

/* Its one lambda captures a calculator, the addresses, the functor and, if it casts, the dtypes. */
static size_t addresses_in_closure(uint32_t operands) {
    return roundup(calculator_bytes(operands), 8);
}

static size_t state_in_closure(uint32_t operands) {
    return addresses_in_closure(operands) + 8 * (size_t)operands;
}

static bool decode_closure(const struct kernel_form *form, const struct kernel_launch *launch,
                           struct kernel_footprint *found) {
    struct elementwise kernel;
    FORM_READ(form, kernel);
    const uint8_t *closure = launch->parameters[1];
    uint32_t operands = operands_of(&kernel);
    struct calculator calculator = calculator_at(closure, 0, operands);
    found->items = u32_at(launch->parameters[0], 0);
    bool holds = calculator.items == found->items &&
                 grid_fits(launch, found->items, THREADS, kernel.per_thread);
    for (uint32_t i = 0; holds && i < operands; i++) {
        const void *field = field_at(closure, addresses_in_closure(operands) + 8 * (size_t)i);
        bool has_dtype = kernel.casts && kernel.functor.state_bytes != 0;
        uint32_t known = has_dtype      ? torch_dtype_bytes(closure[kernel.state_end + i])
                         : kernel.casts ? 0
                                        : kernel.functor.element[i];
        struct axes axes;
        axes_clear(&axes);
        calculator_add_axes(&calculator, i, 1, &axes);
        uint64_t offsets = u64_at(field, 0);
        for (uint32_t j = 0; j < axes.count; j++) {
            offsets |= (uint64_t)axes.axis[j].stride;
        }
        holds = touch_axes(found, touch_of(&kernel, i, known, found), field,
                           known != 0 || has_dtype ? known : widest_at(offsets), &axes);
    }
    return holds && !reaches_other_memory(&kernel, launch, state_in_closure(operands));
}

static bool read_functor(const struct term *functor, int64_t results, int64_t operands,
                         struct elementwise *kernel) {
    kernel->results = (uint8_t)results;
    kernel->inputs = (uint8_t)(operands - results);
    return results >= 1 && results <= operands && operands <= TORCH_MOST_OPERANDS &&
           torch_functor(functor, kernel->results, kernel->inputs, &kernel->functor);
}

/* Of a kernel whose functor and addresses are parameters, and neighbours in its template. */
static bool read_operands(const struct term *name, uint32_t first, int64_t results,
                          struct parameter_sizes sizes, struct elementwise *kernel) {
    const struct term *array = term_argument(name, first + 1);
    if (sizes.count < 3 || !term_is(array, "array") ||
        !read_functor(term_argument(name, first), results, term_number(array, 1, 0), kernel)) {
        return false;
    }
    kernel->state_end = (uint32_t)sizes.bytes[1];
    return sizes.bytes[0] == 4 && sizes.bytes[2] == 8 * (size_t)operands_of(kernel) &&
           (kernel->functor.state_bytes == 0 || kernel->functor.state_bytes == sizes.bytes[1]);
}

static bool is_calculator(const struct term *type, const struct elementwise *kernel,
                          uint32_t operands, size_t bytes) {
    return term_is(type, kernel->is_strided ? "OffsetCalculator" : "TrivialOffsetCalculator") &&
           term_number(type, 0, -1) == operands && term_number(type, 2, 0) == 0 &&
           bytes == (kernel->is_strided ? calculator_bytes(operands) : 1);
}

static bool read_calculators(const struct term *name, struct parameter_sizes sizes,
                             struct elementwise *kernel) {
    kernel->is_strided = term_is(term_argument(name, 3), "OffsetCalculator");
    return is_calculator(term_argument(name, 3), kernel, kernel->inputs, sizes.bytes[3]) &&
           is_calculator(term_argument(name, 4), kernel, kernel->results, sizes.bytes[4]);
}

static bool read_casters(const struct term *name, struct parameter_sizes sizes,
                         struct elementwise *kernel) {
    kernel->casts = term_is(term_argument(name, 5), "LoadWithCast");
    return kernel->casts ? term_is(term_argument(name, 6), "StoreWithCast") &&
                               sizes.bytes[5] == caster_bytes(kernel->inputs) &&
                               sizes.bytes[6] == caster_bytes(1)
                         : term_is(term_argument(name, 5), "LoadWithoutCast") &&
                               term_is(term_argument(name, 6), "StoreWithoutCast") &&
                               sizes.bytes[5] == 1 && sizes.bytes[6] == 1;
}

/* The closure's name does not count the operands, but its size does: each adds 108 bytes. */
static bool read_closure(const struct term *name, size_t bytes, struct elementwise *kernel) {
    const struct term *launcher = term_enclosing(term_argument(name, 2));
    uint32_t operands = 1;
    while (operands <= TORCH_MOST_OPERANDS && state_in_closure(operands + 1) < bytes) {
        operands++;
    }
    size_t state = state_in_closure(operands);
    kernel->casts = torch_name_is(launcher, "gpu_kernel_impl");
    if ((!kernel->casts && !torch_name_is(launcher, "gpu_kernel_impl_nocast")) ||
        bytes < state + 8 + HOST_COPY_BYTES ||
        !read_functor(term_argument(launcher, 0), 1, operands, kernel)) {
        return false;
    }
    struct functor *functor = &kernel->functor;
    size_t room = bytes - HOST_COPY_BYTES - state;
    /* Then it captures nothing. */
    functor->state_bytes = functor->is_lambda && room == 8 ? 1 : functor->state_bytes;
    /* Such a state may be aligned further on. */
    if (functor->state_bytes >= 16 && memchr(functor->element, TORCH_WIDEST_ELEMENT, operands)) {
        functor->state_bytes = functor->first_scalar = 0;
    }
    kernel->state_end =
        (uint32_t)(state + (functor->state_bytes != 0 ? functor->state_bytes : room));
    bool fits = room == roundup(functor->state_bytes + (kernel->casts ? operands : 0), 8);
    /* It takes fewer results of 4 bytes or more for each thread. */
    uint32_t result = kernel->casts ? 0 : functor->element[0];
    return (functor->state_bytes == 0 || fits) &&
           (result == 0 || result >= 4 || kernel->per_thread > 2);
}

static bool read_per_thread(int64_t count, struct elementwise *kernel) {
    kernel->per_thread = (uint8_t)count;
    return count == 2 || count == 4 || count == 8;
}

bool torch_elementwise(const struct term *name, struct parameter_sizes sizes,
                       struct kernel_form *form) {
    struct elementwise kernel = {0};
    if (torch_name_is(name, "vectorized_elementwise_kernel")) {
        return name->argument_count <= 4 && sizes.count == 3 &&
               read_per_thread(term_number(name, 0, 0), &kernel) &&
               read_operands(name, 1, 1, sizes, &kernel) &&
               FORM_KEEP(form, decode_vectorized, kernel);
    }
    if (torch_name_is(name, "unrolled_elementwise_kernel")) {
        return name->argument_count == 7 && sizes.count == 7 &&
               read_per_thread(term_number(name, 2, 0), &kernel) &&
               read_operands(name, 0, 1, sizes, &kernel) &&
               read_calculators(name, sizes, &kernel) && read_casters(name, sizes, &kernel) &&
               FORM_KEEP(form, decode_unrolled, kernel);
    }
    if (torch_name_is(name, "unrolled_elementwise_kernel_for_multi_outputs")) {
        kernel.per_thread = RESULTS_PER_THREAD;
        return name->argument_count == 5 && sizes.count == 5 &&
               read_operands(name, 1, term_number(name, 0, 0), sizes, &kernel) &&
               read_calculators(name, sizes, &kernel) && FORM_KEEP(form, decode_unrolled, kernel);
    }
    return torch_name_is(name, "elementwise_kernel") && name->argument_count == 3 &&
           sizes.count == 2 && sizes.bytes[0] == 4 && term_number(name, 0, 0) == THREADS &&
           read_per_thread(term_number(name, 1, 0), &kernel) &&
           read_closure(name, sizes.bytes[1], &kernel) && FORM_KEEP(form, decode_closure, kernel);
}
