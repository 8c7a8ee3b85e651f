/* For the families of kernels. To add one, write its file and name its function here. Pure. */
#pragma once

#include "shim/describe/kernels/kernel.h"

// clang-format off
#define KERNEL_FAMILIES(X) \
    X(torch_elementwise) X(torch_arange) X(torch_reduction) X(torch_cat) X(torch_index) \
    X(torch_index_slices) X(torch_index_rows) X(torch_softmax) X(torch_norm) X(torch_sort)
// clang-format on

typedef bool kernel_family(const struct term *name, struct parameter_sizes sizes,
                           struct kernel_form *form);
#define DECLARE_FAMILY(family) kernel_family family;
KERNEL_FAMILIES(DECLARE_FAMILY)

/* Both take a struct of the family's. The first is true, and compiles only if that fits. */
#define FORM_KEEP(form, decoder, own)                                                              \
    form_keep(form, decoder, &(own),                                                               \
              sizeof(char[sizeof(own) <= FORM_BYTES ? (int)sizeof(own) : -1]))
bool form_keep(struct kernel_form *form, kernel_decoder *decode, const void *facts, size_t bytes);
#define FORM_READ(form, own) memcpy(&(own), (form)->facts, sizeof(own))

#define SIZES_ARE(sizes, ...)                                                                      \
    sizes_are(sizes, (const size_t[]){__VA_ARGS__}, LENGTH(((const size_t[]){__VA_ARGS__})))
bool sizes_are(struct parameter_sizes sizes, const size_t *expected, size_t count);

static inline const void *field_at(const void *parameter, size_t offset) {
    return (const char *)parameter + offset;
}

/* Parameters need not be aligned. */
static inline uint32_t u32_at(const void *parameter, size_t offset) {
    uint32_t word = 0;
    memcpy(&word, (const char *)parameter + offset, sizeof word);
    return word;
}

static inline uint64_t u64_at(const void *parameter, size_t offset) {
    uint64_t word = 0;
    memcpy(&word, (const char *)parameter + offset, sizeof word);
    return word;
}

/* Of 4 or 8 bytes. */
static inline uint64_t number_at(const void *parameter, size_t offset, size_t bytes) {
    return bytes == 4 ? u32_at(parameter, offset) : u64_at(parameter, offset);
}

/* Zero if it overflows, or is beyond any address. */
static inline uint64_t times(uint64_t a, uint64_t b) {
    uint64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) || product > (uint64_t)SPAN_ADDRESS_LIMIT
               ? 0
               : product;
}

/* Whether the launch has one row of such blocks, just enough for the items. */
bool grid_fits(const struct kernel_launch *launch, uint64_t items, uint64_t threads,
               uint64_t per_thread);

/* Whether any whole, aligned word of those bytes of a parameter is an address. */
bool holds_address(const struct kernel_launch *launch, const void *parameter, size_t begin,
                   size_t end);

enum {
    MOST_AXES = 52 /* two calculators', or one's and its indices' */
};

/* An operand's elements: one at each sum of whole steps along the axes. Strides are in bytes. */
struct axes {
    uint32_t count;
    bool is_invalid;
    uint64_t start; /* past its address */
    struct repeat axis[MOST_AXES];
};

static inline void axes_clear(struct axes *axes) {
    axes->count = 0;
    axes->is_invalid = false;
    axes->start = 0;
}

/* Of `count` elements, `stride` times `unit` bytes apart. */
void axes_add(struct axes *axes, uint64_t count, uint64_t stride, uint64_t unit);

/* How a kernel uses an operand. Sets of these are masks. */
enum touch {
    READS = 0,
    WRITES = 1,
    SOME = 2,  /* perhaps not all of it */
    WORDS = 4, /* by atomics, which take the whole 4-byte word around a smaller element */
};

/* Adds the operand whose address is in that field of a parameter, once `items` is set. They are
 * false if it is no possible operand. */
bool touch_axes(struct kernel_footprint *found, uint32_t touch, const void *field, uint32_t element,
                struct axes *axes);
bool touch_run(struct kernel_footprint *found, uint32_t touch, const void *field, uint32_t element,
               uint64_t count);
