/* The command line. */
#ifndef DECODER_OPTIONS_H
#define DECODER_OPTIONS_H

#include <stdbool.h>

#include "examples/decoder/model.h"

struct options {
    bool layers, experts;
    bool eager, graph;
    enum gemm_kind gemm;
    const char *gemm_name;
    struct dimensions size;
    bool describe_device;
    int steps;
    int input_seed;
    int timed_steps; /* 0 for none */
};

/* Exits on --help and on a mistake. */
struct options options_parse(int argc, char **argv);

#endif
