/* Asks the driver about itself and its GPUs. A child process does, since a broken driver may crash
 * or hang. */
#ifndef SIDESTREAM_CLI_DOCTOR_PROBE_H
#define SIDESTREAM_CLI_DOCTOR_PROBE_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    PROBE_MOST_GPUS = 32,
    PROBE_SECONDS = 60,
};

struct probed_gpu {
    char name[96];
    int major, minor, multiprocessors, l2_bytes;
    uint64_t memory_bytes;
};

struct probe {
    bool has_finished;
    char load_error[512]; /* empty if the driver was loaded */
    char path[PATH_MAX];
    int version;
    int status; /* of cuInit */
    char status_name[64];
    uint32_t cublas_version; /* of the one that the loader finds, or zero */
    int gpu_count;
    struct probed_gpu gpus[PROBE_MOST_GPUS];
};

/* False, after a complaint, if no child could be started. */
bool probe_driver(struct probe *probe);

#endif
