/* When a user object's destructor runs. */
#include "support.h"

#include <stdatomic.h>

static atomic_int destructions, seen;

static void destroy(void *byte) {
    seen = byte ? *(unsigned char *)byte : 0;
    destructions++;
}

static void do_nothing(void *unused) {
    (void)unused;
}

/* Host functions and destructors share a thread, which takes the oldest first. */
static int destructions_so_far(void) {
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    OK(cudaLaunchHostFunc(stream, do_nothing, NULL));
    OK(cudaStreamSynchronize(stream));
    return destructions;
}

static cudaUserObject_t new_object(void *data) {
    cudaUserObject_t object;
    OK(cudaUserObjectCreate(&object, data, destroy, 1, cudaUserObjectNoDestructorSync));
    return object;
}

RULE(a_user_object_counts_its_owners, "use-after-free") {
    cudaUserObject_t object = new_object(NULL);
    cudaGraph_t graph = new_graph();
    CHECK(cudaUserObjectRetain(object, 0) == cudaErrorInvalidValue);
    OK(cudaUserObjectRetain(object, 2));
    OK(cudaGraphRetainUserObject(graph, object, 2, 0));
    OK(cudaUserObjectRelease(object, 3 + wrong));
    OK(cudaGraphReleaseUserObject(graph, object, 1));
    CHECK(cudaGraphReleaseUserObject(graph, object, 2) == cudaErrorInvalidValue);
    CHECK(destructions_so_far() == 0);
    OK(cudaGraphReleaseUserObject(graph, object, 1));
    CHECK(destructions_so_far() == 1);
}

CASE(clones_executables_and_launches_hold_a_user_object) {
    void *pinned;
    OK(cudaMallocHost(&pinned, BYTES));
    cudaStream_t stream = new_stream(0);
    begin_capture(stream);
    fill(pinned, 9, stream);
    cudaGraph_t graph = end_capture(stream), clone;
    OK(cudaGraphRetainUserObject(graph, new_object(pinned), 1, cudaGraphUserObjectMove));
    OK(cudaGraphClone(&clone, graph));
    OK(cudaGraphDestroy(graph));
    cudaGraphExec_t exec = instantiate(clone);
    OK(cudaGraphDestroy(clone));
    CHECK(destructions_so_far() == 0);
    OK(cudaGraphLaunch(exec, stream));
    OK(cudaGraphExecDestroy(exec));
    CHECK(destructions_so_far() == 1 && seen == 9);
}

CASE(an_update_swaps_user_objects) {
    cudaGraph_t old = new_graph(), fresh = new_graph();
    OK(cudaGraphRetainUserObject(old, new_object("a"), 1, cudaGraphUserObjectMove));
    OK(cudaGraphRetainUserObject(fresh, new_object("b"), 1, cudaGraphUserObjectMove));
    cudaGraphExec_t exec = instantiate(old);
    cudaGraphExecUpdateResultInfo info;
    OK(cudaGraphExecUpdate(exec, fresh, &info));
    OK(cudaGraphDestroy(old));
    OK(cudaGraphDestroy(fresh));
    CHECK(destructions_so_far() == 1 && seen == 'a');
}
