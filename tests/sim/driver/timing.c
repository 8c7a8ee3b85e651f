#include "driver/timing.h"

#include "driver/device.h"
#include "driver/module.h"

enum {
    FIXED_NANOSECONDS = 2000,
    MOST_ARRIVALS = 256, /* the oldest is forgotten */
};

/* A prefetched range, whose bytes arrive evenly until a reader takes them. */
struct arrival {
    uint64_t address, bytes;
    uint64_t begins, ends;
};

static struct arrival arrivals[MOST_ARRIVALS];
static size_t arrival_count;
static uint64_t prefetch_begins, prefetch_ends; /* of the latest */

uint64_t timing_bytes_per_nanosecond(void) {
    static uint64_t rate;
    return rate = rate ? rate
                       : max_u64(setting("SIDESTREAM_SIM_BYTES_PER_NS", BYTES_PER_NANOSECOND), 1);
}

bool timing_has_cache(void) {
    static int has = -1;
    has = has >= 0 ? has : setting("SIDESTREAM_SIM_HIT_PERCENT", UINT64_MAX) != UINT64_MAX;
    return has;
}

/* A kernel of the program's whose name ends in `_lasts_N` takes N nanoseconds. */
static uint64_t fixed_time(const struct work *work) {
    static uint64_t usual;
    usual = usual ? usual : setting("SIDESTREAM_SIM_KERNEL_NS", FIXED_NANOSECONDS);
    const char *own = work_is_foreign(work) ? strstr(work->kernel.function->name, "_lasts_") : NULL;
    return own ? strtoull(own + strlen("_lasts_"), NULL, 10) : usual;
}

static uint64_t bytes_in(const struct region *region) {
    return region->width * region->height * region->depth;
}

static uint64_t finish_prefetch(const struct kernel_work *kernel, const struct footprint *footprint,
                                uint64_t start) {
    const struct prefetch_argument *argument = &kernel->argument.prefetch;
    double cycles_per_ns = device_attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1e6;
    uint64_t enough = setting("SIDESTREAM_SIM_PREFETCH_BLOCKS", 1);
    double fastest = (double)max_u64(enough, kernel->grid[0]) / kernel->grid[0] /
                     (double)timing_bytes_per_nanosecond();
    double paced = argument->cycles_per_byte / cycles_per_ns;
    double ns_per_byte = paced > fastest ? paced : fastest;
    uint64_t deadline = argument->deadline_cycles
                            ? start + (uint64_t)(argument->deadline_cycles / cycles_per_ns)
                            : UINT64_MAX;
    uint64_t kept = argument->evicts_last
                        ? 100
                        : 100 - min_u64(setting("SIDESTREAM_SIM_EVICTED_PERCENT", 0), 100);
    uint64_t now = prefetch_begins = start;
    for (size_t i = 0; i < footprint->count && now < deadline; i++) {
        const struct region *region = &footprint->access[i].region;
        uint64_t ends =
            min_u64(now + 1 + (uint64_t)((double)bytes_in(region) * ns_per_byte), deadline);
        uint64_t bytes = min_u64(bytes_in(region), (uint64_t)((double)(ends - now) / ns_per_byte));
        arrivals[arrival_count++ % MOST_ARRIVALS] =
            (struct arrival){region->address, bytes * kept / 100, now, ends};
        now = ends;
    }
    return prefetch_ends = now;
}

static uint64_t take_arrived(const struct region *region, uint64_t now) {
    uint64_t end = region->address + (region->height - 1) * region->pitch + region->width;
    uint64_t bytes = 0;
    for (struct arrival *each = arrivals; each < arrivals + MOST_ARRIVALS; each++) {
        if (each->bytes && region->address <= each->address && each->address < end) {
            uint64_t so_far = min_u64(max_u64(now, each->begins), each->ends) - each->begins;
            bytes += each->bytes * so_far / (each->ends - each->begins);
            each->bytes = 0;
        }
    }
    return min_u64(bytes, bytes_in(region));
}

uint64_t timing_finish(const struct work *work, const struct footprint *footprint, uint64_t start) {
    if (!work_kind(work)) {
        return start;
    }
    bool is_kernel = work->type == CU_GRAPH_NODE_TYPE_KERNEL;
    if (timing_has_cache() && is_kernel && work->kernel.function->kind == FUNCTION_PREFETCH) {
        return finish_prefetch(&work->kernel, footprint, start);
    }
    const struct native_kernel *native = is_kernel && work->kernel.function->kind == FUNCTION_NATIVE
                                             ? &work->kernel.argument.native
                                             : NULL;
    bool reads_weights =
        timing_has_cache() && native && native->part == 0 && strcmp(native->kind, "gemm") == 0;
    uint64_t bytes = 0;
    for (const struct access *access = footprint->access;
         access < footprint->access + footprint->count; access++) {
        bytes += access->workspace ? 0 : bytes_in(&access->region);
        if (reads_weights && !access->workspace) {
            bytes -= take_arrived(&access->region, start) *
                     min_u64(setting("SIDESTREAM_SIM_HIT_PERCENT", 0), 100) / 100;
        }
    }
    /* A prefetch that is still running keeps a GEMM off an SM. */
    start = reads_weights && prefetch_begins < start ? max_u64(start, prefetch_ends) : start;
    return start + fixed_time(work) +
           max_u64(native ? native->nanoseconds : 0, bytes / timing_bytes_per_nanosecond());
}

uint64_t timing_disturbance(uint64_t nanoseconds, uint64_t launch) {
    uint64_t most_noise = setting("SIDESTREAM_SIM_NOISE_PPM", 0);
    uint64_t noise =
        scramble(scramble(setting("SIDESTREAM_SIM_SEED", 1)) + launch) % (most_noise + 1);
    return nanoseconds * (noise + launch * setting("SIDESTREAM_SIM_DRIFT_PPM", 0)) / 1000000;
}
