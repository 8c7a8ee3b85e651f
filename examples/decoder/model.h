/* What the program can run: decoder layers, and a loop over experts. */
#ifndef DECODER_MODEL_H
#define DECODER_MODEL_H

#include "examples/decoder/blas.h"

struct dimensions {
    int tokens, hidden;
    int layers, heads, context, feed_forward;
    int expert_width;
    size_t workspace_bytes;
};

struct model {
    const char *name;
    /* Returns the model's state, one block that the caller frees. Matrices belong to the arena. */
    void *(*create)(const struct blas *blas, struct arena *arena, const struct dimensions *size);
    /* Only queues work, so it can be captured. */
    void (*step)(const void *state, const struct blas *blas, struct matrix input);
    void (*digest)(const void *state, struct digest *digest, cudaStream_t stream);
};

extern const struct model layers_model, experts_model;

#endif
