/* The driver's and cuBLAS's calls: those in the shim's own tables, the GEMMs that it makes with a
 * stand-in, and the launches of its twins. */
#include "shim/context/stock.h"
#include "shim/graph/replay.h"
#include "shim/real/allocator.h"
#include "tests/faults/injector.h"
#include "tests/faults/ledger.h"
#include "tests/mutants/mutant.h"

/* None of these functions takes a float or more than eight words. */
#define WORDS                                                                                      \
    uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g,     \
        uintptr_t h
typedef int32_t any_function(WORDS);

#define DEFINE_FAULTY(name, error)                                                                 \
    static void *working_##name;                                                                   \
    static int32_t faulty_##name(WORDS) {                                                          \
        int32_t status = fault_strikes(#name)                                                      \
                             ? (error)                                                             \
                             : ((any_function *)working_##name)(a, b, c, d, e, f, g, h);           \
        if (status == 0) {                                                                         \
            ledger_note_call(#name);                                                               \
        }                                                                                          \
        return status;                                                                             \
    }

/* A library that lacks the function leaves its slot empty. */
#define INSTALL(slot, name)                                                                        \
    if ((slot) != NULL) {                                                                          \
        working_##name = (void *)(slot);                                                           \
        (slot) = (void *)faulty_##name;                                                            \
    }

#define DEFINE_DRIVER(name, need) DEFINE_FAULTY(name, CUDA_ERROR_OUT_OF_MEMORY)
#define DEFINE_BLAS(name) DEFINE_FAULTY(name, CUBLAS_STATUS_ALLOC_FAILED)
#define DEFINE_SETTING(name, type) DEFINE_BLAS(cublasGet##name) DEFINE_BLAS(cublasSet##name)
DRIVER_FUNCTIONS(DEFINE_DRIVER)
BLAS_FUNCTIONS(DEFINE_BLAS)
HANDLE_SETTINGS(DEFINE_SETTING)

#define INSTALL_DRIVER(name, need) INSTALL(api->name, name)
#define INSTALL_BLAS(name) INSTALL(api->name, name)
#define INSTALL_SETTING(name, type)                                                                \
    INSTALL(api->get[SETTING_##name], cublasGet##name)                                             \
    INSTALL(api->set[SETTING_##name], cublasSet##name)

/* The last step of loading the table. */
WRAP(allocator_install);
void __wrap_allocator_install(struct driver_api *api) {
    __real_allocator_install(api);
    DRIVER_FUNCTIONS(INSTALL_DRIVER)
}

WRAP(blas_api_load);
void __wrap_blas_api_load(struct blas_api *api, const struct object *object) {
    __real_blas_api_load(api, object);
    BLAS_FUNCTIONS(INSTALL_BLAS)
    HANDLE_SETTINGS(INSTALL_SETTING)
}

static _Thread_local const struct gemm_call *working_gemm;

static cublasStatus_t faulty_gemm(const struct gemm_call *call, const struct placement *placement) {
    (void)call;
    return fault_strikes("gemm") ? CUBLAS_STATUS_ALLOC_FAILED
                                 : working_gemm->issue(working_gemm, placement);
}

WRAP(stand_in_issue);
bool __wrap_stand_in_issue(struct stand_in stand_in, const struct handle_state *original,
                           struct scratch scratch, const struct gemm_call *call, CUstream stream,
                           cublasStatus_t *status) {
    working_gemm = call;
    return __real_stand_in_issue(stand_in, original, scratch,
                                 &(struct gemm_call){.issue = faulty_gemm}, stream, status);
}

static _Thread_local CUgraphExec programs_graph;
static _Thread_local CUresult (*working_launch)(CUgraphExec, CUstream);

static CUresult faulty_launch(CUgraphExec exec, CUstream stream) {
    return exec != programs_graph && fault_strikes("cuGraphLaunch") ? CUDA_ERROR_OUT_OF_MEMORY
                                                                    : working_launch(exec, stream);
}

WRAP(replay_launch);
CUresult __wrap_replay_launch(struct replay *replay, CUstream stream,
                              CUresult (*launch)(CUgraphExec, CUstream)) {
    programs_graph = replay->twins.plain;
    working_launch = launch;
    return __real_replay_launch(replay, stream, faulty_launch);
}

/* A leak, to show that the ledger would see one. */
WRAP(replay_destroyed);
void __wrap_replay_destroyed(CUgraphExec exec) {
    if (!is("kept_twins")) {
        __real_replay_destroyed(exec);
    }
}
