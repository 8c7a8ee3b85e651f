#include "shim/plan/footprint.h"

enum {
    MOST_STEPS = 4096
};

bool span_make(struct span *span, uint64_t address, int64_t width, struct repeat inner,
               struct repeat outer) {
    if (width <= 0 || width > SPAN_ADDRESS_LIMIT || address > (uint64_t)SPAN_ADDRESS_LIMIT) {
        return false;
    }
    *span = (struct span){.width = width, .level = {inner, outer}};
    int64_t begin = (int64_t)address;
    int64_t end = begin + width;
    for (struct repeat *level = span->level; level < span->level + SPAN_LEVELS; level++) {
        int64_t reach = 0;
        if (level->count <= 0 || __builtin_mul_overflow(level->stride, level->count - 1, &reach) ||
            reach > SPAN_ADDRESS_LIMIT || reach < -SPAN_ADDRESS_LIMIT) {
            return false;
        }
        if (reach < 0) {
            begin += reach;
            level->stride = -level->stride;
            reach = -reach;
        } else {
            end += reach;
        }
        /* Copies that touch or overlap make one longer run. */
        if (reach == 0 || level->stride <= span->width) {
            span->width += reach;
            *level = ONCE;
        }
    }
    span->begin = (uint64_t)begin;
    span->end = (uint64_t)end;
    return begin > 0;
}

uint64_t span_bytes(const struct span *span) {
    uint64_t extent = span->end - span->begin;
    uint64_t bytes = (uint64_t)span->width;
    for (uint32_t i = 0; i < SPAN_LEVELS; i++) {
        if (__builtin_mul_overflow(bytes, (uint64_t)span->level[i].count, &bytes)) {
            return extent;
        }
    }
    return bytes < extent ? bytes : extent;
}

/* Two spans overlap if some sum of terms, each `stride` times a whole number from `least` to
 * `most`, lands in a window. Levels with the same stride share a term, which is what makes column
 * blocks of one matrix cheap. */
struct term {
    int64_t stride, least, most;
};

struct search {
    struct term term[2 * SPAN_LEVELS]; /* largest stride first */
    uint32_t count;
    uint32_t steps;
};

static void add_term(struct search *search, struct term term) {
    uint32_t at = 0;
    while (at < search->count && search->term[at].stride > term.stride) {
        at++;
    }
    if (at < search->count && search->term[at].stride == term.stride) {
        search->term[at].least += term.least;
        search->term[at].most += term.most;
        return;
    }
    for (uint32_t i = search->count++; i > at; i--) {
        search->term[i] = search->term[i - 1];
    }
    search->term[at] = term;
}

static int64_t divide_down(int64_t value, int64_t divisor) {
    return value / divisor - (value % divisor < 0);
}

static bool can_land(struct search *search, uint32_t first, int64_t low, int64_t high) {
    if (first == search->count) {
        return low <= 0 && 0 <= high;
    }
    int64_t rest_least = 0;
    int64_t rest_most = 0;
    for (uint32_t i = first + 1; i < search->count; i++) {
        rest_least += search->term[i].stride * search->term[i].least;
        rest_most += search->term[i].stride * search->term[i].most;
    }
    const struct term *term = &search->term[first];
    int64_t from = -divide_down(rest_most - low, term->stride);
    int64_t to = divide_down(high - rest_least, term->stride);
    for (int64_t n = from > term->least ? from : term->least; n <= to && n <= term->most; n++) {
        if (++search->steps > MOST_STEPS ||
            can_land(search, first + 1, low - n * term->stride, high - n * term->stride)) {
            return true;
        }
    }
    return false;
}

__attribute__((noinline)) static bool runs_overlap(const struct span *a, const struct span *b) {
    struct search search = {0};
    for (uint32_t i = 0; i < SPAN_LEVELS; i++) {
        if (a->level[i].count > 1) {
            add_term(&search, (struct term){a->level[i].stride, 1 - a->level[i].count, 0});
        }
        if (b->level[i].count > 1) {
            add_term(&search, (struct term){b->level[i].stride, 0, b->level[i].count - 1});
        }
    }
    /* A run of b must start less than its own width before a run of a, and before that one ends. */
    int64_t distance = (int64_t)b->begin - (int64_t)a->begin;
    return can_land(&search, 0, 1 - b->width - distance, a->width - 1 - distance);
}

static inline bool is_one_run(const struct span *span) {
    return span->end - span->begin == (uint64_t)span->width;
}

bool spans_overlap(const struct span *a, const struct span *b) {
    return extents_meet(span_extent(a), span_extent(b)) &&
           ((is_one_run(a) && is_one_run(b)) || runs_overlap(a, b));
}

bool footprint_add(struct footprint *footprint, enum access access, uint64_t address, int64_t width,
                   struct repeat inner, struct repeat outer) {
    if (inner.count == 1 && outer.count == 1) {
        return footprint_add_run(footprint, access, address, width);
    }
    struct span *span = &footprint->span[footprint->count];
    if (footprint->count == FOOTPRINT_MAX_SPANS || !span_make(span, address, width, inner, outer)) {
        return false;
    }
    footprint->written |= (access == ACCESS_WRITE ? 1U : 0U) << footprint->count++;
    return true;
}

struct footprint *footprint_clone(const struct footprint *footprint) {
    size_t size = offsetof(struct footprint, span) + footprint->count * sizeof(struct span);
    void *clone = malloc(size);
    return clone != NULL ? memcpy(clone, footprint, size) : NULL;
}

uint64_t footprint_bytes(const struct footprint *footprint) {
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < footprint->count; i++) {
        bytes += span_bytes(&footprint->span[i]);
    }
    return bytes;
}

bool footprints_conflict(const struct footprint *a, const struct footprint *b) {
    for (uint32_t i = 0; i < a->count; i++) {
        FOR_EACH_BIT (j, footprint_writes(a, i) ? (1U << b->count) - 1 : b->written) {
            if (spans_overlap(&a->span[i], &b->span[j])) {
                return true;
            }
        }
    }
    return false;
}
