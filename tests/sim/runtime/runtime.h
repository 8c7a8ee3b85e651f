/* The way into the runtime. Its only state is each thread's last error and context.
 *
 * Models return int, because they pass on driver results: the two enumerations share numbers. */
#ifndef SIM_RUNTIME_H
#define SIM_RUNTIME_H

#include "client/driver.h"

#include <cuda_runtime_api.h>

/* The generated entry points call these around each model. */
int runtime_enter(bool per_thread, bool needs_context);
cudaError_t runtime_leave(int status);

/* The context that runtime_enter found. */
CUcontext runtime_context(void);

/* Generated from the headers. NULL for an unknown code. */
const char *error_name(int code);

#endif
