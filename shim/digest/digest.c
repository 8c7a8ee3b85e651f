#include "shim/digest/digest.h"
#include "shim/digest/recorder.h"
#include "shim/real/driver.h"

/* A thread makes one call at a time: those inside it pass straight through. */
static _Thread_local struct {
    gemm_issue *issue;
    uint32_t calls, captures;
    uint32_t number;
} thread;

static _Atomic uint32_t threads;

/* The first span written is the result, exactly. Those of side outputs may be larger than they. */
static const struct span *result_of(const struct gemm *gemm) {
    return &gemm->footprint.span[__builtin_ctz(gemm->footprint.written)];
}

static void write_down(const struct gemm_call *call, CUstream stream, struct digest_gemm *gemm) {
    call->measure(call, &gemm->shape);
    gemm->shape.mode = driver_is_capturing(stream) ? POLICY_MODE_GRAPH : POLICY_MODE_EAGER;
    gemm->shape.device = driver_current_device();
    gemm->call = thread.calls;
    struct rule_match match = policy_match(&process.policy, &gemm->shape);
    gemm->rule_line = match.rule_line;
    snprintf(gemm->name, sizeof gemm->name, "%s", match.rule_line != 0 ? match.rule_name : "");
}

/* Takes the next place in the table, and makes the job that fills its slot. NULL if it is full. */
static struct digest_gemm *begin_job(const struct recorder *recorder, const struct span *result,
                                     struct digest_job *job) {
    uint64_t index = recorder->table->gemm_count++;
    if (index >= recorder->capacity) {
        return NULL;
    }
    struct digest_layout layout = digest_layout(recorder->capacity);
    CUdeviceptr table = recorder->table_on_device;
    *job = (struct digest_job){
        .output = result->begin,
        .width = (uint64_t)result->width,
        .columns = (uint64_t)result->level[0].count,
        .column_stride = (uint64_t)result->level[0].stride,
        .batch = (uint64_t)result->level[1].count,
        .batch_stride = (uint64_t)result->level[1].stride,
        .slot = table + layout.slots + index * sizeof(struct digest_slot),
        .log_length = table + offsetof(struct digest_table, log_length),
        .log = table + layout.log,
        .log_capacity = recorder->capacity,
        .gemm = (uint32_t)index,
    };
    struct digest_gemm *place =
        (struct digest_gemm *)((char *)recorder->table + layout.gemms) + index;
    place->thread = thread.number = thread.number != 0 ? thread.number : ++threads;
    return place;
}

static bool hash_result(const struct gemm_call *call, const struct placement *placement) {
    struct gemm gemm;
    const struct recorder *recorder = recorder_current();
    if (recorder == NULL || !call->describe(call, &gemm) ||
        (gemm.has_handle && gemm.handle.context != driver_current_context())) {
        return false;
    }
    struct digest_job job;
    struct digest_gemm *place = begin_job(recorder, result_of(&gemm), &job);
    if (place == NULL) {
        return false;
    }
    CUstream stream = placement != NULL ? placement->stream : gemm.stream;
    write_down(call, stream, place);
    return recorder_launch(recorder, &job, stream);
}

static cublasStatus_t issue_and_hash(const struct gemm_call *call,
                                     const struct placement *placement) {
    cublasStatus_t status = thread.issue(call, placement);
    if (status == CUBLAS_STATUS_SUCCESS && hash_result(call, placement)) {
        this_thread.hashes++;
    } else if (status == CUBLAS_STATUS_SUCCESS) {
        recorder_count_unhashed();
    }
    return status;
}

void digest_attach(struct gemm_call *call) {
    thread.calls++;
    thread.issue = call->issue;
    call->issue = issue_and_hash;
}

gemm_issue *digest_bare_issue(const struct gemm_call *call) {
    return call->issue == issue_and_hash ? thread.issue : call->issue;
}

uint32_t digest_count_capture(void) {
    return ++thread.captures;
}

CUgraphNode digest_add_node(CUgraph graph, CUgraphNode after, const struct hashed_kernel *kernel,
                            const struct span *bytes) {
    const struct recorder *recorder = recorder_current();
    struct digest_job job;
    struct digest_gemm *place = recorder != NULL ? begin_job(recorder, bytes, &job) : NULL;
    if (place == NULL) {
        return NULL;
    }
    place->shape = (struct policy_gemm){.m = span_bytes(bytes),
                                        .n = kernel->write,
                                        .mode = POLICY_MODE_GRAPH,
                                        .device = driver_current_device()};
    place->call = kernel->capture;
    place->node = kernel->node;
    snprintf(place->name, sizeof place->name, "%s", kernel->name);
    return recorder_add_node(recorder, &job, graph, after);
}
