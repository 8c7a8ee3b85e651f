#include "shim/digest/recorder.h"
#include "shim/base/process.h"
#include "shim/formats/file_name.h"
#include "shim/real/driver.h"
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    THREADS = 256,
    WORDS_OF_A_BLOCK = 16 * THREADS,
    MOST_BLOCKS = 64, /* which leaves room for other lanes to go on beside it */
};

EMBED_KERNEL(digest_fatbin);

static struct lock lock = NEW_LOCK(RANK_TABLE);
static struct recorder *_Atomic recorders;
static struct digest_header *header;

static void *map_record(uint64_t offset, uint64_t bytes) {
    const char *path = secure_getenv(DIGEST_RECORD_VARIABLE);
    if (path == NULL) {
        return NULL;
    }
    int file = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY);
    /* Only a sealed memory file will do: the path may have outlived the command that it names. */
    struct stat status;
    bool fits = file >= 0 && fcntl(file, F_GET_SEALS) == (F_SEAL_SHRINK | F_SEAL_SEAL) &&
                fstat(file, &status) == 0 && (uint64_t)status.st_size >= offset + bytes;
    void *mapping = fits
                        ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, (off_t)offset)
                        : MAP_FAILED;
    if (mapping == MAP_FAILED) {
        if (header != NULL && (file < 0 || fits)) {
            header->mapping_error = errno;
        }
        WARN_ONCE("no GEMM hashes: cannot map %s", path);
    }
    if (file >= 0) {
        close(file);
    }
    return mapping != MAP_FAILED ? mapping : NULL;
}

static void map_header(void) {
    header = map_record(0, DIGEST_PAGE);
    if (header != NULL && header->gemm_size != sizeof(struct digest_gemm)) {
        WARN_ONCE("no GEMM hashes: the shim and the command are of different versions");
        header = NULL;
    }
}

static bool has_record(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    return pthread_once(&once, map_header) == 0 && header != NULL;
}

void recorder_count_unhashed(void) {
    if (has_record()) {
        header->unhashed++;
    }
}

static void introduce(struct digest_table *table) {
    char rank[PATH_MAX];
    table->pid = getpid();
    table->rank =
        file_name_expand("/%r", rank, sizeof rank) ? (int32_t)strtol(rank + 1, NULL, 10) : 0;
    snprintf(table->program, sizeof table->program, "%s", program_invocation_short_name);
}

/* The driver pins a memory file's pages, as it would not a disk file's. */
static void equip(struct recorder *recorder) {
    uint32_t capacity = recorder->capacity = header->capacity;
    struct digest_layout layout = digest_layout(capacity);
    recorder->table = map_record(digest_table_offset(capacity, header->tables++), layout.size);
    if (recorder->table == NULL) {
        return;
    }
    introduce(recorder->table);
    CUfunction kernel = NULL;
    CUresult status =
        driver.cuMemHostRegister_v2(recorder->table, layout.gemms, CU_MEMHOSTREGISTER_DEVICEMAP);
    if (status == CUDA_SUCCESS) {
        status =
            driver.cuMemHostGetDevicePointer_v2(&recorder->table_on_device, recorder->table, 0);
    }
    if (status == CUDA_SUCCESS) {
        status = driver_load_kernel(digest_fatbin, DIGEST_KERNEL_NAME, &kernel);
    }
    if (status == CUDA_SUCCESS) {
        recorder->kernel = kernel;
    } else {
        WARN_ONCE("no GEMM hashes: the device cannot be set up for them (CUDA error %d)", status);
    }
}

static bool identify_context(unsigned long long *context) {
    return driver_ready() && driver.cuCtxGetId(NULL, context) == CUDA_SUCCESS;
}

static struct recorder *find(unsigned long long context) {
    struct recorder *recorder = recorders;
    while (recorder != NULL && recorder->context != context) {
        recorder = recorder->next;
    }
    return recorder;
}

void recorder_prepare(void) {
    unsigned long long context = 0;
    if (process.role == DIGEST_NONE || !has_record() || !identify_context(&context)) {
        return;
    }
    /* The caller's lock keeps out other threads of this context. Ours is not held while the driver
     * may wait for one device, and so hold up another's. */
    struct recorder *recorder = find(context) == NULL ? calloc(1, sizeof *recorder) : NULL;
    if (recorder != NULL) {
        recorder->context = context;
        equip(recorder);
        HOLD(&lock);
        recorder->next = recorders;
        recorders = recorder;
    }
}

const struct recorder *recorder_current(void) {
    unsigned long long context = 0;
    const struct recorder *recorder = identify_context(&context) ? find(context) : NULL;
    return recorder != NULL && recorder->kernel != NULL ? recorder : NULL;
}

static uint32_t blocks_for(const struct digest_job *job) {
    return (uint32_t)MIN(digest_words(job) / WORDS_OF_A_BLOCK + 1, MOST_BLOCKS);
}

bool recorder_launch(const struct recorder *recorder, struct digest_job *job, CUstream stream) {
    CUlaunchConfig config = {blocks_for(job), 1, 1, THREADS, 1, 1, 0, stream, NULL, 0};
    return driver.cuLaunchKernelEx(&config, recorder->kernel, (void *[]){job}, NULL) ==
           CUDA_SUCCESS;
}

CUgraphNode recorder_add_node(const struct recorder *recorder, struct digest_job *job,
                              CUgraph graph, CUgraphNode after) {
    CUDA_KERNEL_NODE_PARAMS launch = {
        recorder->kernel, blocks_for(job), 1, 1, THREADS, 1, 1, .kernelParams = (void *[]){job}};
    CUgraphNode node = NULL;
    return driver.cuGraphAddKernelNode_v2(&node, graph, &after, 1, &launch) == CUDA_SUCCESS ? node
                                                                                            : NULL;
}
