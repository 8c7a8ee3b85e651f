// The worker for llama.cpp. scripts/gpu-check compiles it against the installation that it finds.
#include "benchmarks/native/protocol.h"

#include <llama.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <random>

namespace {

constexpr int untimed_steps = 2;

// Each step gives every sequence one token, and waits for the logits as a server does.
class Decode : public Case {
  public:
    Decode(llama_model *model, const Options &options)
        : sequences(options.number("batch")), prompt(options.number("prompt")),
          vocabulary(llama_vocab_n_tokens(llama_model_get_vocab(model))),
          batch(llama_batch_init(std::max(prompt, sequences), 0, 1)) {
        llama_context_params settings = llama_context_default_params();
        settings.n_ctx = sequences * options.number("context");
        settings.n_seq_max = sequences;
        context = llama_init_from_model(model, settings);
        require(context != nullptr, "llama.cpp could not make a context");
        // A step reads next to nothing of the embeddings.
        double unread = 1.0 * vocabulary * llama_model_n_embd(model) / llama_model_n_params(model);
        weight_bytes = static_cast<uint64_t>((1 - unread) * llama_model_size(model));
        for (int sequence = 0; sequence < sequences; sequence++) {
            for (int position = 0; position < prompt; position++) {
                add_token(sequence, position, position == prompt - 1);
            }
            decode();
        }
    }

    ~Decode() override {
        llama_batch_free(batch);
        llama_free(context);
    }

    Outcome run(int steps, uint32_t seed) override {
        Outcome outcome;
        dice.seed(seed);
        for (int sequence = 0; sequence < sequences; sequence++) {
            require(llama_memory_seq_rm(llama_get_memory(context), sequence, prompt, -1),
                    "llama.cpp could not go back to the prompt");
        }
        for (int step = 0; step < untimed_steps + steps; step++) {
            auto started = std::chrono::steady_clock::now();
            for (int sequence = 0; sequence < sequences; sequence++) {
                add_token(sequence, prompt + step, true);
            }
            decode();
            std::chrono::duration<double, std::micro> taken =
                std::chrono::steady_clock::now() - started;
            if (step >= untimed_steps) {
                outcome.microseconds.push_back(taken.count());
            }
        }
        outcome.hash = hash_logits();
        return outcome;
    }

  private:
    void add_token(int sequence, int position, bool wants_logits) {
        const int i = batch.n_tokens++;
        batch.token[i] = static_cast<llama_token>(dice() % vocabulary);
        batch.pos[i] = position;
        batch.n_seq_id[i] = 1;
        batch.seq_id[i][0] = sequence;
        batch.logits[i] = wants_logits;
    }

    void decode() {
        require(llama_decode(context, batch) == 0, "llama_decode failed");
        llama_synchronize(context);
        batch.n_tokens = 0;
    }

    uint64_t hash_logits() const {
        const float *logits = llama_get_logits(context);
        const size_t count = static_cast<size_t>(sequences) * vocabulary;
        double size = 0;
        for (size_t i = 0; i < count; i++) {
            size += std::fabs(logits[i]);
        }
        require(std::isnormal(size) || getenv("SIDESTREAM_SIM") != nullptr,
                "the logits are all zero, or not all finite");
        return hash_bytes(logits, count * sizeof *logits);
    }

    const int sequences, prompt, vocabulary;
    llama_batch batch;
    llama_context *context = nullptr;
    std::mt19937 dice;
};

llama_model *load(const std::string &path) {
    ggml_backend_load_all();
    llama_backend_init();
    require(ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_GPU) != nullptr,
            "this llama.cpp finds no GPU");
    llama_model_params settings = llama_model_default_params();
    settings.n_gpu_layers = 999;
    settings.split_mode = LLAMA_SPLIT_MODE_NONE;
    llama_model *model = llama_model_load_from_file(path.c_str(), settings);
    require(model != nullptr, "llama.cpp could not load " + path);
    return model;
}

} // namespace

int main(int argc, char **argv) {
    return serve([&](const Options &options) {
        require(argc == 2, "usage: llama_cpp_worker MODEL.gguf");
        static llama_model *model = load(argv[1]);
        return std::make_unique<Decode>(model, options);
    });
}
