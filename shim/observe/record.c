#include "shim/observe/record.h"
#include "shim/formats/allocator_setting.h"
#include "shim/formats/file_name.h"
#include "shim/formats/lineage.h"
#include "shim/observe/files.h"
#include "shim/observe/trace.h"
#include "shim/real/driver.h"

static struct record unsaved;
struct record *record = &unsaved;

static void describe_lineage(struct record_process *process) {
    struct lineage lineage;
    lineage_read((uint32_t)getpid(), &lineage);
    process->id = process->job = lineage.id;
    bool in_job = true;
    for (uint32_t i = 0; i < RECORD_ANCESTORS && lineage.parent > 0; i++) {
        process->ancestors[i] = lineage.parent;
        in_job = lineage_read(process->ancestors[i], &lineage) && in_job &&
                 lineage_has_shim(process->ancestors[i]);
        record->additions.ancestors_started[i] = lineage.id.started;
        process->job = in_job ? lineage.id : process->job;
    }
}

/* The short name would point into the middle of a title that has replaced the arguments. */
static const char *present_name(void) {
    const char *slash = strrchr(program_invocation_name, '/');
    return slash != NULL ? slash + 1 : program_invocation_name;
}

static void describe_name(struct record_process *process) {
    RECORD_TEXT(process->program, present_name());
    lineage_read_command((uint32_t)getpid(), process->command, sizeof process->command);
}

void record_name(void) {
    if (strncmp(record->process.program, present_name(), sizeof record->process.program - 1) != 0) {
        describe_name(&record->process);
    }
}

static void describe_environment(struct record_additions *additions) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    const char *allocator = allocator_setting_find_async();
    additions->has_rank = file_name_given_rank() != NULL;
    RECORD_TEXT(additions->visible_devices, visible != NULL ? visible : "");
    RECORD_TEXT(additions->async_allocator, allocator != NULL ? allocator : "");
}

static void describe_process(struct record_process *process) {
    describe_lineage(process);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    process->began_ns = now.tv_sec * 1000000000 + now.tv_nsec;
    process->simulated = getenv("SIDESTREAM_SIM") != NULL;
    describe_name(process);
    RECORD_TEXT(process->rank, file_name_rank());
    const char *preload = getenv("LD_PRELOAD");
    RECORD_TEXT(process->preload, preload != NULL ? preload : "");
    gethostname(process->host, sizeof process->host - 1);
}

void record_open(void) {
    struct record *mapped = mapped_file_new(MAPPED_RECORD, NULL, sizeof *mapped);
    record = mapped != NULL ? mapped : record;
    record->version = RECORD_VERSION;
    record->size = sizeof *record;
    describe_process(&record->process);
    describe_environment(&record->additions);
    static const char *const outcomes[] = {"rerouted", INLINE_REASONS(LIST_KEY)};
    _Static_assert((int)OUTCOME_COUNT <= RECORD_OUTCOMES, "the record has a column for each");
    for (uint32_t outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        RECORD_TEXT(record->outcomes[outcome], outcomes[outcome]);
    }
    RECORD_TEXT(record->magic, RECORD_MAGIC);
    trace_open();
}

void record_device(int32_t device) {
    struct record_process *process = &record->process;
    if (__atomic_fetch_or(&process->devices, 1U << (device & 31), __ATOMIC_RELAXED) != 0) {
        return;
    }
    int version = 0;
    if (driver.cuDeviceGetName != NULL &&
        driver.cuDeviceGetName(process->gpu, sizeof process->gpu, device) != CUDA_SUCCESS) {
        process->gpu[0] = '\0';
    }
    /* The simulator can be linked in, too, with no scripts/sim to say so. */
    if (!process->simulated && strstr(process->gpu, SIMULATED_GPU) == process->gpu) {
        process->simulated = true;
    }
    if (driver.cuDriverGetVersion != NULL && driver.cuDriverGetVersion(&version) == CUDA_SUCCESS) {
        process->driver_version = (uint32_t)version;
    }
    record_cublas();
}

void record_cublas(void) {
    if (__atomic_load_n(&record->process.cublas_version, __ATOMIC_RELAXED) != 0) {
        return;
    }
    const struct library *library = library_seen(FAMILY_CUBLAS);
    library = library != NULL ? library : library_seen(FAMILY_CUBLASLT);
    uint32_t version = library != NULL ? blas_read_version(&library->blas) : 0;
    if (version != 0) {
        __atomic_store_n(&record->process.cublas_version, version, __ATOMIC_RELAXED);
    }
}
