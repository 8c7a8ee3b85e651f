/* A kernel's footprint, from its name and arguments. A footprint may be too large but never too
 * small, so a decoder refuses any launch whose fields do not all agree. Pure. */
#pragma once

#include "shim/describe/kernels/mangled.h"
#include "shim/plan/footprint.h"

struct kernel_launch {
    void *const *parameters;
    uint32_t grid[3], block[3];
    bool (*is_address)(uint64_t word); /* of memory that a kernel could reach */
};

struct kernel_footprint {
    uint32_t loose;        /* a bit for each span that may hold bytes that are not touched */
    uint64_t items;        /* the most elements that it touches of any one operand */
    uint64_t traffic;      /* in bytes, without the rest of what an index could reach */
    uint64_t result_bytes; /* the least that it writes into its first written span */
    struct footprint footprint;
    /* For each exact span, the word of a parameter that moves it, and nothing else. */
    const void *field[FOOTPRINT_MAX_SPANS];
};

struct parameter_sizes {
    const size_t *bytes;
    uint32_t count;
};

enum {
    FORM_BYTES = 56
};

struct kernel_form;
typedef bool kernel_decoder(const struct kernel_form *form, const struct kernel_launch *launch,
                            struct kernel_footprint *found);

/* What a kernel's name and parameter table say, and so holds for all its launches. */
struct kernel_form {
    kernel_decoder *decode;
    uint8_t facts[FORM_BYTES]; /* the family's own */
};

/* False if no family knows the kernel. */
bool kernel_recognize(const struct term *name, struct parameter_sizes sizes,
                      struct kernel_form *form);

bool kernel_decode(const struct kernel_form *form, const struct kernel_launch *launch,
                   struct kernel_footprint *found);
