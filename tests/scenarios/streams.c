/* Programs that rely on what CUDA promises about streams and threads. */
#include "tests/scenarios/scenarios.h"

#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

static const size_t observed_bytes = sizeof(float) * 4 * RESULT_FLOATS;

static void CUDART_CB raise_flag(void *flag) {
    *(atomic_bool *)flag = true;
}

/* Each way of learning that a stream has finished must cover its lanes too. */
void observers(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    cudaStream_t reader = new_stream(cudaStreamNonBlocking);
    cudaEvent_t event = NULL;
    CHECK(cudaEventCreate(&event));

    project_many(&rig, 4);
    CHECK(cudaStreamSynchronize(rig.stream));
    print_device("synchronize", rig.results, observed_bytes, reader);

    project_many(&rig, 4);
    while (cudaStreamQuery(rig.stream) == cudaErrorNotReady) {
    }
    print_device("query", rig.results, observed_bytes, reader);

    project_many(&rig, 4);
    CHECK(cudaEventRecord(event, rig.stream));
    CHECK(cudaStreamWaitEvent(reader, event, 0));
    print_device("event", rig.results, observed_bytes, reader);

    project_many(&rig, 4);
    CHECK(cudaDeviceSynchronize());
    print_device("device", rig.results, observed_bytes, reader);

    static atomic_bool raised;
    project_many(&rig, 4);
    CHECK(cudaLaunchHostFunc(rig.stream, raise_flag, &raised));
    project_many(&rig, 4);
    print_results("host function", &rig);
    CHECK(!raised);

    project_many(&rig, 4);
    CHECK(cudaStreamDestroy(rig.stream));
    CHECK(cudaDeviceSynchronize());
    print_device("destroyed", rig.results, observed_bytes, reader);
}

static struct rig moved_to(struct rig rig, cudaStream_t stream) {
    rig.stream = stream;
    CHECK(cublasSetStream(rig.handle, stream));
    CHECK(cublasSetWorkspace(rig.handle, rig.workspace, WORKSPACE_BYTES));
    return rig;
}

/* Nothing but the legacy stream's implicit order keeps these apart. */
void legacy_order(void) {
    cudaStream_t blocking = new_stream(cudaStreamDefault);
    const cudaStream_t turns[] = {NULL, blocking, NULL, cudaStreamPerThread, cudaStreamLegacy};
    struct rig rig = rig_on(NULL);
    for (size_t i = 0; i < 5; i++) {
        rig = moved_to(rig, turns[i]);
        project_many(&rig, 4);
    }
    CHECK(cudaMemcpyAsync(result(&rig, 8), rig.results, observed_bytes, cudaMemcpyDeviceToDevice,
                          blocking));
    project_many(&rig, 4);
    rig = moved_to(rig, blocking);
    gap(&rig);
    project_many(&rig, 4);
    float host[RESULT_COUNT * RESULT_FLOATS];
    CHECK(cudaMemcpy(host, rig.results, sizeof host, cudaMemcpyDeviceToHost));
    printf("blocking copy %016" PRIx64 "\n", hash_bytes(host, sizeof host));
}

static void *project_on_per_thread_stream(void *rig) {
    CHECK(cudaSetDevice(0));
    project_many(rig, 4);
    return NULL;
}

static void nothing(const struct rig *rig) {
    (void)rig;
}

/* Beginning a capture joins every lane, and waits for nothing. */
static void *open_and_close_a_capture(void *unused) {
    struct rig rig = {.stream = new_stream(cudaStreamNonBlocking)};
    CHECK(cudaGraphDestroy(capture(&rig, nothing)));
    return unused;
}

/* The legacy stream also waits for another thread's per-thread stream. */
void per_thread_order(void) {
    struct rig rig = rig_on(cudaStreamPerThread);
    for (uint32_t round = 0; round < 2; round++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, project_on_per_thread_stream, &rig));
        CHECK(pthread_join(thread, NULL));
        print_device("legacy", rig.results, observed_bytes, NULL);
    }
    pthread_t other;
    project_many(&rig, 4);
    CHECK(pthread_create(&other, NULL, open_and_close_a_capture, NULL));
    CHECK(pthread_join(other, NULL));
    print_results("joined by another thread", &rig);

    /* In a _ptsz call, NULL is the per-thread stream. */
    __typeof__(&cuStreamSynchronize) synchronize = NULL;
    CHECK(cudaGetDriverEntryPointByVersion("cuStreamSynchronize", (void **)&synchronize, 12000,
                                           cudaEnablePerThreadDefaultStream, NULL));
    project_many(&rig, 4);
    CHECK(synchronize(NULL));
    print_device("own", rig.results, observed_bytes, new_stream(cudaStreamNonBlocking));
}

