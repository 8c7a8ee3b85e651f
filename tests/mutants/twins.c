/* Mutants of the notes, the twins and their launches. */
#include "shim/graph/capture.h"
#include "shim/graph/edits.h"
#include "shim/graph/replay.h"
#include "shim/plan/planner.h"
#include "shim/real/driver.h"
#include "tests/mutants/mutant.h"

WRAP(capture_added_nodes);
bool __wrap_capture_added_nodes(const struct capture_point *point, bool surely_queued,
                                struct call_nodes *nodes) {
    return __real_capture_added_nodes(point, surely_queued, nodes) ||
           (is("node_count") && nodes->count != 0);
}

WRAP(note_gemm);
cublasStatus_t __wrap_note_gemm(const struct capture_point *point, const struct gemm *gemm,
                                const struct gemm_call *call) {
    cublasStatus_t status = __real_note_gemm(point, gemm, call);
    struct notes *notes = point->capture->notes;
    if (is("graphs_share_workspaces") && notes->calls.count != 0) {
        notes->calls.items[notes->calls.count - 1].scratch_user = 0;
    }
    return status;
}

WRAP(edits_record);
void __wrap_edits_record(CUgraphNode node) {
    if (!is("node_edit")) {
        __real_edits_record(node);
    }
}

/* An added edge from an op with no footprint is a fork, and any other a join or a wait. */
WRAP(plan_make);
bool __wrap_plan_make(const struct plan_input *input, const struct variant *variant,
                      struct plan *plan) {
    bool planned = __real_plan_make(input, variant, plan);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < plan->added_edges.count; i++) {
        struct edge edge = plan->added_edges.items[i];
        if (!is(input->ops[edge.from].footprint != NULL ? "twin_join" : "twin_fork")) {
            plan->added_edges.items[kept++] = edge;
        }
    }
    plan->added_edges.count = kept;
    return planned;
}

WRAP(op_is_flag);
bool __wrap_op_is_flag(const struct plan_input *input, uint32_t index) {
    return !is("flag") && __real_op_is_flag(input, index);
}

WRAP(plan_chain);
bool __wrap_plan_chain(struct planner *planner) {
    bool linked = __real_plan_chain(planner);
    struct plan *plan = planner->plan;
    uint32_t kept = 0;
    FOR_EACH_IN (edge, &plan->prefetch_edges) {
        if (!edge->op_waits || !is("prefetch_joins")) {
            plan->prefetch_edges.items[kept++] = *edge;
        }
    }
    plan->prefetch_edges.count = kept;
    return linked;
}

WRAP(twin_is_sound);
bool __wrap_twin_is_sound(struct twin *twin) {
    return is("memory_check") || __real_twin_is_sound(twin);
}

WRAP(twin_free);
void __wrap_twin_free(struct twin *twin, struct fence *last_launch) {
    __real_twin_free(twin, is("twin_fence") ? NULL : last_launch);
}

WRAP(driver_wait_for);
void __wrap_driver_wait_for(CUevent event, CUstream waiter) {
    if (!is("launch_order") || waiter == NULL) {
        __real_driver_wait_for(event, waiter);
    }
}

WRAP(replay_launch);
CUresult __wrap_replay_launch(struct replay *replay, CUstream stream,
                              CUresult (*call)(CUgraphExec, CUstream)) {
    if (is("unmarked_launch")) {
        replay->unmarked_on = 0;
    }
    return __real_replay_launch(replay, stream, call);
}

WRAP(replay_edited);
void __wrap_replay_edited(CUgraphExec exec) {
    if (!is("exec_edit")) {
        __real_replay_edited(exec);
    }
}

WRAP(replay_updated);
void __wrap_replay_updated(CUgraphExec exec, CUgraph graph) {
    if (!is("update")) {
        __real_replay_updated(exec, graph);
    }
}
