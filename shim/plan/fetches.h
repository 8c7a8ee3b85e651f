/* Decides what each gap prefetches, for a graph or an eager loop. It sees the work as a line of
 * readers of weights, with a gap before each, and the L2 as a cache that drops its oldest. Pure. */
#pragma once

#include "shim/base/array.h"
#include "shim/plan/prefetch_ranges.h"
#include "shim/plan/variants.h"

struct weight {
    uint64_t address;
    uint64_t bytes;  /* that its reader pulls through the cache */
    uint64_t wanted; /* the most of those to prefetch */
    uint32_t rows;   /* equal parts that are read side by side */
    bool is_forced;  /* by a rule, however short the gap */
    bool is_managed;
    bool is_guess; /* found among a kernel's arguments */
};

/* A GEMM, a kernel, or several that start together. */
struct reader {
    uint32_t op, gap_head; /* its first op, and its gap's */
    uint32_t first_weight, weight_count;
    uint32_t gap_kernels;
    enum gap_class gap_class;
    uint64_t gap_ns;      /* zero if it can have no prefetch */
    uint64_t gap_traffic; /* what the gap is known to pull through the cache */
    bool is_cut_off;      /* from earlier gaps, by work of unknown length or traffic */
};

struct readers {
    ARRAY(struct reader) line;
    ARRAY(struct weight) weights;
};

struct fetch_limits {
    uint64_t per_gap;  /* zero rules prefetches out */
    uint64_t capacity; /* what stays in the cache; at least per_gap */
    uint64_t bytes_per_microsecond;
    uint32_t shortest_gap; /* in kernels */
};

struct fetched {
    struct prefetch_range range;
    bool is_guess;
};

/* One launch of the kernel. */
struct fetch {
    uint32_t start, reader; /* ops: the first of its gap, and the first after that */
    uint32_t first_range, range_count;
    uint32_t gap; /* its reader's place in the line; a hint has UINT32_MAX */
};

struct fetches {
    ARRAY(struct fetch) launches;
    ARRAY(struct fetched) ranges;
};

/* Each is false if memory is short. A weight goes to the reader that was added last. */
bool readers_add(struct readers *readers, struct reader reader);
bool readers_add_weight(struct readers *readers, struct weight weight);
void readers_free(struct readers *readers);

/* `fetches` starts as zeros. */
bool fetches_plan(const struct readers *readers, const struct fetch_limits *limits,
                  const struct variant *variant, struct fetches *fetches);
void fetches_free(struct fetches *fetches);
void fetch_ranges(const struct fetches *fetches, const struct fetch *fetch,
                  struct prefetch_ranges *ranges);
uint64_t fetch_bytes(const struct fetches *fetches, const struct fetch *fetch);
