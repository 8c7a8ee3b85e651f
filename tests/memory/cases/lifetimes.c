/* How long the shim keeps what it has taken. */
#include "tests/memory/cases/cases.h"

#include <malloc.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LAUNCHES = 4,
    TRIAL_LAUNCHES = 600, /* the most that a search takes */
    SPARE_HANDLES = 4,
    SETTLING_RESETS = 20,
    COUNTED_RESETS = 100,
};

/* Each of these waits for the device. */
static void wait_as_asked(void) {
    void *block = NULL;
    if (asked("free")) {
        CHECK(cudaMalloc(&block, 1));
        CHECK(cudaFree(block));
    } else if (asked("driver_free")) {
        CHECK(cudaMalloc(&block, 1));
        CHECK(cuMemFree((CUdeviceptr)block));
    } else if (asked("driver_synchronize")) {
        CHECK(cuCtxSynchronize());
    } else {
        CHECK(cudaDeviceSynchronize());
    }
}

/* Two graphs share the program's workspace, and go one after the other with launches queued. */
void destroy_the_graph(void) {
    struct rig rig = new_rig();
    cudaGraphExec_t first = new_exec(&rig), second = new_exec(&rig);
    launch(first, &rig, LAUNCHES);
    reading("alive", used_bytes());
    CHECK(cudaGraphExecDestroy(first));
    wait_as_asked();
    launch(second, &rig, LAUNCHES);
    CHECK(cudaGraphExecDestroy(second));
    wait_as_asked();
    reading("destroyed", used_bytes());
    if (rig.handle != NULL) {
        CHECK(cublasDestroy(rig.handle));
    }
    reading("no_handle", used_bytes());
    print_results("destroyed", &rig);
}

void keep_handles(void) {
    cublasHandle_t spares[SPARE_HANDLES];
    CHECK(cudaDeviceSynchronize());
    reading("before", used_bytes());
    for (size_t i = 0; i < SPARE_HANDLES; i++) {
        CHECK(cublasCreate(&spares[i]));
    }
    struct rig rig = new_rig();
    for (size_t i = 0; i < TRIAL_LAUNCHES; i++) {
        layer(&rig);
    }
    CHECK(cudaDeviceSynchronize());
    reading("eager", used_bytes());
    cudaGraph_t graph = capture(&rig, layer);
    reading("captured", used_bytes());
    cudaGraphExec_t exec = instantiate(graph);
    reading("instantiated", used_bytes());
    for (size_t i = 0; i < SPARE_HANDLES; i++) {
        launch(exec, &rig, LAUNCHES);
        CHECK(cublasDestroy(spares[i]));
    }
    /* With a workspace of its own, the graph outlives the last handle. */
    CHECK(cublasDestroy(rig.handle));
    reading("no_handle", used_bytes());
    launch(exec, &rig, asked("default_pool") ? 0 : LAUNCHES);
    CHECK(cudaGraphExecDestroy(exec));
    CHECK(cudaDeviceSynchronize());
    reading("nothing", used_bytes());
    print_results("handles", &rig);

    struct rig again = new_rig();
    launch(new_exec(&again), &again, LAUNCHES);
    print_results("again", &again);
}

/* By the command that SWITCH names, if any. */
static void switch_off(void) {
    char *command = getenv("SWITCH"), process[16];
    snprintf(process, sizeof process, "%ld", (long)getpid());
    if (command != NULL) {
        pid_t child = 0;
        int status = 0;
        posix_spawn_file_actions_t quiet;
        CHECK(posix_spawn_file_actions_init(&quiet));
        CHECK(posix_spawn_file_actions_adddup2(&quiet, STDIN_FILENO, STDOUT_FILENO));
        CHECK(posix_spawn(&child, command, &quiet, NULL, (char *[]){command, "off", process, NULL},
                          (char *[]){NULL}));
        CHECK(waitpid(child, &status, 0) != child || status != 0);
        CHECK(posix_spawn_file_actions_destroy(&quiet));
    }
}

