// Many tokens through a Llama's GEMMs and norms. Attention is left out: q stands for its result.
#include "benchmarks/native/cases.h"
#include "benchmarks/native/kernels.h"
#include "benchmarks/native/loop.h"
#include "benchmarks/native/reference.h"

namespace {

class Prefill : public Loop {
  public:
    explicit Prefill(const Options &options)
        : shape(options), model(Model::shared(shape, Placement::generated)),
          tokens(options.number("tokens")) {
        weight_bytes = shape.layers * model->layer_bytes();
        allocate(for_all(shape.hidden), shape.hidden);
        for (bf16 **vectors : {&residual, &normed, &q, &delta}) {
            *vectors = memory.take<bf16>(for_all(shape.hidden));
        }
        k = memory.take<bf16>(for_all(shape.kv_width()));
        v = memory.take<bf16>(for_all(shape.kv_width()));
        gate = memory.take<bf16>(for_all(shape.feed_forward));
        up = memory.take<bf16>(for_all(shape.feed_forward));
        check_first_layer();
        prepare(options);
    }

  private:
    size_t for_all(int width) const {
        return static_cast<size_t>(tokens) * width;
    }

    template <class T> T *last_token(T *vectors) const {
        return vectors + for_all(shape.hidden) - shape.hidden;
    }

    void run_layers(int count) {
        take_input(residual);
        for (int i = 0; i < count; i++) {
            const Layer &layer = model->layers[i];
            add_and_norm(residual, i == 0 ? nullptr : delta, layer.attention_norm, normed,
                         shape.hidden, tokens);
            home().multiply(layer.q, normed, q, tokens);
            home().multiply(layer.k, normed, k, tokens);
            home().multiply(layer.v, normed, v, tokens);
            home().multiply(layer.output, q, delta, tokens);
            add_and_norm(residual, delta, layer.feed_forward_norm, normed, shape.hidden, tokens);
            home().multiply(layer.gate, normed, gate, tokens);
            home().multiply(layer.up, normed, up, tokens);
            silu_and_multiply(gate, up, gate, for_all(shape.feed_forward));
            home().multiply(layer.down, gate, delta, tokens);
        }
        add_and_norm(last_token(residual), last_token(delta), model->final_norm, output,
                     shape.hidden, 1);
    }

    void step() override {
        run_layers(shape.layers);
    }

    void check_first_layer() {
        using namespace reference;
        run_layers(1);
        const Layer &layer = model->layers[0];
        const Vector in = download(last_token(input), shape.hidden);
        const Vector out =
            after_attention(layer, in, product(layer.q, norm(in, layer.attention_norm)));
        expect_close("the last token", download(output, shape.hidden),
                     norm(out, model->final_norm));
    }

    const Shape shape;
    const std::shared_ptr<const Model> model;
    const int tokens;
    bf16 *residual, *normed, *q, *k, *v, *delta, *gate, *up;
};

} // namespace

std::unique_ptr<Case> build_prefill(const Options &options) {
    return std::make_unique<Prefill>(options);
}
