/* The policy file: finding it, reading it, and matching a GEMM against its rules. No CUDA.
 * A loaded policy never changes, so it needs no lock. */
#ifndef SIDESTREAM_POLICY_H
#define SIDESTREAM_POLICY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    POLICY_FORMAT_VERSION = 1,
    POLICY_MAX_FILE_BYTES = 1 << 20,
    POLICY_MAX_RULES = 4096,
    POLICY_MAX_LINE_BYTES = 190, /* without its comment; it fits inih's buffer of 200 bytes */
    POLICY_MAX_LANES = 16,
    POLICY_MAX_DEVICE = 31,
    POLICY_MAX_LANE_NAME = 31,
    POLICY_SETTING_COUNT = 20,
    POLICY_MESSAGE_SIZE = 1024,
};

#define POLICY_BYTES_AUTO UINT64_MAX
#define POLICY_NUMBER_AUTO UINT32_MAX
#define POLICY_FROM_VARIABLE UINT32_MAX

enum policy_dtype {
    POLICY_DTYPE_F16,
    POLICY_DTYPE_BF16,
    POLICY_DTYPE_F32,
    POLICY_DTYPE_F64,
    POLICY_DTYPE_FP8,
    POLICY_DTYPE_INT8,
    POLICY_DTYPE_OTHER, /* matched only by a rule that names no dtype */
};

/* Families of entry points. Each has the _64 forms too. */
enum policy_entry {
    POLICY_ENTRY_GEMM,            /* cublasSgemm, cublasSgemmEx, cublasCgemm3m and the like */
    POLICY_ENTRY_GEMM_EX,         /* cublasGemmEx */
    POLICY_ENTRY_GEMM_BATCHED,    /* cublasSgemmStridedBatched and the like */
    POLICY_ENTRY_GEMM_BATCHED_EX, /* cublasGemmStridedBatchedEx */
    POLICY_ENTRY_GEMV,
    POLICY_ENTRY_GEMV_BATCHED,
    POLICY_ENTRY_LT, /* cublasLtMatmul */
};

/* Of A, then of B. A conjugate transpose counts as a transpose. */
enum policy_transposes {
    POLICY_TRANSPOSES_NN,
    POLICY_TRANSPOSES_NT,
    POLICY_TRANSPOSES_TN,
    POLICY_TRANSPOSES_TT,
};

enum policy_mode {
    POLICY_MODE_EAGER,
    POLICY_MODE_GRAPH,
};

enum policy_action {
    POLICY_ACTION_AUTO,
    POLICY_ACTION_REROUTE,
    POLICY_ACTION_INLINE,
};

enum policy_switch {
    POLICY_SWITCH_AUTO,
    POLICY_SWITCH_ON,
    POLICY_SWITCH_OFF,
};

/* CUDA's default priority is also its least, so there is no low. */
enum policy_priority {
    POLICY_PRIORITY_NORMAL,
    POLICY_PRIORITY_HIGH,
};

/* Records hold the numbers of the next three, which so may not change. */

/* What is loaded of a weight that is too large to load whole. */
enum policy_part {
    POLICY_PART_ROWS,   /* its leading rows */
    POLICY_PART_SLICES, /* the leading slice of every row */
    POLICY_PART_AUTO,
};

/* Which lines of the L2 cache go first. */
enum policy_hint {
    POLICY_HINT_NORMAL,
    POLICY_HINT_LAST, /* those that were prefetched go last */
    POLICY_HINT_AUTO,
};

enum policy_branches {
    POLICY_BRANCHES_NONE,
    POLICY_BRANCHES_GEMMS, /* and copies and memsets */
    POLICY_BRANCHES_RENAMED_GEMMS,
    POLICY_BRANCHES_WIDE,   /* kernels too */
    POLICY_BRANCHES_NARROW, /* the same on two lanes */
    POLICY_BRANCHES_RENAMED,
    POLICY_BRANCHES_AUTO,
};

