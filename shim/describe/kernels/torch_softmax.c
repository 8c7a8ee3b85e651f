/* Softmax and its logarithm. Each kernel takes a contiguous result and input, and then sizes. */
#include "shim/describe/kernels/torch.h"

enum shape {
    ROW_FOR_EACH_BLOCK, /* its length */
    ROWS_FOR_EACH_WARP, /* their count, stride and length */
    INNER_DIM,          /* the sizes before, of and after it */
};

enum {
    THREADS_OF_WARPS = 128,
    LONGEST_PAIRED_ROW = 128, /* a warp takes two of those */
};

struct softmax {
    enum shape shape;
    uint32_t input, result, number_bytes;
    uint32_t longest_row; /* of a warp */
};

static uint64_t count_items(const struct softmax *kernel, const struct kernel_launch *launch) {
    uint64_t first = number_at(launch->parameters[2], 0, kernel->number_bytes);
    if (kernel->shape == ROW_FOR_EACH_BLOCK) {
        return launch->grid[1] == 1 ? times(launch->grid[0], first) : 0;
    }
    uint64_t second = number_at(launch->parameters[3], 0, kernel->number_bytes);
    uint64_t third = number_at(launch->parameters[4], 0, kernel->number_bytes);
    if (kernel->shape == INNER_DIM) {
        return launch->grid[0] <= first && launch->grid[1] <= third
                   ? times(times(first, second), third)
                   : 0;
    }
    uint64_t rows_per_block = (uint64_t)launch->block[1]
                              << (kernel->longest_row <= LONGEST_PAIRED_ROW);
    bool fits = launch->block[0] * launch->block[1] == THREADS_OF_WARPS && launch->grid[1] == 1 &&
                launch->grid[0] == howmany(first, rows_per_block) && second == third &&
                third <= kernel->longest_row;
    return fits ? times(first, third) : 0;
}

static bool decode(const struct kernel_form *form, const struct kernel_launch *launch,
                   struct kernel_footprint *found) {
    struct softmax kernel;
    FORM_READ(form, kernel);
    found->items = count_items(&kernel, launch);
    found->result_bytes = found->items * kernel.result;
    bool has_mask = kernel.shape == ROWS_FOR_EACH_WARP && u64_at(launch->parameters[5], 0) != 0;
    return !has_mask && launch->grid[2] == 1 &&
           touch_run(found, WRITES, launch->parameters[0], kernel.result, found->items) &&
           touch_run(found, READS, launch->parameters[1], kernel.input, found->items);
}

/* The template has the types of the input, the sums and the result, from `input` on. */
static const struct {
    const char *name;
    enum shape shape;
    uint8_t arguments, input;
    int8_t number; /* the type of the sizes, or -1 for int */
} block_kernels[] = {
    {"cunn_SoftMaxForward", ROW_FOR_EACH_BLOCK, 5, 1, -1},
    {"cunn_SoftMaxForwardSmem", ROW_FOR_EACH_BLOCK, 6, 1, 5},
    {"cunn_SoftMaxForwardReg", ROW_FOR_EACH_BLOCK, 6, 0, 4},
    {"cunn_SpatialSoftMaxForward", INNER_DIM, 5, 0, 3},
};

static bool read_block_kernel(const struct term *name, struct parameter_sizes sizes,
                              struct softmax *kernel) {
    for (size_t i = 0; i < LENGTH(block_kernels); i++) {
        if (!torch_name_is(name, block_kernels[i].name)) {
            continue;
        }
        int8_t place = block_kernels[i].number;
        uint32_t number = place < 0 ? 4 : torch_type_bytes(term_argument(name, (uint32_t)place));
        *kernel = (struct softmax){
            block_kernels[i].shape, torch_type_bytes(term_argument(name, block_kernels[i].input)),
            torch_type_bytes(term_argument(name, block_kernels[i].input + 2U)),
            .number_bytes = number};
        return name->argument_count == block_kernels[i].arguments && (number == 4 || number == 8) &&
               (kernel->shape == INNER_DIM ? SIZES_ARE(sizes, 8, 8, number, number, number)
                                           : SIZES_ARE(sizes, 8, 8, number));
    }
    return false;
}

/* It lies in an anonymous namespace alone. */
static bool read_warp_kernel(const struct term *name, struct parameter_sizes sizes,
                             struct softmax *kernel) {
    *kernel = (struct softmax){ROWS_FOR_EACH_WARP, torch_type_bytes(term_argument(name, 0)),
                               torch_type_bytes(term_argument(name, 1)), 4,
                               1U << (term_number(name, 3, 0) & 15)};
    bool is_masked = term_number(name, 5, 1) != 0;
    return term_is(name, "softmax_warp_forward") && name->argument_count <= 7 && !is_masked &&
           SIZES_ARE(sizes, 8, 8, 4, 4, 4, 8, 4, 1);
}

bool torch_softmax(const struct term *name, struct parameter_sizes sizes,
                   struct kernel_form *form) {
    struct softmax kernel;
    return (read_warp_kernel(name, sizes, &kernel) || read_block_kernel(name, sizes, &kernel)) &&
           FORM_KEEP(form, decode, kernel);
}
