/* Entry points for decoder.py. */
#include "shim/describe/kernels/torch.h"

#define EXPORT __attribute__((visibility("default")))

static struct mangled mangled;

EXPORT bool recognize(const char *name, const size_t *sizes, uint32_t count,
                      struct kernel_form *form) {
    const struct term *term = mangled_read(&mangled, name);
    return term != NULL && kernel_recognize(term, (struct parameter_sizes){sizes, count}, form);
}

EXPORT bool decode(const struct kernel_form *form, const struct kernel_launch *launch,
                   struct kernel_footprint *found) {
    return kernel_decode(form, launch, found);
}

/* Of a vectorized_elementwise_kernel, with the result first. Returns how many, or -1. */
EXPORT int32_t element_sizes(const char *name, uint8_t sizes[TORCH_MOST_OPERANDS]) {
    const struct term *term = mangled_read(&mangled, name);
    int32_t operands = term != NULL ? (int32_t)term_number(term_argument(term, 2), 1, 0) : 0;
    struct functor functor;
    if (operands == 0 ||
        !torch_functor(term_argument(term, 1), 1, (uint32_t)operands - 1, &functor)) {
        return -1;
    }
    memcpy(sizes, functor.element, sizeof functor.element);
    return operands;
}
