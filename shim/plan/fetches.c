#include "shim/plan/fetches.h"

enum {
    SHORTEST_SLICE = 128, /* one cache line */
};

bool readers_add(struct readers *readers, struct reader reader) {
    reader.first_weight = readers->weights.count;
    reader.weight_count = 0;
    return ARRAY_PUSH(&readers->line, reader);
}

bool readers_add_weight(struct readers *readers, struct weight weight) {
    struct reader *reader = &readers->line.items[readers->line.count - 1];
    for (uint32_t i = reader->first_weight; i < readers->weights.count; i++) {
        if (readers->weights.items[i].address == weight.address) {
            return true;
        }
    }
    weight.wanted = reader->weight_count < PREFETCH_MAX_RANGES ? weight.wanted : 0;
    bool added = ARRAY_PUSH(&readers->weights, weight);
    reader->weight_count += added;
    return added;
}

void readers_free(struct readers *readers) {
    ARRAY_FREE(&readers->line);
    ARRAY_FREE(&readers->weights);
}

/* A reader in all the traffic through the cache, which is counted from the start of the line. */
struct place {
    uint64_t gap_begins, weights_begin;
    uint64_t wanted;
    uint64_t gap_delivers;
    uint64_t oldest_fetch; /* where the first gap that fetched for it begins, if one has */
};

struct fetcher {
    const struct readers *readers;
    const struct fetch_limits *limits;
    const struct variant *variant;
    struct fetches *fetches;
    struct place *places;
    uint32_t next; /* no reader from here on has all that it wants */
    uint64_t done; /* of that one's bytes */
};

static void find_places(const struct fetcher *fetcher) {
    const struct fetch_limits *limits = fetcher->limits;
    uint64_t traffic = 0;
    for (uint32_t i = 0; i < fetcher->readers->line.count; i++) {
        const struct reader *reader = &fetcher->readers->line.items[i];
        struct place *place = &fetcher->places[i];
        traffic += reader->is_cut_off ? limits->capacity : 0;
        *place = (struct place){traffic, traffic + reader->gap_traffic, .oldest_fetch = UINT64_MAX};
        traffic = place->weights_begin;
        bool pays = reader->gap_kernels >= limits->shortest_gap;
        for (uint32_t j = 0; j < reader->weight_count; j++) {
            const struct weight *weight =
                &fetcher->readers->weights.items[reader->first_weight + j];
            traffic += weight->bytes;
            place->wanted += weight->wanted;
            pays |= weight->is_forced;
        }
        uint64_t estimate =
            MIN(limits->per_gap, reader->gap_ns * limits->bytes_per_microsecond / 1000);
        uint64_t amount =
            estimate * fetcher->variant->value[OPTION_AMOUNT + reader->gap_class] / 100;
        place->gap_delivers = pays ? MIN(limits->per_gap, amount) : 0;
    }
}

/* The bytes from `from` to `to` in the order in which the weight is loaded. */
static struct prefetch_range part_of(const struct weight *weight, uint64_t from, uint64_t to,
                                     bool slices) {
    uint64_t pitch = weight->rows > 1 ? prefetch_round_down(weight->bytes / weight->rows) : 0;
    if (!slices || to - from == weight->bytes || pitch <= SHORTEST_SLICE || pitch > UINT32_MAX) {
        return (struct prefetch_range){.address = weight->address + from, .bytes = to - from};
    }
    /* Where a cache line of each row would be too much, only the first rows get one. */
    uint64_t begin = MIN(from / weight->rows, pitch - SHORTEST_SLICE);
    uint64_t width = MIN(MAX((to - from) / weight->rows, SHORTEST_SLICE), pitch - begin);
    uint64_t rows = MIN(weight->rows, (to - from) / width);
    return (struct prefetch_range){weight->address + begin, rows != 0 ? width : 0,
                                   (uint32_t)rows - 1, (uint32_t)pitch};
}

static uint64_t share(uint64_t bytes, uint64_t part, uint64_t whole) {
    return (uint64_t)((__uint128_t)bytes * part / whole);
}

