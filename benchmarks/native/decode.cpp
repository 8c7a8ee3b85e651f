// One token through a Llama, with the kernels of transformers, of a server, or of llama.cpp.
#include "benchmarks/native/cases.h"
#include "benchmarks/native/hand_prefetch.h"
#include "benchmarks/native/loop.h"
#include "benchmarks/native/reference.h"

#include <algorithm>
#include <cmath>

namespace {

constexpr double rope_base = 500000;
constexpr int checked_logits = 256;

enum class Form {
    unfused, // cuBLAS for each weight, and a kernel for each operator
    fused,   // cuBLAS for q, k and v at once, and for gate and up
    own,     // fused kernels between matrix-vector kernels of its own
};

Form form_of(const Options &options) {
    std::string name = options.choice("form", {"unfused", "fused", "own"});
    return name == "unfused" ? Form::unfused : name == "fused" ? Form::fused : Form::own;
}

class Decode : public Loop {
  public:
    Decode(const Options &options, Placement placement)
        : form(form_of(options)), shape(options), model(Model::shared(shape, placement)),
          hand(options) {
        require(form == Form::fused || !options.has("prefetch"), "prefetch needs form=fused");
        weight_bytes = shape.layers * model->layer_bytes() + model->head.bytes();
        allocate(shape.hidden, shape.vocabulary);
        for (bf16 **vector : {&residual, &normed, &attended, &delta}) {
            *vector = memory.take<bf16>(shape.hidden);
        }
        qkv = memory.take<bf16>(shape.hidden + 2 * shape.kv_width());
        gate = memory.take<bf16>(2 * shape.feed_forward);
        up = gate + shape.feed_forward;
        activated = form == Form::unfused ? gate : memory.take<bf16>(shape.feed_forward);
        scratch = memory.take<float>(3 * shape.hidden);
        partial = memory.take<float>(shape.context / chunk_tokens * shape.heads *
                                     (shape.head_size() + 2));
        upload_turns();
        check_first_layer();
        prepare(options);
    }

  protected:
    void step() override {
        run_layers(shape.layers);
    }

    const Form form;
    const Shape shape;
    std::shared_ptr<const Model> model;

  private:
    void upload_turns() {
        const int half = shape.head_size() / 2;
        host_turns.resize(2 * half);
        for (int i = 0; i < half; i++) {
            double angle = (shape.context - 1) * std::pow(rope_base, -1.0 * i / half);
            host_turns[i] = std::cos(angle);
            host_turns[half + i] = std::sin(angle);
        }
        turns = memory.take<float>(host_turns.size());
        copy_to_device(turns, host_turns.data(), host_turns.size() * sizeof(float));
    }

    void project(Matrix weight, const bf16 *in, bf16 *out) const {
        if (form == Form::own) {
            multiply_vector(weight, in, out);
        } else {
            home().multiply(weight, in, out);
        }
    }

    // Adds `term` to the residual first, if there is one. `next` is the weight that follows.
    void norm(const bf16 *term, const bf16 *weight, Matrix next, size_t loaded_bytes = 0) {
        if (form != Form::unfused) {
            add_and_norm(residual, term, weight, normed, shape.hidden, 1,
                         hand.place(next, hand.short_gap_bytes, loaded_bytes));
            return;
        }
        if (term != nullptr) {
            add(residual, term, shape.hidden);
        }
        norm_in_steps(residual, weight, normed, shape.hidden, scratch);
    }

    // What attention has time to load beyond the output's weight.
    size_t spare_bytes(const Layer &layer) const {
        return hand.long_gap_bytes - std::min(hand.long_gap_bytes, layer.output.bytes());
    }

    void attention(const Layer &layer) {
        if (form == Form::fused) {
            project(layer.qkv, normed, qkv);
        } else {
            project(layer.q, normed, qkv);
            project(layer.k, normed, qkv + shape.hidden);
            project(layer.v, normed, qkv + shape.hidden + shape.kv_width());
        }
        const Attention work = {shape.heads, shape.kv_heads, shape.head_size(), shape.context,
                                qkv,         layer.keys,     layer.values,      turns,
                                partial,     attended};
        if (form == Form::unfused) {
            rotate_and_store_in_steps(work, scratch);
        } else {
            rotate_and_store(work, hand.place(layer.output, hand.long_gap_bytes));
        }
        attend(work, hand.place(layer.gate_up, spare_bytes(layer)));
        project(layer.output, attended, delta);
    }

