// The kinds of case that the worker builds. Each checks its results against the host's.
#ifndef BENCHMARKS_CASES_H
#define BENCHMARKS_CASES_H

#include "benchmarks/native/protocol.h"

std::unique_ptr<Case> build_bandwidth(const Options &options);
std::unique_ptr<Case> build_decode(const Options &options);
std::unique_ptr<Case> build_experts(const Options &options);
std::unique_ptr<Case> build_prefill(const Options &options);

#endif
