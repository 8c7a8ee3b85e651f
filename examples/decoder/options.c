#include "examples/decoder/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXIT_USAGE = 2,
    MAX_NUMBER = 1000000,
};

static const char usage[] =
    "usage: decoder [OPTIONS]\n"
    "Runs decoder layers and a loop over 48 experts on cuBLAS, and prints hashes of the "
    "results.\n\n"
    "  --model both|layers|experts\n"
    "  --mode both|eager|graph         call cuBLAS for each step, or capture once and replay\n"
    "  --gemm gemmex|sgemm|hgemm|lt    in bf16, f32, f16, and bf16 with a bias\n"
    "  --size small|large              large has over 250 MB of weights in each model\n"
    "  --steps N                       steps to hash, each with a new input (3)\n"
    "  --seed N                        of those inputs (2)\n"
    "  --time N                        also time N steps, and report on standard error\n"
    "  --device                        only describe the GPU and the libraries\n\n"
    "The first choice of each is the default.\n";

static const char *const model_names[] = {"both", "layers", "experts", NULL};
static const char *const mode_names[] = {"both", "eager", "graph", NULL};
static const char *const size_names[] = {"small", "large", NULL};
static const char *const gemm_names[] = {[GEMM_SGEMM] = "sgemm",
                                         [GEMM_HGEMM] = "hgemm",
                                         [GEMM_GEMMEX] = "gemmex",
                                         [GEMM_LT] = "lt",
                                         NULL};

/* The large layers are those of a model with a billion parameters, at batch 8. */
static const struct dimensions sizes[] = {
    {.tokens = 4,
     .hidden = 64,
     .layers = 3,
     .heads = 4,
     .context = 16,
     .feed_forward = 160,
     .expert_width = 32,
     .workspace_bytes = 1 << 16},
    {.tokens = 8,
     .hidden = 2048,
     .layers = 4,
     .heads = 16,
     .context = 256,
     .feed_forward = 5632,
     .expert_width = 1408,
     .workspace_bytes = 1 << 24},
};

static int choose(const char *option, const char *const *names) {
    for (int i = 0; names[i]; i++) {
        if (strcmp(optarg, names[i]) == 0) {
            return i;
        }
    }
    fprintf(stderr, "decoder: --%s cannot be '%s'; see --help\n", option, optarg);
    exit(EXIT_USAGE);
}

static void choose_either_or_both(const char *option, const char *const *names, bool *first,
                                  bool *second) {
    int choice = choose(option, names);
    *first = choice != 2;
    *second = choice != 1;
}

static int number(const char *option) {
    char *end = NULL;
    long count = strtol(optarg, &end, 10);
    if (*end || count < 1 || count > MAX_NUMBER) {
        fprintf(stderr, "decoder: --%s needs a number from 1 to %d\n", option, MAX_NUMBER);
        exit(EXIT_USAGE);
    }
    return (int)count;
}

struct options options_parse(int argc, char **argv) {
    static const struct option known[] = {
        {"model", required_argument, NULL, 'M'}, {"mode", required_argument, NULL, 'm'},
        {"gemm", required_argument, NULL, 'g'},  {"size", required_argument, NULL, 'S'},
        {"steps", required_argument, NULL, 's'}, {"seed", required_argument, NULL, 'r'},
        {"time", required_argument, NULL, 't'},  {"device", no_argument, NULL, 'd'},
        {"help", no_argument, NULL, 'h'},        {0},
    };
    struct options options = {.layers = true,
                              .experts = true,
                              .eager = true,
                              .graph = true,
                              .gemm = GEMM_GEMMEX,
                              .size = sizes[0],
                              .steps = 3,
                              .input_seed = 2};
    for (int letter; (letter = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        switch (letter) {
        case 'M':
            choose_either_or_both("model", model_names, &options.layers, &options.experts);
            break;
        case 'm':
            choose_either_or_both("mode", mode_names, &options.eager, &options.graph);
            break;
        case 'g':
            options.gemm = (enum gemm_kind)choose("gemm", gemm_names);
            break;
        case 'S':
            options.size = sizes[choose("size", size_names)];
            break;
        case 's':
            options.steps = number("steps");
            break;
        case 'r':
            options.input_seed = number("seed");
            break;
        case 't':
            options.timed_steps = number("time");
            break;
        case 'd':
            options.describe_device = true;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        default:
            exit(EXIT_USAGE);
        }
    }
    if (optind < argc) {
        fprintf(stderr, "decoder: unexpected argument '%s'; see --help\n", argv[optind]);
        exit(EXIT_USAGE);
    }
    options.gemm_name = gemm_names[options.gemm];
    return options;
}
