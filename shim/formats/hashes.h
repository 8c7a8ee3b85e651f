/* The layout of the memory file in which one run's processes leave their hashes. The command makes
 * it, and reads it when they have ended, however they ended. It has a header, and then a table for
 * each CUDA context. Pages that nobody touches take no memory. */
#pragma once

#include "policy/policy.h"
#include "shim/formats/hash_job.h"

#include <stdatomic.h>

/* Between the command and the shim, and no interface for users. */
#define DIGEST_ROLE_VARIABLE "SIDESTREAM_DIFF_ROLE"
#define DIGEST_RECORD_VARIABLE "SIDESTREAM_DIFF_RECORD"

enum {
    DIGEST_MOST_TABLES = 256,
    DIGEST_PAGE = 1 << 16, /* the largest that Linux uses */
    DIGEST_NAME_SIZE = 52,
};

struct digest_header {
    uint32_t gemm_size; /* tells a shim of another version */
    uint32_t capacity;  /* of each table: GEMMs, and entries of the log */
    _Atomic uint32_t tables;
    _Atomic uint64_t unhashed;     /* GEMMs */
    _Atomic int32_t mapping_error; /* the errno of a process that could not map its table */
};

/* What the host knew of a GEMM when the program called it. For a captured kernel's write, `m` is
 * its bytes, `n` its number in the kernel, and `call` counts the thread's captures. */
struct digest_gemm {
    struct policy_gemm shape;
    uint32_t call; /* among its thread's GEMMs, from 1 */
    uint32_t thread;
    uint32_t rule_line;          /* 0 if no rule matched */
    uint32_t node;               /* of a kernel in its graph, from 1; 0 for a GEMM */
    char name[DIGEST_NAME_SIZE]; /* of the rule, or the kernel */
};

/* The slots follow, and then the log. Up to there the device can reach it. Then come the GEMMs. */
struct digest_table {
    uint64_t log_length;
    _Alignas(128) _Atomic uint64_t gemm_count; /* the host's, and so not on the device's line */
    int32_t pid;
    int32_t rank;
    char program[DIGEST_NAME_SIZE];
};

/* In bytes, from the start of a table. */
struct digest_layout {
    uint64_t slots, log, gemms, size;
};

static inline uint64_t digest_whole_pages(uint64_t bytes) {
    return (bytes + DIGEST_PAGE - 1) / DIGEST_PAGE * DIGEST_PAGE;
}

static inline struct digest_layout digest_layout(uint64_t capacity) {
    struct digest_layout layout = {.slots = DIGEST_PAGE};
    layout.log = layout.slots + digest_whole_pages(capacity * sizeof(struct digest_slot));
    layout.gemms = layout.log + digest_whole_pages(capacity * sizeof(struct digest_entry));
    layout.size = layout.gemms + digest_whole_pages(capacity * sizeof(struct digest_gemm));
    return layout;
}

static inline uint64_t digest_table_offset(uint64_t capacity, uint64_t index) {
    return DIGEST_PAGE + index * digest_layout(capacity).size;
}

/* How many a file of that size holds. */
static inline uint32_t digest_tables_in(uint64_t capacity, uint64_t bytes) {
    uint64_t tables =
        bytes < DIGEST_PAGE ? 0 : (bytes - DIGEST_PAGE) / digest_layout(capacity).size;
    return tables < DIGEST_MOST_TABLES ? (uint32_t)tables : DIGEST_MOST_TABLES;
}
