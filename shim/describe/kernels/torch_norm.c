/* Layer and RMS norms of contiguous rows: one fused kernel, or one for the statistics and one that
 * applies them. Each takes perhaps the count of rows, their length, perhaps epsilon, and addresses.
 */
#include "shim/describe/kernels/torch.h"

/* A letter for each address: x and y are the input and the result, w is a weight or a bias, m and d
 * are the mean and the inverse deviation, and M and D the same where they are written. */
static const struct {
    const char *name, *addresses;
    uint32_t number_bytes;
    bool has_epsilon;
} kernels[] = {
    {"vectorized_layer_norm_kernel", "xwwMDy", 4, true},
    {"RowwiseMomentsCUDAKernel", "xMD", 8, true},
    {"LayerNormForwardCUDAKernel", "xmdwwy", 8, false},
};

struct norm {
    const char *addresses;
    uint32_t element, statistic, number_bytes, first_address;
    bool has_row_count; /* and else there is a block for each row */
    bool is_rms;
};

static bool touch_address(const struct norm *kernel, char letter, const void *field, uint64_t rows,
                          uint64_t length, struct kernel_footprint *found) {
    bool is_null = u64_at(field, 0) == 0;
    if (letter == 'x' || letter == 'y') {
        return touch_run(found, letter == 'y' ? WRITES : READS, field, kernel->element,
                         found->items);
    }
    if (letter == 'w') {
        return is_null || touch_run(found, READS, field, kernel->element, length);
    }
    bool is_unused = kernel->is_rms && (letter == 'm' || letter == 'M');
    uint32_t touch = (letter == 'M' || letter == 'D' ? WRITES : READS) | (is_unused ? SOME : 0);
    return (is_unused && is_null) || touch_run(found, touch, field, kernel->statistic, rows);
}

static bool decode(const struct kernel_form *form, const struct kernel_launch *launch,
                   struct kernel_footprint *found) {
    struct norm kernel;
    FORM_READ(form, kernel);
    uint64_t rows = kernel.has_row_count ? u64_at(launch->parameters[0], 0) : launch->grid[0];
    uint64_t length = number_at(launch->parameters[kernel.has_row_count], 0, kernel.number_bytes);
    found->items = times(rows, length);
    size_t count = strlen(kernel.addresses);
    found->result_bytes = kernel.addresses[count - 1] == 'y' ? found->items * kernel.element
                                                             : times(rows, kernel.statistic);
    bool holds = launch->grid[0] <= rows && launch->grid[1] == 1 && launch->grid[2] == 1;
    /* From the last, which is the result. */
    for (size_t i = count; holds && i-- > 0;) {
        holds = touch_address(&kernel, kernel.addresses[i],
                              launch->parameters[kernel.first_address + i], rows, length, found);
    }
    return holds;
}

bool torch_norm(const struct term *name, struct parameter_sizes sizes, struct kernel_form *form) {
    size_t row = 0;
    while (row < LENGTH(kernels) && !torch_name_is(name, kernels[row].name)) {
        row++;
    }
    if (row == LENGTH(kernels) || name->argument_count > 3) {
        return false;
    }
    size_t addresses = strlen(kernels[row].addresses);
    struct norm kernel = {
        .addresses = kernels[row].addresses,
        .element = torch_type_bytes(term_argument(name, 0)),
        .statistic = torch_type_bytes(term_argument(name, 1)),
        .number_bytes = kernels[row].number_bytes,
        .has_row_count = name->argument_count == 3 && kernels[row].number_bytes == 8 &&
                         sizes.count == 2 + kernels[row].has_epsilon + addresses,
        .is_rms = term_number(name, 2, 0) != 0,
    };
    size_t expected[] = {kernel.number_bytes, 8, 8, 8, 8, 8, 8, 8, 8};
    kernel.first_address = 1U + kernel.has_row_count + kernels[row].has_epsilon;
    if (kernels[row].has_epsilon) {
        expected[kernel.first_address - 1] = kernel.statistic;
    }
    return kernel.element != 0 && kernel.statistic != 0 &&
           sizes_are(sizes, expected, kernel.first_address + addresses) &&
           FORM_KEEP(form, decode, kernel);
}
