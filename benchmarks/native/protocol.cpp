#include "benchmarks/native/protocol.h"

#include <cinttypes>
#include <cstdio>
#include <iostream>
#include <sstream>
#include <stdexcept>

void require(bool condition, const std::string &complaint) {
    if (!condition) {
        throw std::runtime_error(complaint);
    }
}

Options::Options(const std::string &text) {
    std::istringstream words(text);
    words >> kind;
    for (std::string word; words >> word;) {
        size_t equals = word.find('=');
        require(equals != std::string::npos, "'" + word + "' is not KEY=VALUE");
        values[word.substr(0, equals)] = word.substr(equals + 1);
    }
}

bool Options::has(const std::string &key) const {
    return values.count(key) != 0;
}

const std::string &Options::text(const std::string &key) const {
    require(has(key), kind + " needs a value for " + key);
    return values.at(key);
}

int Options::number(const std::string &key) const {
    std::istringstream digits(text(key));
    int value = 0;
    require(digits >> value && digits.eof() && value > 0, key + " must be a number from 1 up");
    return value;
}

std::string Options::choice(const std::string &key,
                            std::initializer_list<const char *> allowed) const {
    for (const char *name : allowed) {
        if (text(key) == name) {
            return name;
        }
    }
    throw std::runtime_error(key + " cannot be '" + text(key) + "'");
}

uint64_t hash_bytes(const void *data, size_t bytes, uint64_t hash) {
    for (size_t i = 0; i < bytes; i++) {
        hash = (hash ^ static_cast<const uint8_t *>(data)[i]) * 0x100000001b3;
    }
    return hash;
}

static void reply(const Outcome &outcome, uint64_t weight_bytes) {
    printf("\nreply {\"hash\": \"%016" PRIx64 "\", \"weight_bytes\": %" PRIu64
           ", \"microseconds\": [",
           outcome.hash, weight_bytes);
    for (size_t i = 0; i < outcome.microseconds.size(); i++) {
        printf("%s%.3f", i == 0 ? "" : ", ", outcome.microseconds[i]);
    }
    puts("]}");
    fflush(stdout);
}

int serve(const std::function<std::unique_ptr<Case>(const Options &)> &build) {
    try {
        std::map<std::string, std::unique_ptr<Case>> cases;
        for (std::string line; std::getline(std::cin, line);) {
            if (line == "drop") {
                cases.clear();
                reply({}, 0);
                continue;
            }
            std::istringstream request(line);
            int steps = 0;
            uint32_t seed = 0;
            std::string name;
            require(request >> steps >> seed && std::getline(request, name) && steps >= 0,
                    "a request is STEPS SEED KIND KEY=VALUE..., and not '" + line + "'");
            std::unique_ptr<Case> &chosen = cases[name];
            if (!chosen) {
                chosen = build(Options(name));
            }
            reply(steps > 0 ? chosen->run(steps, seed) : Outcome{}, chosen->weight_bytes);
        }
        return 0;
    } catch (const std::exception &error) {
        fprintf(stderr, "%s\n", error.what());
        return 1;
    }
}
