// The worker for the benchmarks that need only CUDA and cuBLAS. It knows nothing of the shim.
#include "benchmarks/native/cases.h"

int main() {
    return serve([](const Options &options) {
        static const std::map<std::string, decltype(&build_decode)> builders = {
            {"bandwidth", build_bandwidth},
            {"decode", build_decode},
            {"experts", build_experts},
            {"prefill", build_prefill},
        };
        require(builders.count(options.kind) != 0, "there is no case '" + options.kind + "'");
        return builders.at(options.kind)(options);
    });
}
