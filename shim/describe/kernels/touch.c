/* Turns an operand's axes into a span, which has fewer. */
#include "shim/describe/kernels/family.h"

enum {
    WORD_BYTES = 4
};

void axes_add(struct axes *axes, uint64_t count, uint64_t stride, uint64_t unit) {
    if (count == 1 || (count != 0 && stride == 0)) {
        return;
    }
    struct repeat axis = {(int64_t)times(stride, unit), (int64_t)count};
    /* Their sum then stays far from overflow. */
    uint64_t reach = times(times((uint64_t)axis.stride, count), MOST_AXES);
    if (reach == 0 || axes->count == MOST_AXES) {
        axes->is_invalid = true;
        return;
    }
    uint32_t at = axes->count++;
    for (; at > 0 && axes->axis[at - 1].stride > axis.stride; at--) {
        axes->axis[at] = axes->axis[at - 1];
    }
    axes->axis[at] = axis;
}

static int64_t reach_of(struct repeat axis) {
    return axis.stride * (axis.count - 1);
}

/* An axis that goes on where the one below it ends is the same axis. */
static void join_axes(struct axes *axes) {
    uint32_t kept = MIN(axes->count, 1);
    for (uint32_t i = 1; i < axes->count; i++) {
        struct repeat *below = &axes->axis[kept - 1];
        if (axes->axis[i].stride == below->stride * below->count) {
            below->count *= axes->axis[i].count;
        } else {
            axes->axis[kept++] = axes->axis[i];
        }
    }
    axes->count = kept;
}

/* Makes room by joining the two reads that lie closest, which mostly share an allocation. */
static bool join_nearest_reads(struct kernel_footprint *found) {
    struct footprint *footprint = &found->footprint;
    uint32_t reads = ~footprint->written & ((1U << footprint->count) - 1);
    uint32_t kept = 0;
    uint32_t dropped = 0;
    struct extent nearest = {0, UINT64_MAX};
    FOR_EACH_BIT (i, reads) {
        FOR_EACH_BIT (j, reads >> i >> 1 << i << 1) {
            struct extent hull =
                extents_hull(span_extent(&footprint->span[i]), span_extent(&footprint->span[j]));
            if (hull.end - hull.begin < nearest.end - nearest.begin) {
                nearest = hull;
                kept = i;
                dropped = j;
            }
        }
    }
    uint32_t last = --footprint->count;
    if (dropped == 0 || footprint_writes(footprint, last)) {
        return false;
    }
    footprint->span[dropped] = footprint->span[last];
    found->field[dropped] = found->field[last];
    found->loose |= 1U << kept | (found->loose >> last & 1) << dropped;
    found->loose &= ~(1U << last);
    return span_make(&footprint->span[kept], nearest.begin, (int64_t)(nearest.end - nearest.begin),
                     ONCE, ONCE);
}

bool touch_axes(struct kernel_footprint *found, uint32_t touch, const void *field, uint32_t element,
                struct axes *axes) {
    uint64_t address = u64_at(field, 0) + axes->start;
    if (axes->is_invalid || element == 0 || address % element != 0 ||
        (found->footprint.count == FOOTPRINT_MAX_SPANS && !join_nearest_reads(found))) {
        return false;
    }
    join_axes(axes);
    bool takes_words = (touch & WORDS) != 0 && element < WORD_BYTES;
    bool is_loose = (touch & SOME) != 0 || takes_words;
    uint32_t inner = 0; /* the axes below this one are part of the width */
    for (uint32_t i = 0; i < axes->count; i++) {
        if (axes->axis[i].stride % element != 0) {
            return false;
        }
        inner = takes_words && axes->axis[i].stride % WORD_BYTES != 0 ? i + 1 : inner;
    }
    int64_t width = element;
    uint32_t first = 0;
    for (; first < axes->count && (first < inner || axes->count - first > SPAN_LEVELS ||
                                   axes->axis[first].stride <= width);
         first++) {
        is_loose |= axes->axis[first].stride > width;
        width += reach_of(axes->axis[first]);
    }
    if (takes_words) {
        width = roundup(width + (int64_t)(address % WORD_BYTES), WORD_BYTES);
        address -= address % WORD_BYTES;
    }
    struct footprint *footprint = &found->footprint;
    if (!footprint_add(footprint, (touch & WRITES) != 0 ? ACCESS_WRITE : ACCESS_READ, address,
                       width, first < axes->count ? axes->axis[first] : ONCE,
                       first + 1 < axes->count ? axes->axis[first + 1] : ONCE)) {
        return false;
    }
    uint32_t index = footprint->count - 1;
    uint64_t bytes = MIN(span_bytes(&footprint->span[index]), times(found->items, element));
    found->loose |= (uint32_t)is_loose << index;
    found->field[index] = field;
    found->traffic += bytes;
    return true;
}

bool touch_run(struct kernel_footprint *found, uint32_t touch, const void *field, uint32_t element,
               uint64_t count) {
    struct axes axes;
    axes_clear(&axes);
    axes_add(&axes, count, 1, element);
    return touch_axes(found, touch, field, element, &axes);
}
