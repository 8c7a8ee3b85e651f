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
    POLICY_MAX_LANES = 16,
    POLICY_MESSAGE_SIZE = 1024,
};

#define POLICY_BYTES_AUTO UINT64_MAX

enum policy_dtype {
    POLICY_DTYPE_F16,
    POLICY_DTYPE_BF16,
    POLICY_DTYPE_F32,
    POLICY_DTYPE_F64,
    POLICY_DTYPE_FP8,
    POLICY_DTYPE_INT8,
    POLICY_DTYPE_OTHER, /* matched only by a rule that names no dtype */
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

enum policy_prefetch {
    POLICY_PREFETCH_AUTO,
    POLICY_PREFETCH_ON,
    POLICY_PREFETCH_OFF,
};

/* A GEMM as cuBLAS sees it: the result has m rows and n columns, and dtype is that of A. */
struct policy_gemm {
    uint64_t m, n, k;
    enum policy_dtype dtype;
    enum policy_mode mode;
};

struct policy_verdict {
    enum policy_action action;
    enum policy_prefetch prefetch;
};

struct policy_rule;

struct policy {
    uint32_t version;
    uint32_t lanes;
    uint64_t workspace_budget;
    uint64_t prefetch_max_bytes; /* or POLICY_BYTES_AUTO */
    struct policy_rule *rules;
    size_t rule_count;
};

/* The policy of a user who wrote none. */
void policy_init(struct policy *policy);

/* Names the policy file in force: SIDESTREAM_POLICY whether or not it exists, else the first of
 * the default places that exists. False when there is none. */
bool policy_locate(char *path, size_t size);

/* On failure, `message` says "file:line: cause" and `policy` is as policy_init leaves it.
 * Line 0 stands for a file that could not be read at all. */
bool policy_load(struct policy *policy, const char *path, char message[POLICY_MESSAGE_SIZE]);

void policy_free(struct policy *policy);

/* The first matching rule's verdict; auto for both when none matches. */
struct policy_verdict policy_match(const struct policy *policy, const struct policy_gemm *gemm);

/* Whether some rule says `action = reroute` and can match in this mode. */
bool policy_forces_reroute(const struct policy *policy, enum policy_mode mode);

#endif
