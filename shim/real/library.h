/* The CUDA libraries that the program has loaded. Each is pinned when first seen, so that its
 * functions stay valid. The list only grows, with atomics and no lock. */
#ifndef SIDESTREAM_REAL_LIBRARY_H
#define SIDESTREAM_REAL_LIBRARY_H

#include "shim/real/blas.h"
#include "shim/real/object.h"

enum family {
    FAMILY_DRIVER,
    FAMILY_RUNTIME,
    FAMILY_CUBLAS,
    FAMILY_CUBLASLT,
    FAMILY_NONE,
};

enum {
    ANY_MAJOR = 0
};

struct library {
    struct object object;
    enum family family;
    uint32_t major; /* from the soname */
    struct blas_api blas;
    const struct library *next;
};

/* NULL if the address is not in one of CUDA's libraries. */
const struct library *library_at(const void *address);

/* The first loaded library of that major version with such a function. */
const struct library *library_defining(const char *name, uint32_t major);

/* Pins nothing, so it may be used inside objects_search. */
bool library_any_defines(const char *name);

/* Whether the address is in a cuBLAS that the program has called. Takes no loader lock. */
bool library_is_cublas_address(const void *address);

bool library_is_cuda(const struct object *object);

/* Whether the entry-point table describes this release. */
bool library_is_known(const struct library *library);

/* 13 for "libcublas.so.13". */
uint32_t library_major_in(const char *soname);

#endif
