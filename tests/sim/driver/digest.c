#include "driver/digest.h"

struct job {
    struct region output;
    uint64_t slot, log_length, log;
    uint32_t log_capacity, gemm;
};

struct slot {
    uint64_t sum, chain;
    uint32_t blocks, runs;
};

struct entry {
    uint64_t hash;
    uint32_t gemm, run;
};

/* SplitMix64's output number `count` from the seed `state`. */
static uint64_t split_mix(uint64_t state, uint64_t count) {
    uint64_t z = state + count * UINT64_C(0x9e3779b97f4a7c15);
    z ^= z >> 30;
    z *= UINT64_C(0xbf58476d1ce4e5b9);
    z ^= z >> 27;
    z *= UINT64_C(0x94d049bb133111eb);
    return z ^ (z >> 31);
}

static uint64_t hash_region(const struct region *region, host_view_fn *view) {
    uint64_t hash = 0, count = 0;
    for (uint64_t z = 0; z < region->depth; z++) {
        for (uint64_t y = 0; y < region->height; y++) {
            const char *row = view(region->address + z * region->slice + y * region->pitch);
            for (uint64_t x = 0; x < region->width; x += sizeof(uint64_t)) {
                uint64_t word = 0;
                memcpy(&word, row + x, min_u64(sizeof word, region->width - x));
                hash += split_mix(word, ++count);
            }
        }
    }
    return hash;
}

static void run(const void *payload, host_view_fn *view) {
    const struct job *job = payload;
    struct slot *slot = view(job->slot);
    struct entry entry = {hash_region(&job->output, view), job->gemm, ++slot->runs};
    slot->chain += split_mix(entry.hash, (uint64_t)entry.run + 1);
    uint64_t place = (*(uint64_t *)view(job->log_length))++;
    if (place < job->log_capacity) {
        ((struct entry *)view(job->log))[place] = entry;
    }
}

CUresult digest_work(struct kernel_work *kernel, const CUDA_KERNEL_NODE_PARAMS *params) {
    REQUIRE(params->kernelParams && params->kernelParams[0], CUDA_ERROR_INVALID_VALUE);
    struct native_kernel *native = &kernel->argument.native;
    struct job job;
    memcpy(&job, params->kernelParams[0], sizeof job);
    *native = (struct native_kernel){
        .run = run,
        .kind = "digest",
        .name = DIGEST_NAME,
        .access_count = 4,
        /* An atomic counter hands out the log's entries, so the log need only be there. */
        .access = {{job.output, .mode = ACCESS_READ},
                   {linear_region(job.slot, sizeof(struct slot)), .mode = ACCESS_WRITE},
                   {linear_region(job.log_length, sizeof(uint64_t)), .mode = ACCESS_READ},
                   {linear_region(job.log, job.log_capacity * sizeof(struct entry)), ACCESS_READ,
                    .workspace = true}},
    };
    memcpy(native->payload, &job, sizeof job);
    return CUDA_SUCCESS;
}
