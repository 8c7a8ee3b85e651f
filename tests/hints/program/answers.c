/* Bad use, and questions about devices and names. */
#include "tests/hints/program/hinted.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *use_anothers_lane(void *stream) {
    tell("other thread", sidestream_record(*(cudaStream_t *)stream, "event"));
    return NULL;
}

static void bad_arguments(const struct rig *rig) {
    struct sidestream_lane lane;
    char long_name[65] = {0};
    memset(long_name, 'x', 64);
    tell("no lane", sidestream_fork(rig->stream, rig->handle, "shared", 0, NULL));
    tell("no name", sidestream_fork(rig->stream, rig->handle, NULL, 0, &lane));
    CHECK(lane.stream != rig->stream || lane.handle != rig->handle);
    tell("long name", sidestream_join(rig->stream, long_name));
    tell("no event", sidestream_record(rig->stream, NULL));
    tell("no address", sidestream_hold(rig->stream, NULL, 4));
    tell("wraps", sidestream_wait_for_writes(rig->stream, rig->input, SIZE_MAX));
    tell("no ranges", sidestream_prefetch_ranges(rig->stream, NULL, 1, 0, 0, NULL));
    tell("bad wait", sidestream_prefetch_ranges(rig->stream, NULL, 0, 0, 9, NULL));
    tell("not paused", sidestream_resume());
    tell("handle elsewhere", sidestream_fork(NULL, rig->handle, "shared", 0, &lane));
    CHECK(lane.stream != NULL || lane.handle != rig->handle);
    CHECK(sidestream_fork(rig->stream, (cublasHandle_t)long_name, "shared", INT32_MIN, &lane));
    tell("foreign handle", lane.declined);
    printf("%s\n", sidestream_reason(12345));
}

void bad_use(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    bad_arguments(&rig);

    /* The wait that fails still orders all that it could have meant. */
    struct rig lane = fork_named(&rig, "shared");
    project(&lane, 0, 0, 0.5F);
    tell("unknown event", sidestream_wait(rig.stream, "never recorded"));
    print_results("unknown event", &rig);

    sidestream_status status = SIDESTREAM_OK;
    for (uint32_t i = 0; i <= 256; i++) {
        char name[16];
        snprintf(name, sizeof name, "event %" PRIu32, i);
        CHECK(status);
        status = sidestream_record(rig.stream, name);
    }
    tell("many events", status);

    struct sidestream_lane own;
    CHECK(sidestream_fork(cudaStreamPerThread, NULL, "shared", 0, &own));
    in_threads(use_anothers_lane, &own.stream, 1, 0);

    CHECK(cudaStreamDestroy(rig.stream));
    tell("destroyed home", sidestream_fork(rig.stream, NULL, "shared", 0, &own));
    tell("lane of destroyed home", sidestream_record(lane.stream, "event"));
}

static void try_to_block(const struct rig *rig, const char *where) {
    struct sidestream_range range = {rig->weights, 4096};
    const sidestream_status statuses[] = {
        sidestream_synchronize(rig->stream),
        sidestream_prefetch_ranges(rig->stream, &range, 1, 0, SIDESTREAM_WAIT_HOST, NULL),
        sidestream_prepare(rig->handle, 1),
        sidestream_release(),
    };
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++) {
        tell(where, statuses[i]);
    }
    if (statuses[0] != SIDESTREAM_OK) {
        printf("# reason: %s\n", sidestream_reason(statuses[0]));
    }
}

static void block_in_capture(const struct rig *rig) {
    try_to_block(rig, "capture");
    shared_expert(rig);
}

void would_block(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    replay("captured", capture(&rig, block_in_capture), &rig);
    struct rig lane = fork_named(&rig, "shared");
    expert(&lane, 0, 0);
    try_to_block(&lane, "fork");
    expert(&lane, 0, 0);
    CHECK(sidestream_synchronize(rig.stream));
    print_device("waited", rig.results, (size_t)2 * RESULT_BYTES,
                 new_stream(cudaStreamNonBlocking));
    try_to_block(&rig, "joined");
}

void devices(void) {
    int count = 0;
    int device = -1;
    int previous = -1;
    struct sidestream_device properties;
    struct cudaDeviceProp expected;
    CHECK(sidestream_device_count(&count));
    CHECK(sidestream_current_device(&device));
    printf("%d devices, at %d\n", count, device);
    for (uint32_t life = 0; life < 2; life++) {
        CHECK(sidestream_exchange_device(1, &previous));
        CHECK(cudaGetDevice(&device));
        printf("from %d to %d\n", previous, device);
        new_floats(1, 1);
        CHECK(cudaDeviceReset());
        CHECK(cudaSetDevice(0));
    }
    CHECK(sidestream_device_properties(1, &properties));
    CHECK(cudaGetDeviceProperties(&expected, 1));
    CHECK(properties.l2_bytes != (uint64_t)expected.l2CacheSize ||
          properties.multiprocessors != expected.multiProcessorCount);
    printf("sm_%d%d, bf16 %d, %.2f TB/s\n", properties.major, properties.minor, properties.has_bf16,
           (double)properties.bytes_per_second / 1e12);
    tell("too high", sidestream_set_device(count));
    tell("negative", sidestream_device_properties(-1, &properties));
    tell("absent", sidestream_device_properties(count, &properties));
}

static void in_child(void (*work)(void)) {
    int status = 1;
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        work();
        fflush(stdout);
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) != child || status != 0);
}

static void early_worker(void) {
    struct rig rig = rig_on(NULL);
    struct sidestream_lane lane;
    CHECK(sidestream_fork(NULL, rig.handle, "shared", 0, &lane));
    tell("early fork", lane.declined);
}

static void late_worker(void) {
    int device = 0;
    struct sidestream_device properties;
    struct sidestream_lane lane;
    tell("late current", sidestream_current_device(&device));
    tell("late properties", sidestream_device_properties(0, &properties));
    CHECK(sidestream_fork(NULL, NULL, "shared", 0, &lane));
    tell("late fork", lane.declined);
    CHECK(sidestream_join_all(NULL));
}

/* A hint is no use of CUDA, so a worker that is forked after one still has the shim. */
void forked_workers(void) {
    struct sidestream_device properties;
    struct sidestream_lane lane;
    CHECK(sidestream_fork(NULL, NULL, "shared", 0, &lane));
    CHECK(sidestream_join_all(NULL));
    in_child(early_worker);
    CHECK(sidestream_device_properties(0, &properties));
    in_child(late_worker);
}

void lane_names(void) {
    static const char *const names[] = {"home", "shared",  "Comm",    "copy",     "3",
                                        "19",   "expert0", "expert1", "attention"};
    for (int device = 0; device < 2; device++) {
        CHECK(cudaSetDevice(device));
        printf("# indices:");
        for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
            struct sidestream_lane lane;
            CHECK(sidestream_fork(NULL, NULL, names[i], 0, &lane));
            printf(" %" PRId32, lane.index);
        }
        printf(" of %" PRIu32 "\n", sidestream_lane_count());
    }
}
