/* A thread may switch the shim off for its own calls. Thread-local, so no lock. */
#ifndef SIDESTREAM_HINTS_PAUSE_H
#define SIDESTREAM_HINTS_PAUSE_H

#include <stdbool.h>
#include <stdint.h>

/* Pauses nest. */
extern _Thread_local uint32_t thread_pauses;

static inline bool thread_is_paused(void) {
    return thread_pauses != 0;
}

#endif
