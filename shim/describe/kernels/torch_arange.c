/* arange's kernel takes a count, a lambda with the start and the step, and the result. */
#include "shim/describe/kernels/torch.h"

enum {
    THREADS = 64,
    HOST_COPY_BYTES = 8,
    /* The name has the dtype only as its place in PyTorch's switch. */
    CASE_OF_INT64 = 4,
    CASE_OF_FLOAT64 = 6,
    CASE_OF_FLOAT32 = 7,
};

struct arange {
    uint32_t count_bytes;
    uint32_t scalar_bytes; /* no result is wider than the start and the step */
    bool is_exact;
};

static bool decode(const struct kernel_form *form, const struct kernel_launch *launch,
                   struct kernel_footprint *found) {
    struct arange kernel;
    FORM_READ(form, kernel);
    uint64_t address = u64_at(launch->parameters[2], 0);
    uint32_t element = 1U << __builtin_ctzl(address | kernel.scalar_bytes);
    found->items = number_at(launch->parameters[0], 0, kernel.count_bytes);
    found->result_bytes = times(found->items, kernel.is_exact ? element : 1);
    return grid_fits(launch, found->items, THREADS, 1) &&
           (!kernel.is_exact || element == kernel.scalar_bytes) &&
           !holds_address(launch, launch->parameters[1], 0, 2 * (size_t)kernel.scalar_bytes) &&
           touch_run(found, kernel.is_exact ? WRITES : WRITES | SOME, launch->parameters[2],
                     element, found->items);
}

bool torch_arange(const struct term *name, struct parameter_sizes sizes, struct kernel_form *form) {
    const struct term *lambda = term_argument(name, 1);
    if (!term_is(name, "elementwise_kernel_with_index") || name->argument_count != 2 ||
        !torch_name_is(term_enclosing(lambda), "arange_cuda_out") || sizes.count != 3) {
        return false;
    }
    /* It is in the call operator of its case's lambda. */
    int64_t place = lambda->scope->scope != NULL ? lambda->scope->scope->value : 0;
    struct arange kernel = {torch_type_bytes(term_argument(name, 0)),
                            .scalar_bytes = sizes.bytes[1] == 2 * 4 + HOST_COPY_BYTES ? 4 : 8};
    kernel.is_exact = kernel.scalar_bytes == 4 ? place == CASE_OF_FLOAT32
                                               : place == CASE_OF_INT64 || place == CASE_OF_FLOAT64;
    return (kernel.count_bytes == 4 || kernel.count_bytes == 8) &&
           SIZES_ARE(sizes, kernel.count_bytes, 2 * kernel.scalar_bytes + HOST_COPY_BYTES, 8) &&
           FORM_KEEP(form, decode, kernel);
}
