/* Ranges and names for Nsight, in the domain "sidestream". NVTX is headers alone: it loads the
 * library that the profiler names in the environment. No lock. */
#ifndef SIDESTREAM_OBSERVE_NVTX_H
#define SIDESTREAM_OBSERVE_NVTX_H

#include <cuda.h>
#include <stdbool.h>

bool nvtx_is_wanted(void);

/* Takes the loader's lock. Until it has returned, the others do nothing. */
void nvtx_attach(void);

void nvtx_name_stream(CUstream stream, const char *name);
void nvtx_mark(const char *text);

/* A thread has one range at a time. */
void nvtx_begin(const char *text);
void nvtx_end(void);

#endif
