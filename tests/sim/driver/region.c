#include "driver/region.h"

uint64_t region_end(const struct region *region) {
    return region->address + (region->depth - 1) * region->slice +
           (region->height - 1) * region->pitch + region->width;
}

bool region_touches(const struct region *region, uint64_t begin, uint64_t end) {
    for (uint64_t z = 0; z < region->depth && begin < end; z++) {
        uint64_t base = region->address + z * region->slice;
        /* Only the first row that ends after `begin` needs a look. */
        uint64_t row = 0;
        if (base + region->width <= begin) {
            if (!region->pitch) {
                continue;
            }
            row = (begin - base - region->width) / region->pitch + 1;
        }
        if (row < region->height && base + row * region->pitch < end) {
            return true;
        }
    }
    return false;
}

bool regions_overlap(const struct region *a, const struct region *b, uint64_t begin, uint64_t end) {
    begin = max_u64(begin, max_u64(a->address, b->address));
    end = min_u64(end, min_u64(region_end(a), region_end(b)));
    for (uint64_t z = 0; z < a->depth && begin < end; z++) {
        for (uint64_t y = 0; y < a->height; y++) {
            uint64_t row = a->address + z * a->slice + y * a->pitch;
            if (region_touches(b, max_u64(row, begin), min_u64(row + a->width, end))) {
                return true;
            }
        }
    }
    return false;
}
