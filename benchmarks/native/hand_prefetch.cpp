#include "benchmarks/native/hand_prefetch.h"

#include <algorithm>

static constexpr size_t line_bytes = 128;

static const Queue &side() {
    static const Queue queue;
    return queue;
}

HandPrefetch::HandPrefetch(const Options &options) {
    if (options.has("prefetch")) {
        beside = options.choice("prefetch", {"inside", "beside"}) == "beside";
        slices = options.choice("part", {"rows", "slices"}) == "slices";
        short_gap_bytes = static_cast<size_t>(options.number("short_gap_kib")) << 10;
        long_gap_bytes = static_cast<size_t>(options.number("long_gap_kib")) << 10;
    }
}

Prefetch HandPrefetch::place(Matrix weight, size_t bytes, size_t skipped) {
    // The leading rows are a slice of one long row.
    const size_t rows = slices ? weight.rows : 1, pitch = weight.bytes() / rows;
    auto in_each_row = [&](size_t total) {
        return std::min(pitch, total / rows / line_bytes * line_bytes);
    };
    const size_t first = in_each_row(skipped), end = in_each_row(skipped + bytes);
    if (first == end) {
        return {};
    }
    const Prefetch range = {reinterpret_cast<const char *>(weight.data) + first,
                            static_cast<uint32_t>(rows), static_cast<uint32_t>(pitch),
                            static_cast<uint32_t>(end - first)};
    if (!beside) {
        return range;
    }
    side().wait_for(home());
    prefetch_on(side().stream, range);
    forked = true;
    return {};
}

void HandPrefetch::end_step() {
    if (forked) {
        home().wait_for(side());
    }
    forked = false;
}
