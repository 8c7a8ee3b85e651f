#include "examples/decoder/matrix.h"

#include <math.h>
#include <string.h>

#include "examples/decoder/check.h"
#include "examples/decoder/numbers.h"

struct allocation {
    void *data;
    struct allocation *next;
};

size_t matrix_bytes(struct matrix matrix) {
    return (size_t)matrix.rows * (size_t)matrix.columns * number_size(matrix.type);
}

struct matrix matrix_columns(struct matrix matrix, int first, int count) {
    matrix.columns = first;
    matrix.data = (char *)matrix.data + matrix_bytes(matrix);
    matrix.columns = count;
    return matrix;
}

struct matrix matrix_new(struct arena *arena, int rows, int columns) {
    struct matrix matrix = {.rows = rows, .columns = columns, .type = arena->type};
    CHECK(cudaMalloc(&matrix.data, matrix_bytes(matrix)));
    CHECK(cudaMemsetAsync(matrix.data, 0xff, matrix_bytes(matrix), arena->stream));
    struct allocation *allocation = allocate_on_host(sizeof *allocation);
    *allocation = (struct allocation){matrix.data, arena->allocations};
    arena->allocations = allocation;
    return matrix;
}

struct matrix matrix_new_random(struct arena *arena, int rows, int columns, float deviation) {
    struct matrix matrix = matrix_new(arena, rows, columns);
    matrix_randomize(arena, matrix, deviation);
    return matrix;
}

void arena_free(struct arena *arena) {
    while (arena->allocations) {
        struct allocation *allocation = arena->allocations;
        arena->allocations = allocation->next;
        CHECK(cudaFree(allocation->data));
        free(allocation);
    }
}

/* Knuth's 64-bit linear congruential generator, of which only the top bits are good. */
static uint8_t random_byte(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint8_t)(*state >> 56);
}

void matrix_randomize(struct arena *arena, struct matrix matrix, float deviation) {
    /* Drawing from evenly spaced levels is far quicker than converting each value. */
    enum {
        LEVEL_COUNT = UINT8_MAX + 1
    };
    char levels[LEVEL_COUNT][sizeof(float)] = {0};
    for (int level = 0; level < LEVEL_COUNT; level++) {
        float uniform = (float)(2 * level + 1 - LEVEL_COUNT) / LEVEL_COUNT;
        number_store(matrix.type, levels[level], uniform * sqrtf(3) * deviation);
    }
    /* A copy of fixed size is quicker too. What it spills is overwritten by the next element. */
    size_t bytes = matrix_bytes(matrix);
    size_t element_size = number_size(matrix.type);
    char *values = allocate_on_host(bytes + sizeof *levels);
    uint64_t state = arena->random_state;
    for (size_t offset = 0; offset < bytes; offset += element_size) {
        memcpy(values + offset, levels[random_byte(&state)], sizeof *levels);
    }
    arena->random_state = state;
    CHECK(cudaMemcpyAsync(matrix.data, values, bytes, cudaMemcpyHostToDevice, arena->stream));
    CHECK(cudaStreamSynchronize(arena->stream));
    free(values);
}

void digest_add(struct digest *digest, struct matrix matrix, cudaStream_t stream) {
    size_t bytes = matrix_bytes(matrix);
    uint8_t *values = allocate_on_host(bytes);
    CHECK(cudaMemcpyAsync(values, matrix.data, bytes, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaStreamSynchronize(stream));
    for (size_t offset = 0; offset < bytes; offset++) {
        digest->hash = (digest->hash ^ values[offset]) * UINT64_C(0x100000001b3); /* FNV-1a */
    }
    for (size_t offset = 0; offset < bytes; offset += number_size(matrix.type)) {
        double value = number_load(matrix.type, values + offset);
        digest->sum_of_squares += value * value;
        digest->count++;
    }
    free(values);
}
