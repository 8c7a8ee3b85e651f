/* Copies a matmul's descriptors by their attributes, and makes new ones like them. The program may
 * change or destroy its own as soon as the call has returned. No state. */
#pragma once

#include "shim/describe/lt.h"
#include "shim/describe/lt_table.h"

enum {
    LT_MATRICES = 4,
    LT_OPERATION_VALUES = LENGTH(lt_matmul_attributes),
    LT_LAYOUT_VALUES = LENGTH(lt_layout_attributes),
};

struct lt_saved {
    struct lt_arguments arguments; /* whose descriptors only say which there were */
    cublasLtMatmulAlgo_t algorithm;
    int64_t operation[LT_OPERATION_VALUES];
    int64_t layouts[LT_MATRICES][LT_LAYOUT_VALUES];
};

/* For a described call. False if the library will not tell some attribute. */
bool lt_save(const struct lt_arguments *arguments, const struct blas_api *api,
             struct lt_saved *copy, struct saved_gemm *saved);

/* The arguments, with new descriptors and shifted operands. False if the library refuses. Discard
 * them either way. */
bool lt_restore(const struct lt_saved *copy, const uint64_t shifts[GEMM_OPERANDS],
                const struct blas_api *api, struct lt_arguments *arguments);
void lt_discard(const struct blas_api *api, struct lt_arguments *arguments);
