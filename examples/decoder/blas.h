/* The model's operations, as cuBLAS calls on one stream with one shared workspace. */
#ifndef DECODER_BLAS_H
#define DECODER_BLAS_H

#include <cublasLt.h>
#include <cublas_v2.h>

#include "examples/decoder/matrix.h"

enum gemm_kind {
    GEMM_SGEMM,  /* f32 */
    GEMM_HGEMM,  /* f16 */
    GEMM_GEMMEX, /* bf16 */
    GEMM_LT,     /* bf16, with a bias */
};

struct blas {
    enum gemm_kind kind;
    cudaDataType type;
    cudaStream_t stream;
    cublasHandle_t handle;
    cublasLtHandle_t lt_handle;
    void *workspace;
    size_t workspace_bytes;
};

/* The weight has a column for each output, as in PyTorch's memory. Only GEMM_LT has a bias. */
struct linear {
    struct matrix weight, bias;
};

struct blas blas_open(enum gemm_kind kind, size_t workspace_bytes);
void blas_close(const struct blas *blas);

/* Its outputs are about as large as its inputs. */
struct linear linear_new(const struct blas *blas, struct arena *arena, int inputs, int outputs);

/* Activations have a column for each token. */
void blas_linear(const struct blas *blas, const struct linear *linear, struct matrix in,
                 struct matrix out);

/* For each head, which is a band of rows: scores = keys' queries, and out = values scores. */
void blas_attention_scores(const struct blas *blas, int heads, struct matrix keys,
                           struct matrix queries, struct matrix scores);
void blas_attention_output(const struct blas *blas, int heads, struct matrix values,
                           struct matrix scores, struct matrix out);

/* x *= a */
void blas_scale(const struct blas *blas, float a, struct matrix x);

/* y += a x */
void blas_add(const struct blas *blas, float a, struct matrix x, struct matrix y);

/* out = a x + b y, where out is neither x nor y */
void blas_mix(const struct blas *blas, float a, struct matrix x, float b, struct matrix y,
              struct matrix out);

#endif