/* Weights that are read together get shares in proportion. */
static bool fetch_more(struct fetcher *fetcher, uint64_t bytes) {
    const struct reader *reader = &fetcher->readers->line.items[fetcher->next];
    uint64_t wanted = fetcher->places[fetcher->next].wanted;
    for (uint32_t i = 0; bytes != 0 && i < reader->weight_count; i++) {
        const struct weight *weight = &fetcher->readers->weights.items[reader->first_weight + i];
        struct fetched fetched = {
            part_of(weight, share(weight->wanted, fetcher->done, wanted),
                    share(weight->wanted, fetcher->done + bytes, wanted),
                    fetcher->variant->value[OPTION_PART] == POLICY_PART_SLICES),
            weight->is_guess};
        if (prefetch_range_align(&fetched.range) &&
            !ARRAY_PUSH(&fetcher->fetches->ranges, fetched)) {
            return false;
        }
    }
    fetcher->done += bytes;
    return true;
}

/* What a later reader's own gap can bring is left to it, since that is nearer to the use. */
static uint64_t left_to_fetch(const struct fetcher *fetcher, uint32_t gap) {
    const struct place *place = &fetcher->places[fetcher->next];
    uint64_t end = place->wanted;
    if (fetcher->next != gap && place->gap_delivers != 0) {
        end = MIN(end, fetcher->limits->per_gap);
        end -= MIN(end, place->gap_delivers);
    }
    return end - MIN(end, fetcher->done);
}

static bool fill_gap(struct fetcher *fetcher, uint32_t gap) {
    const struct place *own = &fetcher->places[gap];
    /* All that passes from the start of the oldest prefetch that is still unused must fit. */
    uint64_t horizon = MIN(own->oldest_fetch, own->gap_begins) + fetcher->limits->capacity;
    const struct reader *reader = &fetcher->readers->line.items[gap];
    struct fetch fetch = {reader->gap_head, reader->op, fetcher->fetches->ranges.count, 0, gap};
    for (uint64_t budget = own->gap_delivers; fetcher->next < fetcher->readers->line.count;) {
        struct place *place = &fetcher->places[fetcher->next];
        uint64_t reached = place->weights_begin + fetcher->done;
        uint32_t weights = fetcher->readers->line.items[fetcher->next].weight_count;
        if (budget == 0 || reached >= horizon ||
            (fetch.range_count != 0 && fetch.range_count + weights > PREFETCH_MAX_RANGES)) {
            break;
        }
        uint64_t bytes = MIN(MIN(left_to_fetch(fetcher, gap), budget), horizon - reached);
        if (!fetch_more(fetcher, bytes)) {
            return false;
        }
        budget -= bytes;
        fetch.range_count = fetcher->fetches->ranges.count - fetch.first_range;
        if (bytes != 0 || fetcher->done == place->wanted) {
            place->oldest_fetch = MIN(place->oldest_fetch, own->gap_begins);
        }
        if (fetcher->done != place->wanted) {
            break;
        }
        fetcher->next++;
        fetcher->done = 0;
    }
    return fetch.range_count == 0 || ARRAY_PUSH(&fetcher->fetches->launches, fetch);
}

bool fetches_plan(const struct readers *readers, const struct fetch_limits *limits,
                  const struct variant *variant, struct fetches *fetches) {
    struct fetcher fetcher = {
        .readers = readers,
        .limits = limits,
        .variant = variant,
        .fetches = fetches,
        .places = calloc((size_t)readers->line.count + 1, sizeof *fetcher.places),
    };
    bool planned = fetcher.places != NULL;
    if (planned) {
        find_places(&fetcher);
    }
    for (uint32_t gap = 0; planned && gap < readers->line.count; gap++) {
        if (fetcher.next < gap) {
            fetcher.next = gap;
            fetcher.done = 0;
        }
        planned = fill_gap(&fetcher, gap);
    }
    free(fetcher.places);
    return planned;
}

void fetches_free(struct fetches *fetches) {
    ARRAY_FREE(&fetches->launches);
    ARRAY_FREE(&fetches->ranges);
}

void fetch_ranges(const struct fetches *fetches, const struct fetch *fetch,
                  struct prefetch_ranges *ranges) {
    *ranges = (struct prefetch_ranges){.count = fetch->range_count};
    for (uint32_t i = 0; i < fetch->range_count; i++) {
        ranges->range[i] = fetches->ranges.items[fetch->first_range + i].range;
    }
}

uint64_t fetch_bytes(const struct fetches *fetches, const struct fetch *fetch) {
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < fetch->range_count; i++) {
        bytes += prefetch_range_bytes(&fetches->ranges.items[fetch->first_range + i].range);
    }
    return bytes;
}
