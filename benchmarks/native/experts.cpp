// Small independent GEMMs, each with a few tokens: in a loop, on a pool of streams, or grouped.
#include "benchmarks/native/cases.h"
#include "benchmarks/native/kernels.h"
#include "benchmarks/native/loop.h"
#include "benchmarks/native/reference.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace {

constexpr size_t pool_streams = 16;
constexpr int most_tokens = 8;
constexpr int checked_rows = 8;

struct Expert {
    Matrix weight;
    int tokens;
    bf16 *in, *out;
    int most_tokens;
};

// One group for each number of tokens. The addresses are uploaded once, outside the timed steps.
class Grouped {
  public:
    Grouped(std::vector<Expert> experts, Memory &memory) {
        std::stable_sort(experts.begin(), experts.end(),
                         [](const Expert &a, const Expert &b) { return a.tokens < b.tokens; });
        const size_t count = experts.size();
        std::vector<void *> addresses(3 * count);
        for (size_t i = 0; i < count; i++) {
            addresses[i] = experts[i].weight.data;
            addresses[count + i] = experts[i].in;
            addresses[2 * count + i] = experts[i].out;
            if (tokens.empty() || tokens.back() != experts[i].tokens) {
                tokens.push_back(experts[i].tokens);
                members.push_back(0);
            }
            members.back()++;
        }
        weights = memory.take<void *>(addresses.size());
        ins = weights + count;
        outs = ins + count;
        copy_to_device(weights, addresses.data(), addresses.size() * sizeof(void *));
        rows.assign(tokens.size(), experts[0].weight.rows);
        columns.assign(tokens.size(), experts[0].weight.columns);
        transposed.assign(tokens.size(), CUBLAS_OP_T);
        straight.assign(tokens.size(), CUBLAS_OP_N);
        ones.assign(tokens.size(), 1);
        zeros.assign(tokens.size(), 0);
    }

    void multiply() const {
        CHECK(cublasGemmGroupedBatchedEx(
            home().handle, transposed.data(), straight.data(), rows.data(), tokens.data(),
            columns.data(), ones.data(), weights, CUDA_R_16BF, columns.data(), ins, CUDA_R_16BF,
            columns.data(), zeros.data(), outs, CUDA_R_16BF, rows.data(),
            static_cast<int>(tokens.size()), members.data(), CUBLAS_COMPUTE_32F));
    }

  private:
    std::vector<int> rows, columns, tokens, members;
    std::vector<cublasOperation_t> transposed, straight;
    std::vector<float> ones, zeros;
    void **weights, **ins, **outs;
};

class Experts : public Loop {
  public:
    explicit Experts(const Options &options) : experts(options.number("experts")) {
        const int hidden = options.number("hidden"), width = options.number("width");
        require(hidden % pack_size == 0 && width % pack_size == 0,
                "hidden and width must be multiples of 8");
        size_t tokens = 0;
        for (size_t i = 0; i < experts.size(); i++) {
            // Every stream of a pool gets each load in turn.
            tokens += experts[i].tokens = experts[i].most_tokens =
                1 + (3 * i + i / pool_streams) % most_tokens;
        }
        allocate(tokens * hidden, tokens * width);
        output_bytes = tokens * width * sizeof(bf16);
        counts_change =
            options.has("counts") && options.choice("counts", {"fixed", "changing"}) == "changing";
        routed = memory.take<bf16>(tokens * hidden);
        size_t first_token = 0;
        uint32_t seed = 0;
        for (Expert &expert : experts) {
            expert.weight = {nullptr, width, hidden};
            expert.weight.data = memory.take<bf16>(expert.weight.count());
            fill_random(expert.weight.data, expert.weight.count(), ++seed, 1 / std::sqrt(hidden));
            expert.in = routed + first_token * hidden;
            expert.out = output + first_token * width;
            first_token += expert.tokens;
            weight_bytes += expert.weight.bytes();
        }
        std::string form = options.choice("form", {"loop", "pool", "grouped"});
        require(!counts_change ||
                    (form != "grouped" && options.choice("mode", {"graph", "eager"}) == "eager"),
                "changing counts need an eager loop or pool");
        if (form == "pool") {
            pool.resize(pool_streams - 1);
        } else if (form == "grouped") {
            grouped = std::make_unique<Grouped>(experts, memory);
        }
        prepare(options);
        Experts::run(1, 0);
        check_last_rows();
    }

    Outcome run(int steps, uint32_t seed) override {
        router.seed(seed + 1);
        return Loop::run(steps, seed);
    }

  private:
    // As FastMoE's: each step has other counts, and an expert with no token has no GEMM.
    void route() {
        CHECK(cudaMemsetAsync(output, 0, output_bytes, home().stream));
        for (Expert &expert : experts) {
            expert.tokens = static_cast<int>(router() % (expert.most_tokens + 1));
        }
    }

    // The home stream is one of the pool. A step takes one event to fork, and one a stream to join.
    void step() override {
        take_input(routed);
        if (counts_change) {
            route();
        }
        if (grouped) {
            grouped->multiply();
            return;
        }
        if (!pool.empty()) {
            CHECK(cudaEventRecord(home().reached, home().stream));
        }
        for (size_t i = 0; i < experts.size(); i++) {
            const size_t turn = i % (pool.size() + 1);
            const Queue &queue = turn == 0 ? home() : pool[turn - 1];
            if (turn != 0 && turn == i) {
                CHECK(cudaStreamWaitEvent(queue.stream, home().reached, 0));
            }
            if (experts[i].tokens != 0) {
                queue.multiply(experts[i].weight, experts[i].in, experts[i].out, experts[i].tokens);
            }
        }
        for (size_t i = 0; i < std::min(pool.size(), experts.size() - 1); i++) {
            home().wait_for(pool[i]);
        }
    }

    void check_last_rows() const {
        Vector found, expected;
        for (const Expert &expert : experts) {
            const int rows = expert.weight.rows, columns = expert.weight.columns;
            for (int token = 0; token < expert.tokens; token++) {
                Vector got = download(expert.out + (token + 1) * rows - checked_rows, checked_rows);
                Vector wanted =
                    reference::product(expert.weight.band(rows - checked_rows, checked_rows),
                                       download(expert.in + token * columns, columns));
                found.insert(found.end(), got.begin(), got.end());
                expected.insert(expected.end(), wanted.begin(), wanted.end());
            }
        }
        expect_close("the experts' outputs", found, expected);
    }

    std::vector<Expert> experts;
    bf16 *routed;
    size_t output_bytes;
    bool counts_change;
    std::minstd_rand router;
    std::vector<Queue> pool;
    std::unique_ptr<Grouped> grouped;
};

} // namespace

std::unique_ptr<Case> build_experts(const Options &options) {
    return std::make_unique<Experts>(options);
}
