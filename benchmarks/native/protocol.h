// The worker's side of the protocol in docs/performance.md. It knows nothing of CUDA.
#ifndef BENCHMARKS_PROTOCOL_H
#define BENCHMARKS_PROTOCOL_H

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <vector>

// A case as a request names it: a kind, and then words such as "layers=16".
class Options {
  public:
    explicit Options(const std::string &text);
    int number(const std::string &key) const; // from 1 up
    const std::string &text(const std::string &key) const;
    std::string choice(const std::string &key, std::initializer_list<const char *> allowed) const;
    bool has(const std::string &key) const;

    std::string kind;

  private:
    std::map<std::string, std::string> values;
};

struct Outcome {
    std::vector<double> microseconds; // of each step, or their mean alone
    uint64_t hash = 0;
};

class Case {
  public:
    virtual ~Case() = default;
    // The hash depends on the arguments alone, and not on earlier runs.
    virtual Outcome run(int steps, uint32_t seed) = 0;

    uint64_t weight_bytes = 0; // that a step reads
};

uint64_t hash_bytes(const void *data, size_t bytes, uint64_t hash = 0xcbf29ce484222325);

// Throws, so that the worker ends with this as its last line.
void require(bool condition, const std::string &complaint);

// Answers requests until standard input ends, and returns the exit status.
int serve(const std::function<std::unique_ptr<Case>(const Options &)> &build);

#endif
