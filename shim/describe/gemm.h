/* A GEMM as the rest of the shim sees it, whichever entry point it came through. */
#ifndef SIDESTREAM_DESCRIBE_GEMM_H
#define SIDESTREAM_DESCRIBE_GEMM_H

#include "policy/policy.h"
#include "shim/describe/handles.h"
#include "shim/process/stats.h"
#include "shim/schedule/footprint.h"

struct gemm {
    CUstream stream; /* NULL if the handle is unknown */
    struct policy_gemm shape;
    int64_t batch;
    struct footprint footprint; /* A, then B, then the rest; without the scratch */
    struct scratch scratch;
    bool has_handle; /* an Lt handle holds no state, and so needs no stand-in */
    struct handle_state handle;
};

/* Where to run a GEMM instead. */
struct placement {
    cublasHandle_t handle; /* with its stream and workspace set; unused for Lt */
    CUstream stream;
    void *workspace;
};

/* An intercepted call. A wrapper embeds this at the start of a struct with its arguments. */
struct gemm_call {
    /* Always sets the stream. Returns STAT_NONE, or why the rest cannot be known. */
    enum stat_counter (*describe)(const struct gemm_call *call, struct gemm *gemm);
    /* With no placement, exactly as the program wrote it. */
    cublasStatus_t (*issue)(const struct gemm_call *call, const struct placement *placement);
};

/* A column-major matrix as it is stored, and its copies in a batch. Counted in elements. */
struct matrix {
    const void *address;
    cudaDataType type;
    int64_t rows, columns, leading;
    int64_t batch_stride;
};

/* Zero for a type whose elements are not whole bytes, or that the shim does not know. */
int64_t data_type_size(cudaDataType type);

enum policy_dtype data_type_for_policy(cudaDataType type);

/* Returns STAT_NONE, or why the GEMM must stay inline. */
enum stat_counter gemm_add_matrix(struct gemm *gemm, enum access access, struct matrix matrix);

/* A line at the debug level: the shape, for writing rules, and the lane. */
void gemm_log_lane(const struct gemm *gemm, uint32_t lane);

/* Adds alpha and beta, for when they lie in device memory. */
enum stat_counter gemm_add_scalars(struct gemm *gemm, const void *alpha, const void *beta,
                                   int64_t size);

#endif
