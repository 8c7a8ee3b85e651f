#include "shim/describe/kernels/family.h"

#define TRY_FAMILY(family) family(name, sizes, form) ||

bool kernel_recognize(const struct term *name, struct parameter_sizes sizes,
                      struct kernel_form *form) {
    return KERNEL_FAMILIES(TRY_FAMILY) false;
}

bool kernel_decode(const struct kernel_form *form, const struct kernel_launch *launch,
                   struct kernel_footprint *found) {
    memset(found, 0, offsetof(struct kernel_footprint, footprint.span));
    return form->decode(form, launch, found) && found->footprint.written != 0;
}

bool form_keep(struct kernel_form *form, kernel_decoder *decode, const void *facts, size_t bytes) {
    form->decode = decode;
    memcpy(form->facts, facts, bytes);
    return true;
}

bool sizes_are(struct parameter_sizes sizes, const size_t *expected, size_t count) {
    return sizes.count == count && memcmp(sizes.bytes, expected, count * sizeof *expected) == 0;
}

bool grid_fits(const struct kernel_launch *launch, uint64_t items, uint64_t threads,
               uint64_t per_thread) {
    uint64_t per_block = threads * per_thread;
    return launch->block[0] == threads && launch->block[1] == 1 && launch->block[2] == 1 &&
           launch->grid[1] == 1 && launch->grid[2] == 1 && items <= launch->grid[0] * per_block &&
           items + per_block > launch->grid[0] * per_block;
}

bool holds_address(const struct kernel_launch *launch, const void *parameter, size_t begin,
                   size_t end) {
    bool holds = false;
    for (size_t at = roundup(begin, 8); !holds && at + 8 <= end; at += 8) {
        uint64_t word = u64_at(parameter, at);
        holds = word != 0 && word < (uint64_t)SPAN_ADDRESS_LIMIT && launch->is_address(word);
    }
    return holds;
}
