/* Ends the program, naming the call, when CUDA or cuBLAS reports a failure. */
#ifndef DECODER_CHECK_H
#define DECODER_CHECK_H

#include <stdio.h>
#include <stdlib.h>

/* Both libraries report success as 0. */
#define CHECK(call) check_status((int)(call), #call, __FILE__, __LINE__)

static inline void check_status(int status, const char *call, const char *file, int line) {
    if (status != 0) {
        fprintf(stderr, "%s:%d: %s failed with status %d\n", file, line, call, status);
        exit(EXIT_FAILURE);
    }
}

static inline void *allocate_on_host(size_t bytes) {
    void *memory = calloc(1, bytes);
    if (!memory) {
        fprintf(stderr, "decoder: cannot allocate %zu bytes of host memory\n", bytes);
        exit(EXIT_FAILURE);
    }
    return memory;
}

#endif
