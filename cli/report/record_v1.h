/* Version 1 of the record. It differs from today's in its kinds, and has no additions. */
#ifndef SIDESTREAM_CLI_REPORT_RECORD_V1_H
#define SIDESTREAM_CLI_REPORT_RECORD_V1_H

#include <stddef.h>

#include "shim/formats/record.h"

/* By their places: bit 0 stands for branches, and bit 1 for prefetches. */
struct record_variant_v1 {
    float baseline_microseconds, microseconds; /* zero if it was not tried */
    float gain;
};

struct record_kind_v1 {
    uint64_t likeness;
    uint32_t is_loop, size;
    uint64_t runs;
    uint32_t trials, baseline, chosen;
    struct record_variant_v1 variants[4];
    uint32_t features;
    char state[24];
    uint32_t layers, step_count, all_steps;
    struct record_step steps[72];
};

struct record_v1 {
    char before_kinds[offsetof(struct record, kinds)];
    struct record_kind_v1 kinds[RECORD_KINDS];
};

#endif
