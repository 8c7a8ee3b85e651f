/* Reads the addresses that a graph's kernels are given, from the driver. */
#pragma once

#include "shim/describe/tensor_maps.h"
#include "shim/graph/signatures.h"

/* A word or a tensor map that names known memory. It may be a number that only looks so. */
struct mention {
    struct tensor tensor; /* no bytes, unless it came in a map */
    uint32_t node;
    bool may_be_weight;
    bool is_written;
};

struct kernel_facts {
    enum kernel_kind kind;
    uint32_t blocks; /* along x */
    bool has_layers; /* of blocks, along y or z */
};

/* It starts as zeros, but for the first two. */
struct arguments {
    struct extent known; /* no other word is an address */
    struct signatures *signatures;
    ARRAY(struct mention) mentions;
};

/* A kernel that the driver will not describe mentions nothing. False if memory is short. */
bool arguments_read(struct arguments *arguments, CUgraphNode handle, uint32_t node,
                    struct kernel_facts *facts);
