/* The layout of a process's record, which the shim maps and the command reads. A reader may catch
 * it in the middle of a change, and so trusts no count and no end of a text. docs/statistics.md
 * describes it; cli/report/record_layout.c pins it, since users store records. */
#pragma once

#include "shim/formats/variant.h"

#define RECORD_MAGIC "sidestream rec\n"
#define RECORD_SUFFIX ".record"
#define COUNTERS_SUFFIX ".json"    /* of the statistics, which lie beside it */
#define SIMULATED_GPU "Simulated " /* starts the name of the simulator's GPU */

enum {
    RECORD_VERSION = 2,
    RECORD_ANCESTORS = 16,
    RECORD_OUTCOMES = 24,
    RECORD_SHAPES = 768,
    RECORD_KINDS = 128,
    RECORD_LAYER_STEPS = 128,
    RECORD_ARMS = 32,
    RECORD_BARRIERS = 5,
    RECORD_KERNEL_NAME = 92,
    RECORD_LANES = 16,
    RECORD_HOME = 255, /* as a lane */
};

/* Numbers are reused, and so name a process only along with its start, in clock ticks. */
struct process_id {
    uint64_t pid, started;
};

struct record_process {
    struct process_id id;
    struct process_id job;                /* its furthest ancestor under the shim, or itself */
    uint32_t ancestors[RECORD_ANCESTORS]; /* from the parent up, and then zeros */
    int64_t began_ns;                     /* its first use of CUDA, since 1970 */
    uint32_t simulated;
    uint32_t driver_version; /* as 13000; this and the next are zero until they are known */
    uint32_t cublas_version; /* as 130102 */
    uint32_t devices;        /* a bit for each that it used */
    char program[64], host[72], rank[24], gpu[96];
    char command[1024], preload[1024], policy[1024];
    char disabled[1024]; /* why rerouting went off */
};

struct record_shape {
    uint64_t ready; /* set last */
    uint64_t m, n, k, batch, weight_bytes;
    char mode[8], dtype[8], transposes[8], entry[24], rule[48];
    int64_t count[RECORD_OUTCOMES];
};

enum step_kind {
    STEP_WORK,     /* what the shim cannot move: all lanes join first */
    STEP_GEMM,     /* on the home stream it joins only the lanes in `after` */
    STEP_PREFETCH, /* starts along with the next step, and nothing waits for it */
    STEP_KERNELS,  /* or copies, on a lane */
};

struct record_step {
    uint64_t amount; /* calls of work, kernels, or bytes of a prefetch */
    uint16_t shape;
    uint16_t after;
    uint8_t kind, lane, outcome, unused;
};

/* One step of a search. */
struct record_arm {
    struct variant variant;
    uint16_t option; /* that it changed, or STEP_OF_THE_START or STEP_OF_THE_WINNER */
    uint16_t is_kept;
    float baseline_microseconds, microseconds; /* medians, without the change and with it */
    float gain;                                /* zero unless it is clear */
};

struct record_barrier {
    uint32_t nodes;
    char name[RECORD_KERNEL_NAME];
};

/* Of one graph, without cuBLAS's. */
struct record_kernels {
    uint32_t count, known;
    struct record_barrier barriers[RECORD_BARRIERS]; /* the most frequent of those not known */
};

/* What a plan does to one run. */
struct record_changes {
    uint32_t gemms, moved_gemms, moved_kernels, prefetches;
};

/* Graphs that are alike, or one eager loop. */
struct record_kind {
    uint64_t likeness;
    uint32_t is_loop;
    uint32_t size; /* nodes, or GEMMs of one iteration */
    uint64_t runs; /* with changes */
    uint32_t trials, arm_count;
    uint32_t has_options; /* and else its variants have only their branches and prefetches */
    struct variant baseline, chosen;
    struct record_arm arms[RECORD_ARMS]; /* of the latest search */
    uint32_t features;                   /* of the summary that the layer is from */
    char state[24];
    uint32_t layers;                    /* how often the layer repeats */
    uint32_t step_count, all_steps;     /* of the layer, and of the summary */
    uint32_t chain_before, chain_after; /* the most ops in a row; zero if it is not known */
    struct record_kernels kernels;
    uint32_t moved_values;
    uint64_t moved_bytes;
    struct record_changes changes; /* of the whole summary */
    struct record_step steps[RECORD_LAYER_STEPS];
};

/* Of the process too. Version 1 has none of it. */
struct record_additions {
    uint64_t held_bytes; /* that the stocks have booked now, on all devices */
    uint64_t ancestors_started[RECORD_ANCESTORS];
    uint64_t has_rank;         /* from its launcher, and not the "0" that stands for none */
    char visible_devices[768]; /* CUDA_VISIBLE_DEVICES */
    char async_allocator[32];  /* the variable that chose PyTorch's cudaMallocAsync backend */
    /* The GEMMs, kernels and prefetches that the counters hold for twins that have never run. */
    uint64_t unlaunched_changes;
};

struct record {
    char magic[16];
    uint32_t version, size;
    struct record_process process;
    char outcomes[RECORD_OUTCOMES][24];
    uint32_t kind_count, kinds_left_out;
    struct record_shape shapes[RECORD_SHAPES]; /* the first stands for all that have no row */
    struct record_kind kinds[RECORD_KINDS];
    struct record_additions additions;
};
