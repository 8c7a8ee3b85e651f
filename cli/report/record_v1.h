/* Version 1 of the record. It differs from today's in its kinds alone. */
#ifndef SIDESTREAM_CLI_REPORT_RECORD_V1_H
#define SIDESTREAM_CLI_REPORT_RECORD_V1_H

#include <stddef.h>

#include "shim/formats/record.h"

struct record_kind_v1 {
    uint64_t likeness;
    uint32_t is_loop, size;
    uint64_t runs;
    uint32_t trials, baseline, chosen;
    struct record_variant variants[4];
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
