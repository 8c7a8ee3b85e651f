/* A mixture of experts: many independent GEMMs in a row, and then their weighted sum. */
#include "examples/decoder/check.h"
#include "examples/decoder/model.h"

enum {
    EXPERT_COUNT = 48
};

struct experts {
    struct linear experts[EXPERT_COUNT];
    struct matrix shift, normed, combined;
    struct matrix results; /* a band of columns for each expert */
};

static void *create(const struct blas *blas, struct arena *arena, const struct dimensions *size) {
    struct experts *model = allocate_on_host(sizeof *model);
    for (int i = 0; i < EXPERT_COUNT; i++) {
        model->experts[i] = linear_new(blas, arena, size->hidden, size->expert_width);
    }
    model->shift = matrix_new_random(arena, size->hidden, size->tokens, 1);
    model->normed = matrix_new(arena, size->hidden, size->tokens);
    model->combined = matrix_new(arena, size->expert_width, size->tokens);
    model->results = matrix_new(arena, size->expert_width, size->tokens * EXPERT_COUNT);
    return model;
}

static struct matrix result_of(const struct experts *model, int expert) {
    int tokens = model->normed.columns;
    return matrix_columns(model->results, expert * tokens, tokens);
}

/* No two are equal, so that swapped results change the sum. */
static float share_of(int expert) {
    return 0.1F + 0.002F * (float)expert;
}

static void step(const void *state, const struct blas *blas, struct matrix input) {
    const struct experts *model = state;
    blas_mix(blas, 0.9F, input, 0.4F, model->shift, model->normed);
    for (int i = 0; i < EXPERT_COUNT; i++) {
        blas_linear(blas, &model->experts[i], model->normed, result_of(model, i));
    }
    blas_mix(blas, share_of(0), result_of(model, 0), share_of(1), result_of(model, 1),
             model->combined);
    for (int i = 2; i < EXPERT_COUNT; i++) {
        blas_add(blas, share_of(i), result_of(model, i), model->combined);
    }
}

static void digest(const void *state, struct digest *digest, cudaStream_t stream) {
    const struct experts *model = state;
    digest_add(digest, model->results, stream);
    digest_add(digest, model->combined, stream);
}

const struct model experts_model = {"experts", create, step, digest};
