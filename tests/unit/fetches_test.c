#include "shim/plan/fetches.h"
#include "tests/random.h"
#include "tests/unit/unit.h"

enum {
    LINE = 128,
    WEIGHT_SPACING = 1 << 20,
    MOST_WEIGHTS = 128,
    LINES_OF_A_WEIGHT = WEIGHT_SPACING / LINE,
};

/* Each reader's op is its place in the line. */
static struct readers readers;
static struct fetches fetches;
static struct fetch_limits limits;
static struct variant variant;

static void start(void) {
    readers_free(&readers);
    variant = (struct variant){{[OPTION_AMOUNT + GAP_SHORT] = 100}};
    limits = (struct fetch_limits){.per_gap = 64 << 10,
                                   .capacity = 96 << 10,
                                   .bytes_per_microsecond = 16 << 10,
                                   .shortest_gap = 2};
}

static struct weight *add_weight(uint64_t bytes) {
    uint64_t address = (readers.weights.count + UINT64_C(1)) * WEIGHT_SPACING;
    assert_true(readers_add_weight(&readers, (struct weight){address, bytes, bytes, .rows = 1}));
    return &readers.weights.items[readers.weights.count - 1];
}

static struct weight *add(uint32_t gap_kernels, uint64_t kibibytes) {
    assert_true(readers_add(&readers, (struct reader){.op = readers.line.count,
                                                      .gap_kernels = gap_kernels,
                                                      .gap_ns = UINT64_C(1000) * gap_kernels}));
    return add_weight(kibibytes << 10);
}

static void plan(void) {
    ARRAY_FREE(&fetches.launches);
    ARRAY_FREE(&fetches.ranges);
    assert_true(fetches_plan(&readers, &limits, &variant, &fetches));
}

static void assert_range(uint32_t index, uint32_t weight, uint64_t from_kib, uint64_t kib) {
    assert_true(index < fetches.ranges.count);
    const struct prefetch_range *range = &fetches.ranges.items[index].range;
    assert_int_equal(range->address, readers.weights.items[weight].address + (from_kib << 10));
    assert_int_equal(prefetch_range_bytes(range), kib << 10);
}

TEST(a_long_gap_brings_what_a_later_short_one_cannot) {
    start();
    add(9, 16);
    add(2, 48);
    add(9, 16);
    plan();
    assert_int_equal(fetches.launches.count, 3);
    assert_range(0, 0, 0, 16);
    assert_range(1, 1, 0, 16);
    assert_range(2, 1, 16, 32);
    assert_range(3, 2, 0, 16);
}

TEST(nothing_is_fetched_across_a_reader_that_would_evict_it) {
    for (uint64_t between = 16; between <= 128; between += 112) {
        start();
        add(9, between)->wanted = 0;
        add(0, 16);
        plan();
        assert_int_equal(fetches.ranges.count, between == 16);
    }
}

TEST(slices_take_the_start_of_every_row_and_go_on_from_there) {
    start();
    variant.value[OPTION_PART] = POLICY_PART_SLICES;
    add(9, 16)->rows = 16;
    add(2, 512)->rows = 64;
    plan();
    const struct prefetch_range expected[] = {{WEIGHT_SPACING, 16 << 10, 0, 0},
                                              {UINT64_C(2) * WEIGHT_SPACING, 512, 63, 8192},
                                              {UINT64_C(2) * WEIGHT_SPACING + 512, 512, 63, 8192}};
    assert_int_equal(fetches.ranges.count, 3);
    for (uint32_t i = 0; i < 3; i++) {
        assert_memory_equal(&fetches.ranges.items[i].range, &expected[i], sizeof expected[i]);
    }
}

