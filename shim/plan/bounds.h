/* A footprint in outline, which rules most conflicts out in a few comparisons. Pure. */
#pragma once

#include "shim/plan/footprint.h"

struct bounds {
    struct extent written;
    struct extent read[3]; /* the last covers any further spans */
};

static inline struct bounds bounds_of(const struct footprint *footprint) {
    const struct span *span = footprint->span;
    /* Most GEMMs have just A, B and C, and perhaps a bias. */
    if (footprint->count <= 4 && footprint->written == 1U << 2) {
        struct extent bias = footprint->count == 4 ? span_extent(&span[3]) : NOWHERE;
        return (struct bounds){span_extent(&span[2]),
                               {span_extent(&span[0]), span_extent(&span[1]), bias}};
    }
    struct bounds bounds = {NOWHERE, {NOWHERE, NOWHERE, NOWHERE}};
    struct extent *read = bounds.read;
    for (uint32_t i = 0; i < footprint->count; i++) {
        bool writes = footprint_writes(footprint, i);
        struct extent *extent = writes ? &bounds.written : read;
        extent->begin = MIN(extent->begin, span[i].begin);
        extent->end = MAX(extent->end, span[i].end);
        read += !writes && read != &bounds.read[2];
    }
    return bounds;
}

static inline bool writes_what_it_reads(const struct bounds *writer, const struct bounds *reader) {
    return extents_meet(writer->written, reader->read[0]) ||
           extents_meet(writer->written, reader->read[1]) ||
           extents_meet(reader->read[2], writer->written);
}

static inline bool bounds_may_conflict(const struct bounds *a, const struct bounds *b) {
    return extents_meet(a->written, b->written) || writes_what_it_reads(a, b) ||
           writes_what_it_reads(b, a);
}

static inline bool bounds_meet(const struct bounds *bounds, struct extent extent) {
    return extents_meet(bounds->written, extent) || extents_meet(bounds->read[0], extent) ||
           extents_meet(bounds->read[1], extent) || extents_meet(bounds->read[2], extent);
}
