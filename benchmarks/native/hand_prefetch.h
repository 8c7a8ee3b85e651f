// Prefetches as an engineer would place them who may change the program.
#ifndef BENCHMARKS_HAND_PREFETCH_H
#define BENCHMARKS_HAND_PREFETCH_H

#include "benchmarks/native/kernels.h"
#include "benchmarks/native/protocol.h"

// With no `prefetch` option, it places none.
class HandPrefetch {
  public:
    explicit HandPrefetch(const Options &options);
    // Loads `bytes` of `weight`, after `skipped` that an earlier gap has loaded. Returns what the
    // gap's next kernel must start, which is nothing if a kernel beside it does that.
    Prefetch place(Matrix weight, size_t bytes, size_t skipped = 0);
    void end_step();

    size_t short_gap_bytes = 0, long_gap_bytes = 0; // one small kernel; attention

  private:
    bool beside = false, slices = false, forked = false;
};

#endif
