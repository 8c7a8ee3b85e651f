/* The values of a stretch, and who uses each. A value is the bytes that one op is certain to
 * replace, from then until others have. Pure. */
#pragma once

#include "shim/plan/plan.h"

#define NO_USE UINT16_MAX

/* One span of one op. */
struct use {
    uint16_t value;
    uint16_t earlier; /* the same value's, or NO_USE */
    uint8_t step;
    bool writes;
};

/* A span that lies in no one value counts as a pinned one, with that use alone. */
struct value {
    struct extent extent;
    uint64_t live_bytes; /* that no later op of the stretch replaces */
    uint16_t last_use;
    uint8_t first_step;
    bool is_written;
    bool is_pinned; /* some use needs the program's address */
};

/* Bytes that are one value's so far. */
struct piece {
    struct extent extent;
    uint32_t value;
};

/* It starts as zeros, and serves one stretch after another. */
struct values {
    ARRAY(struct value) list;   /* by their first steps */
    ARRAY(struct use) uses;     /* by step, and then by span */
    ARRAY(struct piece) pieces; /* by address */
};

static inline bool value_may_move(const struct value *value) {
    return !value->is_pinned && value->live_bytes == 0;
}

/* Of the stretch that starts with that op. False if memory is short. */
bool values_find(const struct plan_input *input, uint32_t first, struct values *values);
void values_free(struct values *values);
