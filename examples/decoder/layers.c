/* Decoder layers with the calls and dependencies of Llama's. Scaling and mixing stand in for the
 * norms, softmax and gating, with factors that keep every value near 1. */
#include <math.h>

#include "examples/decoder/check.h"
#include "examples/decoder/model.h"

struct layer {
    struct linear query, key, value, output, gate, up, down;
    struct matrix key_cache, value_cache;
};

/* The layers share their activations, as they would under a caching allocator. */
struct layers {
    struct dimensions size;
    struct matrix positions, residual, normed, queries, scores, attended, gate, up, branch;
    struct layer layers[];
};

static void *create(const struct blas *blas, struct arena *arena, const struct dimensions *size) {
    struct layers *model =
        allocate_on_host(sizeof *model + (size_t)size->layers * sizeof(struct layer));
    model->size = *size;
    model->positions = matrix_new_random(arena, size->hidden, size->tokens, 1);
    model->residual = matrix_new(arena, size->hidden, size->tokens);
    model->normed = matrix_new(arena, size->hidden, size->tokens);
    model->queries = matrix_new(arena, size->hidden, size->tokens);
    model->scores = matrix_new(arena, size->context, size->tokens * size->heads);
    model->attended = matrix_new(arena, size->hidden, size->tokens);
    model->gate = matrix_new(arena, size->feed_forward, size->tokens);
    model->up = matrix_new(arena, size->feed_forward, size->tokens);
    model->branch = matrix_new(arena, size->hidden, size->tokens);
    for (struct layer *layer = model->layers; layer != model->layers + size->layers; layer++) {
        layer->query = linear_new(blas, arena, size->hidden, size->hidden);
        layer->key = linear_new(blas, arena, size->hidden, size->hidden);
        layer->value = linear_new(blas, arena, size->hidden, size->hidden);
        layer->output = linear_new(blas, arena, size->hidden, size->hidden);
        layer->gate = linear_new(blas, arena, size->hidden, size->feed_forward);
        layer->up = linear_new(blas, arena, size->hidden, size->feed_forward);
        layer->down = linear_new(blas, arena, size->feed_forward, size->hidden);
        layer->key_cache = matrix_new_random(arena, size->hidden, size->context, 1);
        layer->value_cache = matrix_new_random(arena, size->hidden, size->context, 1);
    }
    return model;
}

static void normalize(const struct layers *model, const struct blas *blas) {
    blas_mix(blas, 0.9F, model->residual, 0.1F, model->positions, model->normed);
}

static void add_branch_to_residual(const struct layers *model, const struct blas *blas) {
    blas_scale(blas, 0.9F, model->residual);
    blas_add(blas, 0.4F, model->branch, model->residual);
}

static void attend(const struct layers *model, const struct layer *layer, const struct blas *blas) {
    const struct dimensions *size = &model->size;
    int first_new = size->context - size->tokens;
    struct matrix new_keys = matrix_columns(layer->key_cache, first_new, size->tokens);
    struct matrix new_values = matrix_columns(layer->value_cache, first_new, size->tokens);
    float head_size = (float)size->hidden / (float)size->heads;

    normalize(model, blas);
    blas_linear(blas, &layer->query, model->normed, model->queries);
    blas_linear(blas, &layer->key, model->normed, new_keys);
    blas_linear(blas, &layer->value, model->normed, new_values);
    blas_add(blas, 0.2F, model->positions, model->queries);
    blas_add(blas, 0.2F, model->positions, new_keys);
    blas_attention_scores(blas, size->heads, layer->key_cache, model->queries, model->scores);
    blas_scale(blas, 1 / sqrtf(head_size * (float)size->context), model->scores);
    blas_attention_output(blas, size->heads, layer->value_cache, model->scores, model->attended);
    blas_linear(blas, &layer->output, model->attended, model->branch);
    add_branch_to_residual(model, blas);
}

static void feed_forward(const struct layers *model, const struct layer *layer,
                         const struct blas *blas) {
    normalize(model, blas);
    blas_linear(blas, &layer->gate, model->normed, model->gate);
    blas_linear(blas, &layer->up, model->normed, model->up);
    blas_scale(blas, 0.8F, model->gate);
    blas_add(blas, 0.6F, model->up, model->gate);
    blas_linear(blas, &layer->down, model->gate, model->branch);
    add_branch_to_residual(model, blas);
}

static void step(const void *state, const struct blas *blas, struct matrix input) {
    const struct layers *model = state;
    blas_mix(blas, 0.9F, input, 0.4F, model->positions, model->residual);
    for (int i = 0; i < model->size.layers; i++) {
        attend(model, &model->layers[i], blas);
        feed_forward(model, &model->layers[i], blas);
    }
}

/* Rounding can hide a small error on its way to the residual, so the caches count too. */
static void digest(const void *state, struct digest *digest, cudaStream_t stream) {
    const struct layers *model = state;
    digest_add(digest, model->residual, stream);
    for (int i = 0; i < model->size.layers; i++) {
        int first_new = model->size.context - model->size.tokens;
        digest_add(digest,
                   matrix_columns(model->layers[i].key_cache, first_new, model->size.tokens),
                   stream);
        digest_add(digest,
                   matrix_columns(model->layers[i].value_cache, first_new, model->size.tokens),
                   stream);
    }
}

const struct model layers_model = {"layers", create, step, digest};
