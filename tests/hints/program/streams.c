/* Kinds of home stream, captures, threads and devices. */
#include "tests/hints/program/hinted.h"

#include <pthread.h>
#include <stdlib.h>

static struct rig new_rig(void) {
    return rig_on(new_stream(cudaStreamNonBlocking));
}

void default_streams(void) {
    const cudaStream_t streams[] = {NULL, cudaStreamLegacy, cudaStreamPerThread};
    for (size_t i = 0; i < 3; i++) {
        struct rig rig = rig_on(streams[i]);
        struct rig lane = fork_named(&rig, "home");
        CHECK(lane.stream != rig.stream || lane.handle != rig.handle);
        shared_expert(&rig);
        print_results("default", &rig);
    }
}

void urgent_home(void) {
    cudaStream_t stream = NULL;
    CHECK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -2));
    struct rig rig = rig_on(stream);
    replay("graph", capture(&rig, priorities), &rig);
    priorities(&rig);
    print_results("eager", &rig);
}

/* A lane has all the SMs, and would give other bits. */
void green_home(void) {
    CUdevResource all;
    CUdevResource part;
    CUdevResourceDesc description = NULL;
    CUgreenCtx green = NULL;
    CUstream stream = NULL;
    unsigned int groups = 1;
    CHECK(cudaSetDevice(0));
    CHECK(DRIVER(cuDeviceGetDevResource)(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    CHECK(DRIVER(cuDevSmResourceSplitByCount)(&part, &groups, &all, NULL, 0, 16));
    CHECK(DRIVER(cuDevResourceGenerateDesc)(&description, &part, 1));
    CHECK(DRIVER(cuGreenCtxCreate)(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    CHECK(DRIVER(cuGreenCtxStreamCreate)(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    struct rig rig = rig_on(stream);
    replay("graph", capture(&rig, shared_expert), &rig);
    named_events(&rig);
    print_results("eager", &rig);
    struct sidestream_lane lane;
    CHECK(sidestream_fork(stream, NULL, "shared", 0, &lane));
    tell("declined", lane.declined);
}

void other_homes_writes(void) {
    struct rig rig = new_rig();
    cudaStream_t copier = new_stream(cudaStreamNonBlocking);
    struct rig lane = fork_named(&rig, "shared");
    CHECK(sidestream_writes(lane.stream, result(&rig, 0), RESULT_BYTES));
    project(&lane, 0, 0, 0.5F);
    /* This is all that orders the two without the shim. */
    CHECK(cudaStreamSynchronize(rig.stream));
    CHECK(sidestream_wait_for_writes(copier, result(&rig, 0), RESULT_BYTES));
    print_device("copied", result(&rig, 0), RESULT_BYTES, copier);
}

void forks_across_capture(void) {
    struct rig rig = new_rig();
    cudaGraph_t graph = NULL;
    struct rig early = fork_named(&rig, "shared");
    project(&early, 0, 0, 0.5F);
    CHECK(sidestream_record(early.stream, "before"));
    CHECK(cudaStreamBeginCapture(rig.stream, cudaStreamCaptureModeGlobal));
    project(&early, 1, 0, 0.5F);
    struct rig unjoined = fork_named(&rig, "comm");
    CHECK(sidestream_wait(unjoined.stream, "before"));
    project(&unjoined, 2, 1, 0.5F);
    CHECK(sidestream_record(unjoined.stream, "within"));
    CHECK(cudaStreamEndCapture(rig.stream, &graph));
    replay("first", graph, &rig);

    CHECK(cudaGraphLaunch(instantiate(graph), rig.stream));
    CHECK(sidestream_wait(early.stream, "within"));
    mix(&early, 3, result(&rig, 1), result(&rig, 2));
    CHECK(sidestream_join_all(rig.stream));
    print_results("second", &rig);
}

static void follow(cudaStream_t waiter, cudaStream_t stream) {
    cudaEvent_t event = NULL;
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    CHECK(cudaEventRecord(event, stream));
    CHECK(cudaStreamWaitEvent(waiter, event, 0));
}

/* The home stream enters each capture through an event, and its lane is never joined. */
void fork_in_the_programs_fork(void) {
    struct rig rig = new_rig();
    cudaStream_t origin = new_stream(cudaStreamNonBlocking);
    shared_expert(&rig);
    for (uint32_t round = 0; round < 2; round++) {
        cudaGraph_t graph = NULL;
        CHECK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
        follow(rig.stream, origin);
        struct rig lane = fork_named(&rig, "shared");
        expert(&lane, 0, 0);
        follow(origin, rig.stream);
        CHECK(cudaStreamEndCapture(origin, &graph));
        replay("replayed", graph, &rig);
    }
}

/* One stream and handle capture all of them, each with a workspace and buffers of its own. */
void graphs_beside_eager(void) {
    struct rig rigs[3] = {new_rig(), new_rig(), new_rig()};
    cudaGraphExec_t graphs[2];
    for (size_t i = 0; i < 2; i++) {
        struct rig rig = rigs[i];
        rig.handle = rigs[2].handle;
        rig = moved_to(rig, rigs[2].stream);
        graphs[i] = instantiate(capture(&rig, shared_expert));
    }
    moved_to(rigs[2], rigs[2].stream);
    for (uint32_t round = 0; round < 2; round++) {
        CHECK(cudaGraphLaunch(graphs[0], rigs[0].stream));
        CHECK(cudaGraphLaunch(graphs[1], rigs[1].stream));
        shared_expert(&rigs[2]);
    }
    CHECK(sidestream_release());
    CHECK(cudaGraphLaunch(graphs[0], rigs[0].stream));
    for (size_t i = 0; i < 3; i++) {
        print_results("at once", &rigs[i]);
    }
}

struct worker {
    int device;
    struct rig rig;
    pthread_barrier_t *barrier;
    size_t index;
};

static void *work_alone(void *argument) {
    struct worker *worker = argument;
    CHECK(sidestream_set_device(worker->device));
    for (uint32_t round = 0; round < 4; round++) {
        shared_expert(&worker->rig);
        named_events(&worker->rig);
        cudaGraph_t graph = NULL;
        CHECK(cudaStreamBeginCapture(worker->rig.stream, cudaStreamCaptureModeThreadLocal));
        shared_expert(&worker->rig);
        CHECK(cudaStreamEndCapture(worker->rig.stream, &graph));
        CHECK(cudaGraphLaunch(instantiate(graph), worker->rig.stream));
    }
    return NULL;
}

void threads_and_devices(void) {
    struct worker workers[4];
    for (int i = 0; i < 4; i++) {
        CHECK(cudaSetDevice(i % 2));
        workers[i] = (struct worker){.device = i % 2, .rig = new_rig()};
        CHECK(sidestream_prepare(workers[i].rig.handle, 6));
    }
    in_threads(work_alone, workers, 4, sizeof *workers);
    for (size_t i = 0; i < 4; i++) {
        print_results("worker", &workers[i].rig);
    }
    /* The lane is on the stream's device, and not the current one. */
    struct sidestream_lane lane;
    CUdevice device = -1;
    CHECK(sidestream_fork(workers[0].rig.stream, NULL, "elsewhere", 0, &lane));
    CHECK(DRIVER(cuStreamGetDevice)(lane.stream, &device));
    CHECK(device != 0);
}

/* One thread joins everything while the other is still giving its lane work. */
static void *share_the_home(void *argument) {
    struct worker *worker = argument;
    CHECK(cudaSetDevice(0));
    struct rig lane = fork_named(&worker->rig, "shared");
    pthread_barrier_wait(worker->barrier);
    if (worker->index == 0) {
        expert(&lane, 0, 0);
        CHECK(sidestream_join_all(NULL));
    }
    pthread_barrier_wait(worker->barrier);
    if (worker->index == 1) {
        expert(&lane, 0, 0);
        CHECK(sidestream_join_all(NULL));
    }
    return NULL;
}

void threads_share_a_home(void) {
    pthread_barrier_t barrier;
    CHECK(pthread_barrier_init(&barrier, NULL, 2));
    struct worker workers[2] = {{0, rig_on(NULL), &barrier, 0}, {0, rig_on(NULL), &barrier, 1}};
    in_threads(share_the_home, workers, 2, sizeof *workers);
    print_results("second", &workers[1].rig);
    print_results("first", &workers[0].rig);
}

/* The test names the command. Without the shim it finds nothing to switch. */
static void throw_switch(const char *position) {
    char command[80];
    snprintf(command, sizeof command, "\"$SWITCH\" %s $PPID >/dev/null 2>&1", position);
    CHECK(system(command) == -1);
}

void switched_off_midway(void) {
    struct rig rig = new_rig();
    for (size_t i = 0; i < 3; i++) {
        struct sidestream_lane lane;
        CHECK(sidestream_fork(rig.stream, rig.handle, "shared", 0, &lane));
        tell("fork", lane.declined);
        throw_switch(i == 0 ? "off" : "on");
        struct rig forked = on_lane(&rig, &lane);
        expert(&forked, i, 0);
    }
    throw_switch("off");
    CHECK(sidestream_join_all(rig.stream));
    print_results("switched", &rig);
}

/* For the rules that name a lane and a priority. */
void plain_gemms(void) {
    struct rig rig = new_rig();
    for (size_t i = 0; i < 3; i++) {
        project(&rig, i, i, 0.5F);
        mix(&rig, i, weight(&rig, 8), result(&rig, 8 + i));
    }
    print_results("plain", &rig);
}