/* It is switched off, or left to lose its trial. The marked launches come after that. */
void stop_using_the_twin(void) {
    struct rig rig = new_rig();
    cudaGraphExec_t exec = new_exec(&rig);
    launch(exec, &rig, LAUNCHES);
    reading("alive", used_bytes());
    if (asked("off")) {
        switch_off();
    }
    for (size_t i = 0; i < (asked("off") ? 1 : TRIAL_LAUNCHES); i++) {
        launch(exec, &rig, 1);
        CHECK(cudaStreamSynchronize(rig.stream));
    }
    mark_calls();
    launch(exec, &rig, LAUNCHES);
    mark_calls();
    wait_as_asked();
    reading("stopped", used_bytes());
    launch(exec, &rig, LAUNCHES);
    print_results("stopped", &rig);
}

/* Each recording has a workspace at a new address, as those of torch.compile have. */
void recapture(void) {
    struct rig rig = new_rig();
    cudaGraphExec_t exec = NULL;
    for (size_t round = 0; round < given("ROUNDS", 1); round++) {
        char label[32];
        void *old_workspace = rig.workspace;
        set_workspace(&rig, LARGE_WORKSPACE + (asked("growing") ? round * MIB : 0));
        if (exec != NULL && asked("update")) {
            cudaGraphExecUpdateResultInfo outcome;
            CHECK(cudaGraphExecUpdate(exec, capture(&rig, layer), &outcome));
        } else {
            CHECK(exec != NULL ? cudaGraphExecDestroy(exec) : cudaSuccess);
            exec = new_exec(&rig);
        }
        launch(exec, &rig, LAUNCHES);
        CHECK(asked("never_idle") ? cudaStreamSynchronize(rig.stream) : cudaFree(old_workspace));
        snprintf(label, sizeof label, "round%zu", round);
        reading(label, used_bytes());
    }
    print_results("recaptured", &rig);
}

static size_t heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* `untidy` leaves the handle and the graph for the context's end to deal with. */
void reset_often(void) {
    size_t settled = 0;
    for (size_t round = 0; round < SETTLING_RESETS + COUNTED_RESETS; round++) {
        settled = round == SETTLING_RESETS ? heap_bytes() : settled;
        CUcontext context = asked("own_context") ? new_context() : NULL;
        struct rig rig = new_rig();
        cudaGraphExec_t exec = new_exec(&rig);
        layer(&rig);
        launch(exec, &rig, 1);
        if (!asked("untidy")) {
            CHECK(cudaGraphExecDestroy(exec));
            CHECK(cublasDestroy(rig.handle));
        }
        CHECK(context != NULL ? (int)cuCtxDestroy(context) : (int)cudaDeviceReset());
    }
    size_t heap = heap_bytes();
    reading("heap_per_reset", heap > settled ? (heap - settled) / COUNTED_RESETS : 0);
    reading("used", used_bytes());
}

/* The marked calls come with OTHERS more graphs and managed allocations alive. */
void live_among_many(void) {
    struct rig rig = new_rig(), managed = rig;
    const size_t weight_bytes = 3 * sizeof(float) * WEIGHT_FLOATS;
    void *block = NULL;
    for (size_t i = 0; i <= given("OTHERS", 0); i++) {
        CHECK(cudaMallocManaged((void **)&managed.weights, weight_bytes, cudaMemAttachGlobal));
        launch(new_exec(&rig), &rig, 1);
        layer(&managed);
    }
    CHECK(cudaMallocManaged((void **)&managed.weights, weight_bytes, cudaMemAttachGlobal));
    CHECK(cudaMalloc(&block, 1));
    CHECK(cudaDeviceSynchronize());
    mark_calls();
    cudaGraphExec_t exec = new_exec(&rig);
    launch(exec, &rig, 1);
    layer(&managed);
    CHECK(cudaFree(block));
    CHECK(cudaGraphExecDestroy(exec));
    CHECK(cudaDeviceSynchronize());
    mark_calls();
    print_results("among many", &rig);
}
