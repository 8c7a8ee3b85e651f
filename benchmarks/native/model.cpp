#include "benchmarks/native/model.h"

#include "benchmarks/native/kernels.h"
#include "benchmarks/native/random.h"

#include <algorithm>
#include <cmath>
#include <cstring>

// Scores of this size single out a few tokens, so that attention shows in the results.
static constexpr float key_scale = 2;
static constexpr size_t host_pattern_length = 100003; // a prime, so that rows differ

Shape::Shape(const Options &options)
    : layers(options.number("layers")), hidden(options.number("hidden")),
      feed_forward(options.number("feed_forward")), heads(options.number("heads")),
      kv_heads(options.number("kv_heads")), vocabulary(options.number("vocabulary")),
      context(options.number("context")) {
    require(hidden % heads == 0 && head_size() % pack_size == 0,
            "hidden must be a multiple of 8 times heads");
    require(heads % kv_heads == 0, "heads must be a multiple of kv_heads");
    require(feed_forward % pack_size == 0, "feed_forward must be a multiple of 8");
    require(context % chunk_tokens == 0, "context must be a multiple of 64");
}

uint64_t Model::layer_bytes() const {
    uint64_t rows = 2 * (shape.hidden + shape.kv_width()) + 3 * shape.feed_forward;
    return rows * shape.hidden * sizeof(bf16);
}

// Drawing a billion values would take the host seconds, so it repeats a pattern.
static void fill_on_host(bf16 *out, size_t count, uint32_t seed, float scale) {
    std::vector<bf16> pattern(std::min(count, host_pattern_length));
    for (size_t i = 0; i < pattern.size(); i++) {
        pattern[i] = __float2bfloat16(scale * random_value(seed, i));
    }
    for (size_t done = 0; done < count; done += pattern.size()) {
        std::copy_n(pattern.data(), std::min(pattern.size(), count - done), out + done);
    }
}

Matrix Model::new_matrix(int rows, int columns) {
    Matrix matrix = {unused_space, rows, columns};
    if (placement == Placement::uploaded) {
        unused_space += matrix.count();
    } else {
        matrix.data = memory.take<bf16>(matrix.count(), placement == Placement::managed);
    }
    return matrix;
}

void Model::fill(Matrix matrix) {
    float scale = 1 / std::sqrt(static_cast<float>(matrix.columns));
    seed++;
    switch (placement) {
    case Placement::generated:
        fill_random(matrix.data, matrix.count(), seed, scale);
        break;
    case Placement::uploaded:
        staging.resize(std::max(staging.size(), matrix.count()));
        fill_on_host(staging.data(), matrix.count(), seed, scale);
        copy_to_device(matrix.data, staging.data(), matrix.bytes());
        break;
    case Placement::managed:
        fill_on_host(matrix.data, matrix.count(), seed, scale);
        break;
    }
}

bf16 *Model::new_vector(size_t count, float scale, float mean) {
    bf16 *vector = memory.take<bf16>(count);
    fill_random(vector, count, ++seed, scale, mean);
    return vector;
}

// A program that takes more managed memory than the card has free can hang it.
static void require_room_for_managed(uint64_t bytes) {
    size_t free_bytes = 0, total_bytes = 0;
    CHECK(cudaMemGetInfo(&free_bytes, &total_bytes));
    require(bytes <= free_bytes / 4, "managed weights must fit in a quarter of the free memory");
    require(device_attribute(cudaDevAttrConcurrentManagedAccess) != 0,
            "this GPU does not migrate managed memory on demand");
}

Model::Model(const Shape &shape, Placement placement) : shape(shape), placement(placement) {
    const int hidden = shape.hidden, kv_width = shape.kv_width(), wide = shape.feed_forward;
    const uint64_t bytes =
        shape.layers * layer_bytes() + Matrix{nullptr, shape.vocabulary, hidden}.bytes();
    if (placement == Placement::uploaded) {
        unused_space = memory.take<bf16>(bytes / sizeof(bf16));
    } else if (placement == Placement::managed) {
        require_room_for_managed(bytes);
    }
    layers.resize(shape.layers);
    for (Layer &layer : layers) {
        layer.qkv = new_matrix(hidden + 2 * kv_width, hidden);
        layer.q = layer.qkv.band(0, hidden);
        layer.k = layer.qkv.band(hidden, kv_width);
        layer.v = layer.qkv.band(hidden + kv_width, kv_width);
        layer.output = new_matrix(hidden, hidden);
        layer.gate_up = new_matrix(2 * wide, hidden);
        layer.gate = layer.gate_up.band(0, wide);
        layer.up = layer.gate_up.band(wide, wide);
        layer.down = new_matrix(hidden, wide);
        for (Matrix matrix :
             {layer.q, layer.k, layer.v, layer.output, layer.gate, layer.up, layer.down}) {
            fill(matrix);
        }
        layer.attention_norm = new_vector(hidden, 0.2F, 1);
        layer.feed_forward_norm = new_vector(hidden, 0.2F, 1);
        layer.keys = new_vector(static_cast<size_t>(shape.context) * kv_width, key_scale, 0);
        layer.values = new_vector(static_cast<size_t>(shape.context) * kv_width, 1, 0);
    }
    final_norm = new_vector(hidden, 0.2F, 1);
    head = new_matrix(shape.vocabulary, hidden);
    fill(head);
    staging = std::vector<bf16>();
    CHECK(cudaStreamSynchronize(home().stream));
}

std::shared_ptr<const Model> Model::shared(const Shape &shape, Placement placement) {
    static std::weak_ptr<const Model> latest;
    std::shared_ptr<const Model> model = latest.lock();
    if (!model || model->placement != placement || memcmp(&model->shape, &shape, sizeof shape)) {
        latest = model = std::make_shared<const Model>(shape, placement);
    }
    return model;
}
