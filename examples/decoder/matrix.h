/* Column-major matrices in device memory: making, filling and hashing them. */
#ifndef DECODER_MATRIX_H
#define DECODER_MATRIX_H

#include <cuda_runtime_api.h>
#include <library_types.h>
#include <stdint.h>

struct matrix {
    void *data;
    int rows, columns;
    cudaDataType type;
};

/* Owns matrices, so that they are freed together, and seeds their contents. */
struct arena {
    cudaStream_t stream;
    cudaDataType type;
    uint64_t random_state;
    struct allocation *allocations;
};

/* A running summary of every value that was added to it. */
struct digest {
    uint64_t hash;
    uint64_t count;
    double sum_of_squares;
};

#define DIGEST_EMPTY ((struct digest){.hash = UINT64_C(0xcbf29ce484222325)})

/* Starts as NaNs, so that reading it before it is written shows in the results. */
struct matrix matrix_new(struct arena *arena, int rows, int columns);
struct matrix matrix_new_random(struct arena *arena, int rows, int columns, float deviation);
void arena_free(struct arena *arena);

size_t matrix_bytes(struct matrix matrix);
struct matrix matrix_columns(struct matrix matrix, int first, int count);

/* These two wait for the stream. No random value is zero. */
void matrix_randomize(struct arena *arena, struct matrix matrix, float deviation);
void digest_add(struct digest *digest, struct matrix matrix, cudaStream_t stream);

#endif