/* Barriers on other streams come between the GEMMs, and need join none of them. */
void unrelated_streams(void) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    struct rig other = rig_on(new_stream(cudaStreamNonBlocking));
    for (size_t i = 0; i < 4; i++) {
        project(&rig, i, i, 0);
        gap(&other);
        CHECK(cudaStreamSynchronize(other.stream));
        CHECK(cudaStreamSynchronize(NULL));
    }
    print_results("unrelated", &rig);
}

void high_priority(void) {
    cudaStream_t stream = NULL;
    CHECK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -1));
    struct rig rig = rig_on(stream);
    project_many(&rig, 4);
    print_results("high priority", &rig);
}

enum {
    THREADS = 8
};

static void *work_on_own_stream(void *argument) {
    const struct rig *rig = argument;
    CHECK(cudaSetDevice(0));
    for (uint32_t round = 0; round < 6; round++) {
        project_many(rig, 5);
        gap(rig);
        CHECK(cudaStreamSynchronize(rig->stream));
    }
    return NULL;
}

/* The threads want more lanes than there are, and their handles differ. */
void threads(void) {
    struct rig rigs[THREADS];
    pthread_t workers[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        rigs[i] = rig_on(new_stream(cudaStreamNonBlocking));
        CHECK(cublasSetMathMode(rigs[i].handle,
                                i % 2 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH));
    }
    for (size_t i = 0; i < THREADS; i++) {
        CHECK(pthread_create(&workers[i], NULL, work_on_own_stream, &rigs[i]));
    }
    for (size_t i = 0; i < THREADS; i++) {
        CHECK(pthread_join(workers[i], NULL));
        print_results("thread", &rigs[i]);
    }
}

/* The devices take turns, each on its own legacy stream. */
void every_device(void) {
    struct rig rigs[2];
    int count = 0;
    CHECK(cudaGetDeviceCount(&count));
    count = count < 2 ? count : 2;
    for (int32_t device = 0; device < count; device++) {
        CHECK(cudaSetDevice(device));
        rigs[device] = rig_on(NULL);
    }
    for (int32_t turn = 0; turn < 4 * count; turn++) {
        CHECK(cudaSetDevice(turn % count));
        project(&rigs[turn % count], (size_t)turn, (size_t)turn, 0);
    }
    /* Refused, and so no reason to forget what another device's legacy stream has pending. */
    printf("destroy %d\n", cudaStreamDestroy(NULL));
    open_and_close_a_capture(NULL);
    for (int32_t device = 0; device < count; device++) {
        CHECK(cudaSetDevice(device));
        print_results("device", &rigs[device]);
    }
}

static void *project_on_two_rigs(void *argument) {
    const struct rig *rigs = argument;
    CHECK(cudaSetDevice(0));
    project_many(&rigs[0], 3);
    project_many(&rigs[1], 3);
    return NULL;
}

/* Lanes and workspaces are first needed while another thread captures in global mode. */
void eager_beside_capture(void) {
    struct rig captured = rig_on(new_stream(cudaStreamNonBlocking));
    struct rig eager[] = {rig_on(new_stream(cudaStreamNonBlocking)), rig_on(NULL)};
    cudaGraph_t graph = NULL;
    pthread_t thread;
    CHECK(cudaStreamBeginCapture(captured.stream, cudaStreamCaptureModeGlobal));
    project_many(&captured, 3);
    CHECK(pthread_create(&thread, NULL, project_on_two_rigs, eager));
    CHECK(pthread_join(thread, NULL));
    CHECK(cudaStreamEndCapture(captured.stream, &graph));
    CHECK(cudaGraphLaunch(instantiate(graph), captured.stream));
    print_results("captured", &captured);
    print_results("eager", &eager[0]);
    print_results("legacy", &eager[1]);
}

static void CUDART_CB wait_for_release(void *released) {
    sem_wait(released);
}

/* Every lane is stuck behind the first stream, which moves only once the second has finished. */
void stalled_stream(void) {
    struct rig stalled = rig_on(new_stream(cudaStreamNonBlocking));
    struct rig running = rig_on(new_stream(cudaStreamNonBlocking));
    cudaEvent_t joined = NULL;
    sem_t released;
    CHECK(sem_init(&released, 0, 0));
    CHECK(cudaEventCreate(&joined));
    CHECK(cudaLaunchHostFunc(stalled.stream, wait_for_release, &released));
    project_many(&stalled, 16);
    CHECK(cudaEventRecord(joined, stalled.stream));
    project_many(&running, 2);
    print_results("running", &running);
    CHECK(sem_post(&released));
    print_results("stalled", &stalled);
}