    void feed_forward(const Layer &layer) {
        if (form == Form::fused) {
            project(layer.gate_up, normed, gate);
        } else {
            project(layer.gate, normed, gate);
            if (form == Form::unfused) {
                silu(gate, shape.feed_forward);
            }
            project(layer.up, normed, up);
        }
        if (form == Form::unfused) {
            multiply(gate, up, shape.feed_forward);
        } else {
            silu_and_multiply(gate, up, activated, shape.feed_forward,
                              hand.place(layer.down, hand.short_gap_bytes));
        }
        project(layer.down, activated, delta);
    }

    void run_layers(int count) {
        take_input(residual);
        for (int i = 0; i < count; i++) {
            const Layer &layer = model->layers[i];
            norm(i == 0 ? nullptr : delta, layer.attention_norm, layer.qkv);
            attention(layer);
            norm(delta, layer.feed_forward_norm, layer.gate_up, spare_bytes(layer));
            feed_forward(layer);
        }
        norm(delta, model->final_norm, model->head);
        project(model->head, normed, output);
        hand.end_step();
    }

    Vector newest_in(const bf16 *cache) const {
        Vector newest;
        for (size_t head = 1; head <= static_cast<size_t>(shape.kv_heads); head++) {
            const size_t size = shape.head_size();
            Vector one = download(cache + (head * shape.context - 1) * size, size);
            newest.insert(newest.end(), one.begin(), one.end());
        }
        return newest;
    }

    // The host's arithmetic takes about a second, so cases that differ only in their prefetches
    // are checked once. The one that is timed must match the plain run's hashes.
    void check_first_layer() {
        static std::map<Form, std::weak_ptr<const Model>> checked;
        if (checked[form].lock() == model) {
            return;
        }
        checked[form] = model;
        using namespace reference;
        run_layers(1);
        const Layer &layer = model->layers[0];
        const Vector in = download(input, shape.hidden);
        const Vector x = reference::norm(in, layer.attention_norm);
        expect_close("the new key", newest_in(layer.keys), rotate(product(layer.k, x), host_turns));
        expect_close("the new value", newest_in(layer.values), product(layer.v, x));
        const Vector mixed =
            reference::attention(shape, layer, rotate(product(layer.q, x), host_turns));
        expect_close("attention", download(attended, shape.hidden), mixed);
        const Vector out = after_attention(layer, in, mixed);
        expect_close("the layer's output", download(residual, shape.hidden), out);
        const int count = std::min(checked_logits, shape.vocabulary);
        const int first = shape.vocabulary - count;
        expect_close(
            "the logits", download(output + first, count),
            product(model->head.band(first, count), reference::norm(out, model->final_norm)));
    }

    HandPrefetch hand;
    Vector host_turns;
    bf16 *residual, *normed, *qkv, *attended, *delta, *gate, *up, *activated;
    float *turns, *partial, *scratch;
};

// Every step is the first over new weights, which the host has just written.
class ManagedDecode : public Decode {
  public:
    explicit ManagedDecode(const Options &options) : Decode(options, Placement::managed) {
        options.choice("mode", {"eager"});
    }

    Outcome run(int steps, uint32_t seed) override {
        Outcome outcome;
        seed_input(seed);
        for (int i = 0; i < steps; i++) {
            model.reset();
            model = std::make_shared<const Model>(shape, Placement::managed);
            outcome.microseconds.push_back(microseconds_for([&] { step(); }));
        }
        outcome.hash = hash_output();
        return outcome;
    }
};

} // namespace

std::unique_ptr<Case> build_decode(const Options &options) {
    std::string weights = options.choice("weights", {"generated", "uploaded", "managed"});
    if (weights == "managed") {
        return std::make_unique<ManagedDecode>(options);
    }
    return std::make_unique<Decode>(options, weights == "uploaded" ? Placement::uploaded
                                                                   : Placement::generated);
}
