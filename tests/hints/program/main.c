#include "tests/hints/program/hinted.h"

#include <stdlib.h>
#include <string.h>

uint64_t program_seed = 1;

struct rig on_lane(const struct rig *rig, const struct sidestream_lane *lane) {
    struct rig forked = *rig;
    forked.stream = lane->stream;
    forked.handle = lane->handle;
    return forked;
}

struct rig fork_named(const struct rig *rig, const char *name) {
    struct sidestream_lane lane;
    CHECK(sidestream_fork(rig->stream, rig->handle, name, SIDESTREAM_PRIORITY_NORMAL, &lane));
    return on_lane(rig, &lane);
}

struct rig fork_at(const struct rig *rig, uint32_t index) {
    struct sidestream_lane lane;
    CHECK(sidestream_fork_index(rig->stream, rig->handle, index, 0, &lane));
    return on_lane(rig, &lane);
}

void tell(const char *label, sidestream_status status) {
#define STATUS_NAME(name, reason) #name,
    static const char *const names[] = {SIDESTREAM_STATUSES(STATUS_NAME)};
    printf("# %s: %s\n", label, names[status]);
}

void expert(const struct rig *rig, size_t index, size_t at) {
    const float scale = 0.75F;
    project(rig, index, at, 0.5F);
    CHECK(cublasSscal(rig->handle, RESULT_FLOATS, &scale, result(rig, at), 1));
    mix(rig, index + 1, result(rig, at), result(rig, at + 1));
}

static void run_workload(workload *work, bool in_graph) {
    struct rig rig = rig_on(new_stream(cudaStreamNonBlocking));
    cudaGraphExec_t exec = in_graph ? instantiate(capture(&rig, work)) : NULL;
    for (uint32_t round = 0; round < 2; round++) {
        if (in_graph) {
            CHECK(cudaGraphLaunch(exec, rig.stream));
        } else {
            work(&rig);
        }
    }
    print_results("results", &rig);
}

#define WORKLOAD_ROWS(name) {#name "-eager", name, NULL, false}, {#name "-graph", name, NULL, true},
#define PROGRAM_ROW(name) {#name, NULL, name, false},

static const struct {
    const char *name;
    workload *work;
    void (*program)(void);
    bool in_graph;
} rows[] = {WORKLOADS(WORKLOAD_ROWS) PROGRAMS(PROGRAM_ROW)};

int main(int argc, char **argv) {
    program_seed = argc > 2 ? strtoull(argv[2], NULL, 10) : program_seed;
    for (size_t i = 0; argc > 1 && i < sizeof rows / sizeof *rows; i++) {
        if (strcmp(argv[1], rows[i].name) != 0) {
            continue;
        }
        if (rows[i].program != NULL) {
            rows[i].program();
        } else {
            run_workload(rows[i].work, rows[i].in_graph);
        }
        printf("last error %d\n", cudaGetLastError());
        return 0;
    }
    fputs("usage: hinted NAME [SEED]\n", stderr);
    return 2;
}
