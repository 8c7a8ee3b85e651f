/* The process's record: who it is and what it runs on, in a mapped file that outlives it. Each
 * fact has one writer, so there is no lock. */
#pragma once

#include "shim/base/basics.h"
#include "shim/formats/record.h"

#define RECORD_TEXT(field, text) snprintf(field, sizeof(field), "%s", text)

/* Plain memory until the file is open, and if there can be none. */
extern struct record *record;

/* Opens the record and the trace, once, on the program's first use of CUDA. */
void record_open(void);

/* Catches up with a worker that has changed its title. One thread at a time. */
void record_name(void);

/* A stock has booked that much more device memory, or less. */
static inline void record_held_bytes(int64_t change) {
    __atomic_fetch_add(&record->additions.held_bytes, (uint64_t)change, __ATOMIC_RELAXED);
}

/* A twin has been counted ahead of its first launch, or has had that launch. */
static inline void record_unlaunched_changes(int64_t change) {
    __atomic_fetch_add(&record->additions.unlaunched_changes, (uint64_t)change, __ATOMIC_RELAXED);
}

/* The program uses this device. */
void record_device(int32_t device);

/* Reads cuBLAS's version, if the program has called one by now. */
void record_cublas(void);