static void add_random_readers(uint64_t *seed) {
    while (readers.weights.count < MOST_WEIGHTS - 3) {
        struct reader reader = {.op = readers.line.count,
                                .gap_kernels = random_below(seed, 6),
                                .gap_traffic = (uint64_t)random_below(seed, 3) << 12,
                                .is_cut_off = random_below(seed, 16) == 0};
        reader.gap_ns = UINT64_C(1000) * reader.gap_kernels;
        assert_true(readers_add(&readers, reader));
        for (uint32_t left = 1 + random_below(seed, 6) / 2; left > 0; left--) {
            struct weight *weight = add_weight(UINT64_C(1024) << random_below(seed, 8));
            weight->wanted >>= random_below(seed, 4) == 0 ? random_below(seed, 20) : 0;
            weight->rows = 1 + random_below(seed, 40);
        }
    }
}

/* A cache that drops its oldest: a line is still there if less than its size has passed since. */
static uint64_t fetched_at[MOST_WEIGHTS + 1][LINES_OF_A_WEIGHT];
static uint64_t traffic;

static void run_fetch(const struct fetch *fetch) {
    const struct reader *own = &readers.line.items[fetch->reader];
    assert_true(fetch_bytes(&fetches, fetch) <= limits.per_gap);
    assert_true(fetch_bytes(&fetches, fetch) <= own->gap_kernels * limits.bytes_per_microsecond);
    assert_in_range(fetch->range_count, 1, PREFETCH_MAX_RANGES);
    for (uint32_t i = 0; i < fetch->range_count; i++) {
        const struct prefetch_range *range = &fetches.ranges.items[fetch->first_range + i].range;
        uint64_t index = range->address / WEIGHT_SPACING - 1;
        const struct weight *weight = &readers.weights.items[index];
        assert_true(index >= own->first_weight);
        assert_true(prefetch_range_end(range) <= weight->address + weight->bytes);
        assert_int_equal((range->address | range->bytes | range->pitch) % PREFETCH_ALIGNMENT, 0);
        uint64_t *line = &fetched_at[index][range->address % WEIGHT_SPACING / LINE];
        *line = *line != 0 ? *line : traffic;
        traffic += prefetch_range_bytes(range);
    }
}

TEST(no_prefetch_is_evicted_before_its_use_or_outruns_its_gap) {
    uint64_t seed = 1;
    uint32_t looked_ahead = 0;
    for (uint32_t round = 0; round < 300; round++) {
        start();
        variant.value[OPTION_PART] = round % 2;
        add_random_readers(&seed);
        plan();
        traffic = 1;
        uint64_t fetched_bytes[MOST_WEIGHTS] = {0};
        for (uint32_t i = 0; i < fetches.ranges.count; i++) {
            const struct prefetch_range *range = &fetches.ranges.items[i].range;
            fetched_bytes[range->address / WEIGHT_SPACING - 1] += prefetch_range_bytes(range);
        }
        for (uint32_t i = 0, launch = 0; i < readers.line.count; i++) {
            const struct reader *reader = &readers.line.items[i];
            traffic += reader->is_cut_off ? limits.capacity : 0;
            uint64_t gap_begins = traffic;
            if (launch < fetches.launches.count && fetches.launches.items[launch].reader == i) {
                run_fetch(&fetches.launches.items[launch++]);
            }
            traffic += reader->gap_traffic;
            uint64_t missed = 0;
            for (uint32_t w = reader->first_weight; w < reader->first_weight + reader->weight_count;
                 w++) {
                for (uint64_t line = 0; line < readers.weights.items[w].bytes / LINE; line++) {
                    uint64_t since = fetched_at[w][line];
                    assert_true(since == 0 || traffic - since <= limits.capacity);
                    looked_ahead += since != 0 && since < gap_begins;
                    fetched_at[w][line] = 0;
                }
                assert_true(fetched_bytes[w] <= readers.weights.items[w].wanted);
                missed += readers.weights.items[w].bytes - fetched_bytes[w];
            }
            traffic += missed;
        }
    }
    assert_true(looked_ahead > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_gap_brings_what_a_later_short_one_cannot),
        cmocka_unit_test(nothing_is_fetched_across_a_reader_that_would_evict_it),
        cmocka_unit_test(slices_take_the_start_of_every_row_and_go_on_from_there),
        cmocka_unit_test(no_prefetch_is_evicted_before_its_use_or_outruns_its_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
