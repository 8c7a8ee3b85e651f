/* The timeline in SIDESTREAM_TRACE, and the same as NVTX ranges under a profiler. Its times are
 * the host's, and it makes no CUDA call. Write each call as TRACE(trace_join(...)): with no trace
 * that is one test of a flag. Its file's lock is taken after any other. */
#pragma once

#include "shim/observe/plan_summary.h"
#include <cuda.h>

/* Set by trace_open, and never again. */
extern bool trace_is_on;

#define TRACE(call)                                                                                \
    do {                                                                                           \
        if (__builtin_expect(trace_is_on, 0)) {                                                    \
            call;                                                                                  \
        }                                                                                          \
    } while (0)

void trace_open(void);

/* Loads the profiler's library, so the caller must hold no lock. Only the first call does. */
void trace_attach_profiler(void);

/* Gives a new stream of the shim's its name, for the profiler. */
void trace_name_lane(CUstream stream, uint32_t lane);
void trace_name_prefetch_stream(CUstream stream);

/* Each of these three comes just before the thread issues the work, and trace_end just after. */

/* An eager GEMM has forked onto a lane, and waits for the other lanes in `after`. */
void trace_rerouted(CUstream home, int32_t device, uint32_t lane, uint32_t after, shape_id shape);

/* A GEMM runs inline, or is captured. `home` is NULL if it is not known. */
void trace_inline(CUstream home, shape_id shape, enum outcome reason);

/* A graph is launched: its twin, or with NULL the plain one. */
void trace_replay(CUstream home, int32_t device, struct plan_summary *summary);

void trace_end(void);

/* `lanes` has a bit for each that the home stream now waits for. */
void trace_join(CUstream home, int32_t device, uint32_t lanes);

/* An eager prefetch has been issued, into L2 or of managed memory. */
void trace_prefetch(CUstream home, int32_t device, uint64_t bytes, bool is_managed);

void trace_search(bool is_loop, const struct search_record *search);
