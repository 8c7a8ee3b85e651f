// A Llama's seeded random weights and its cache.
#ifndef BENCHMARKS_MODEL_H
#define BENCHMARKS_MODEL_H

#include "benchmarks/native/device.h"
#include "benchmarks/native/protocol.h"

struct Shape {
    explicit Shape(const Options &options);
    int head_size() const {
        return hidden / heads;
    }
    int kv_width() const {
        return kv_heads * head_size();
    }

    int layers, hidden, feed_forward, heads, kv_heads, vocabulary, context;
};

enum class Placement {
    generated, // on the GPU, one allocation for each matrix
    uploaded,  // one by one into a single allocation, as llama.cpp does
    managed,   // written by the host, so that they start there
};

struct Layer {
    Matrix qkv, q, k, v, output, gate_up, gate, up, down; // q, k, v, gate and up are bands
    bf16 *attention_norm, *feed_forward_norm, *keys, *values;
};

class Model {
  public:
    Model(const Shape &shape, Placement placement);
    // The cases of a process share the model while they ask for the same one.
    static std::shared_ptr<const Model> shared(const Shape &shape, Placement placement);
    uint64_t layer_bytes() const;

    const Shape shape;
    const Placement placement;
    std::vector<Layer> layers;
    bf16 *final_norm;
    Matrix head;

  private:
    Matrix new_matrix(int rows, int columns);
    void fill(Matrix matrix);
    bf16 *new_vector(size_t count, float scale, float mean);

    Memory memory;
    uint32_t seed = 0;
    bf16 *unused_space = nullptr; // of the single allocation
    std::vector<bf16> staging;
};

#endif
