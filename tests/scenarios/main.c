#include "tests/scenarios/scenarios.h"

#include <stdlib.h>
#include <string.h>

struct scenario {
    const char *name;
    workload *work;
    void (*program)(void);
    bool in_graph;
    bool listed;
};

#define WORKLOAD_ROWS(name)                                                                        \
    {#name "-eager", name, NULL, false, true}, {#name "-graph", name, NULL, true, true},
#define PROGRAM_ROW(name) {#name, NULL, name, false, true},
#define SPECIAL_ROW(name) {#name, NULL, name, false, false},

static const struct scenario scenarios[] = {WORKLOADS(WORKLOAD_ROWS) PROGRAMS(PROGRAM_ROW)
                                                SPECIAL_PROGRAMS(SPECIAL_ROW)};

uint64_t program_seed = 1;

static void run_workload(const struct scenario *scenario) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    prepare_lt();
    prepare_kernels();
    cudaGraphExec_t exec = scenario->in_graph ? instantiate(capture(&rig, scenario->work)) : NULL;
    for (uint32_t round = 0; round < 2; round++) {
        if (exec != NULL) {
            CHECK(cudaGraphLaunch(exec, rig.stream));
        } else {
            scenario->work(&rig);
        }
    }
    print_results(scenario->name, &rig);
}

int main(int argc, char **argv) {
    bool list = argc == 2 && strcmp(argv[1], "--list") == 0;
    program_seed = argc > 2 ? strtoull(argv[2], NULL, 10) : program_seed;
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        const struct scenario *scenario = &scenarios[i];
        if (list && scenario->listed) {
            puts(scenario->name);
        } else if (strcmp(argv[1], scenario->name) == 0) {
            if (scenario->program != NULL) {
                scenario->program();
            } else {
                run_workload(scenario);
            }
            printf("last error %d\n", cudaGetLastError());
            return 0;
        }
    }
    if (!list) {
        fputs("usage: scenarios --list | NAME [SEED]\n", stderr);
    }
    return list ? 0 : 2;
}
