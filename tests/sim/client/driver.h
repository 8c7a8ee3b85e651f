/* How the runtime and cuBLAS reach the driver: by dlopen, dlsym and cuGetProcAddress, as NVIDIA's
 * do. Each library has its own copy. The tables are filled once; a mutex guards the contexts. */
#ifndef SIM_CLIENT_DRIVER_H
#define SIM_CLIENT_DRIVER_H

#include "common/base.h"
#include "driver_table.h" /* generated: a member for each use of driver()-> in this library */

/* Whether NULL is the per-thread stream in the call that this thread is making. */
extern _Thread_local bool per_thread_default;

const struct driver_table *driver(void) __attribute__((returns_nonnull));

/* Takes a function from the driver's own symbol table. */
void *driver_symbol(const char *name);

CUresult driver_init(void);
CUresult primary_context(CUdevice device, CUcontext *context);

/* Binds device 0's primary context if the thread has none, and revives one that was reset. */
CUresult ensure_context(CUcontext *context);

#endif
