/* What one operation or graph node does, apart from when it does it. Guarded by the driver lock. */
#ifndef SIM_WORK_H
#define SIM_WORK_H

#include "common/native_kernel.h"
#include "driver/api.h"
#include "driver/parameters.h"

enum {
    PREFETCH_CAPACITY = 64,
    MAX_LAUNCH_ATTRIBUTES = 8,
    MAX_BODIES = 8
};

struct prefetch_argument {
    uint64_t count;
    struct {
        uint64_t address, bytes;
        uint32_t further_rows, pitch;
    } range[PREFETCH_CAPACITY];
    float cycles_per_byte;
    uint32_t deadline_cycles;
    uint64_t evicts_last;
};

struct kernel_work {
    CUfunction function;
    CUcontext context;
    unsigned int grid[3], block[3], shared_bytes;
    unsigned int sm_count; /* of the green context that it was issued in; else 0 */
    bool named_as_kernel;  /* by a CUkernel, with no function */
    bool launched_plainly; /* without the programmatic attribute, and so has no reason to wait */
    size_t packed_bytes;   /* of the one buffer that its arguments came in; else 0 */
    size_t attribute_count;
    CUlaunchAttribute attributes[MAX_LAUNCH_ATTRIBUTES];
    union {
        struct native_kernel native;
        struct prefetch_argument prefetch;
        unsigned char bytes[MAX_PARAMETER_BYTES];
    } argument;
};

struct copy_work {
    struct region to, from;
    void *staging; /* owned; holds a pageable source as it was when the call was made */
};

struct host_work {
    CUhostFn function;
    CUstreamCallback callback;
    CUstream stream;
    void *data;
};

/* A stream memory operation: writes a word, or waits until a word passes a test. */
struct value_work {
    CUcontext context;
    uint64_t address, value;
    unsigned int bytes;
    bool waits;
    CUstreamWaitValue_flags test;
};

/* No kernel runs that could set the condition, so it keeps its first value. */
struct conditional_work {
    CUgraphConditionalNodeType type;
    unsigned int value, count;
    CUgraph bodies[MAX_BODIES];
};

/* What a node had before its parameters were last set: a foreign kernel's words by their offsets,
 * or the addresses of other work's accesses by their indices. */
struct edits {
    size_t count;
    struct edit {
        uint64_t place, was;
    } at[NATIVE_MAX_ACCESSES];
};

struct work {
    CUgraphNodeType type;
    struct edits edits;
    union {
        struct kernel_work kernel;
        struct copy_work copy;
        CUDA_MEMSET_NODE_PARAMS memset;
        struct host_work host;
        struct value_work value; /* of a BATCH_MEM_OP */
        CUdeviceptr allocation;  /* of a MEM_ALLOC or MEM_FREE */
        struct region migration; /* of an EMPTY, if it moves managed memory */
        struct conditional_work conditional;
        CUgraph child;
        CUevent event;
    };
};

struct footprint {
    size_t count;
    struct access access[PREFETCH_CAPACITY];
};

/* How the trace names the work: its kind is NULL for work that the program cannot observe. */
const char *work_kind(const struct work *work);
const char *work_name(const struct work *work);

bool work_is_foreign(const struct work *work);

/* Whether it was launched with leave to start before the kernel ahead of it has ended. */
bool work_starts_early(const struct work *work);
/* Whether it waits for such a kernel by itself, as cudaGridDependencySynchronize does. */
bool work_waits_by_itself(const struct work *work);
/* Whether it may let such a kernel start as soon as it has started itself. */
bool work_triggers_early(const struct work *work);

struct region memset_region(const CUDA_MEMSET_NODE_PARAMS *params);
void work_footprint(const struct work *work, struct footprint *footprint);

/* Does the work, unless it is a host function. */
void work_run(struct work *work);

#endif