/* A GEMM as cuBLAS sees it: the result has m rows and n columns, and dtype is that of A. */
struct policy_gemm {
    uint64_t m, n, k;
    uint64_t batch;
    uint64_t weight_bytes; /* of one member of the batch */
    enum policy_dtype dtype;
    enum policy_entry entry;
    enum policy_transposes transposes;
    enum policy_mode mode;
    int32_t device; /* read only if the policy's tests_device is set; negative if unknown */
};

/* Its strings live as long as the policy. */
struct rule_match {
    enum policy_action action;
    enum policy_switch prefetch;
    enum policy_priority priority;
    bool moves_eager_gemms;  /* the rule says `reroute`, or names `mode = eager` with `auto` */
    uint32_t rule_line;      /* 0 if no rule matched */
    const char *rule_name;   /* NULL if no rule matched, and empty for a rule with no name */
    const char *lane;        /* in lower case, or NULL for any lane */
    uint64_t prefetch_bytes; /* the most to load of this GEMM's weight, or POLICY_BYTES_AUTO */
};

struct policy_rule;

struct policy {
    uint32_t version;

    uint32_t lanes;
    uint64_t workspace_budget;
    uint64_t branch_max_bytes; /* or POLICY_BYTES_AUTO */

    uint64_t prefetch_max_bytes; /* or POLICY_BYTES_AUTO */
    enum policy_part prefetch_part;
    enum policy_hint prefetch_hint;
    /* These may be POLICY_NUMBER_AUTO. */
    uint32_t prefetch_short_gap, prefetch_long_gap, prefetch_attention_gap, prefetch_collective_gap;
    uint32_t prefetch_pace, prefetch_blocks;
    uint32_t prefetch_threads;
    uint32_t prefetch_min_gap;
    uint32_t prefetch_kernel_ns;
    enum policy_switch prefetch_kernels;
    uint64_t managed_bytes;

    enum policy_switch graph_kernels, graph_rename;
    enum policy_branches graph_branches;

    struct policy_rule *rules;
    size_t rule_count;
    bool tests_device; /* whether some rule does */

    char *path; /* of the file that it came from, or NULL */
    /* For each setting: the line that set it, POLICY_FROM_VARIABLE, or 0. See settings.h. */
    uint32_t origins[POLICY_SETTING_COUNT];
};

/* The policy of a user who wrote none. */
void policy_init(struct policy *policy);

/* Names the policy file in force: SIDESTREAM_POLICY whether or not it exists, else the first of
 * the default places that exists. False when there is none. */
bool policy_locate(char *path, size_t size);

/* On failure, `message` says "file:line: cause" and `policy` is as policy_init leaves it.
 * Line 0 stands for a file that could not be read at all. */
bool policy_load(struct policy *policy, const char *path, char message[POLICY_MESSAGE_SIZE]);

/* As policy_load, for text in memory. `name` stands for its path. */
bool policy_load_text(struct policy *policy, const char *name, const char *text, size_t length,
                      char message[POLICY_MESSAGE_SIZE]);

/* The policy in force: the file at `path`, or if that is NULL the one that policy_locate names, or
 * else the defaults; then the environment's overrides. It fails as policy_load does, but for a bad
 * variable `message` says "NAME=value: cause". */
bool policy_resolve(struct policy *policy, const char *path, char message[POLICY_MESSAGE_SIZE]);

void policy_free(struct policy *policy);

/* The first matching rule's match, or that of a rule with no keys. See also program.h. */
struct rule_match policy_match(const struct policy *policy, const struct policy_gemm *gemm);

/* Whether some rule moves eager GEMMs, and has this action. */
bool policy_moves_eager_gemms(const struct policy *policy, enum policy_action action);

/* The words that a rule would use, such as "bf16", "gemm_ex" and "tn". */
const char *policy_dtype_name(enum policy_dtype dtype);
const char *policy_entry_name(enum policy_entry entry);
const char *policy_transposes_name(enum policy_transposes transposes);
const char *policy_part_name(enum policy_part part);
const char *policy_hint_name(enum policy_hint hint);
const char *policy_branches_name(enum policy_branches branches);

#endif
