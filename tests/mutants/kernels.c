/* Mutants of the decoders of kernels. PyTorch's own account of its operators must expose each. */
#include "shim/describe/kernels/kernel.h"
#include "tests/mutants/mutant.h"

enum {
    SHORTEST_ELEMENT = 2
};

static void mutate(struct kernel_footprint *found, uint32_t index) {
    struct footprint *footprint = &found->footprint;
    struct span *span = &footprint->span[index];
    bool writes = footprint_writes(footprint, index);
    bool is_loose = (found->loose >> index & 1) != 0;
    if (is(writes ? "short_write" : "short_read") && span->width > SHORTEST_ELEMENT) {
        span->width -= SHORTEST_ELEMENT;
        span->end -= SHORTEST_ELEMENT;
    }
    if (is("write_as_read") && index == 0 && footprint->count < FOOTPRINT_MAX_SPANS) {
        footprint->written &= ~1U;
        found->field[footprint->count] = found->field[0];
        footprint_add_run(footprint, ACCESS_WRITE, span->begin, 1);
    }
    if (is("missed_scratch") && writes && is_loose && index != 0) {
        *span = footprint->span[0];
    }
    if (is("first_index_only") && is_loose) {
        span_make(span, span->begin, SHORTEST_ELEMENT, ONCE, ONCE);
    }
    found->loose = is("all_exact") ? 0 : found->loose;
}

WRAP(kernel_decode);
bool __wrap_kernel_decode(const struct kernel_form *form, const struct kernel_launch *launch,
                          struct kernel_footprint *found) {
    bool is_decoded = __real_kernel_decode(form, launch, found);
    for (uint32_t i = is_decoded ? found->footprint.count : 0; i-- > 0;) {
        mutate(found, i);
    }
    return is_decoded;
}
