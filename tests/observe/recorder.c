/* Plays the shim's part toward shim/observe, for what is hard to get from a real program. Each
 * argument is an act, with a number after a colon, and they run in order. */
#include "shim/base/process.h"
#include "shim/observe/files.h"
#include "shim/observe/record.h"
#include "shim/observe/trace.h"
#include "shim/real/driver.h"
#include "shim/real/library.h"
#include "shim/real/loader.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define HOME ((CUstream)0x1000)

enum {
    THREADS = 8,
    MIB = 1 << 20,
};

struct driver_api driver;

const struct library *library_seen(enum family family) {
    (void)family;
    return NULL;
}

uint32_t blas_read_version(const struct blas_api *api) {
    (void)api;
    return 0;
}

char *loader_take_error(void) {
    return NULL;
}

void loader_restore_error(char *message) {
    free(message);
}

static shape_id shape_of(uint64_t m, uint64_t n, uint64_t k, enum policy_mode mode) {
    return shapes_find(&(struct policy_gemm){m, n, k, 1, 2 * m * k, POLICY_DTYPE_BF16,
                                             POLICY_ENTRY_GEMM_EX, POLICY_TRANSPOSES_TN, mode, 0});
}

static void prompts(uint32_t lengths) {
    for (uint32_t n = 1; n <= lengths; n++) {
        counts_add_gemm(shape_of(64, n, 64, POLICY_MODE_EAGER), INLINE_EAGER);
    }
}

static void rounds(uint32_t how_many) {
    for (uint32_t round = 0; round < how_many; round++) {
        for (uint32_t lane = 0; lane < 2; lane++) {
            shape_id shape = shape_of(128, 1, 64, POLICY_MODE_EAGER);
            TRACE(trace_rerouted(HOME, 0, lane, 0, shape));
            TRACE(trace_end());
            counts_add_gemm(shape, GEMM_MOVES);
        }
        TRACE(trace_join(HOME, 0, 3));
    }
}

static void *prompts_in_thread(void *lengths) {
    prompts((uint32_t)(uintptr_t)lengths);
    return NULL;
}

static void threads(uint32_t lengths) {
    pthread_t all[THREADS];
    for (uint32_t i = 0; i < THREADS; i++) {
        pthread_create(&all[i], NULL, prompts_in_thread, (void *)(uintptr_t)lengths);
    }
    for (uint32_t i = 0; i < THREADS; i++) {
        pthread_join(all[i], NULL);
    }
}

/* An op and what a plan does with it. */
struct step {
    struct op op;
    struct planned_op planned;
};

static struct step work(uint32_t kernels, uint64_t prefetch_mib) {
    return (struct step){{OP_KERNEL, .kernels = kernels}, {.prefetch_bytes = prefetch_mib * MIB}};
}

static struct step gemm(uint64_t m, uint64_t k, uint8_t lane) {
    return (struct step){
        {OP_GEMM, .outcome = INLINE_NO_BRANCH, .shape = shape_of(m, 1, k, POLICY_MODE_GRAPH)},
        {.lane = lane, .overlaps = lane != RECORD_HOME}};
}

/* Shaped as Llama, with a prefetch in each long gap. */
static struct plan_summary *summarize_llama(struct kind_name name, uint32_t layers,
                                            gemm_tally *gemms) {
    const struct step layer[] = {
        work(4, 12),
        work(5, 0),
        gemm(2048, 2048, 0),
        gemm(512, 2048, 1),
        gemm(512, 2048, 2),
        work(21, 8),
        gemm(2048, 2048, RECORD_HOME),
        work(9, 16),
        gemm(8192, 2048, RECORD_HOME),
        work(1, 0),
        gemm(8192, 2048, RECORD_HOME),
        work(1, 0),
        gemm(2048, 8192, RECORD_HOME),
    };
    const uint32_t length = sizeof layer / sizeof *layer;
    const uint32_t count = layers * length + 1;
    struct op *ops = calloc(count, sizeof *ops);
    struct topology topology = {count, count - 1, .edges = calloc(count, sizeof *topology.edges)};
    struct plan plan = {FEATURE_BRANCHES | FEATURE_PREFETCHES,
                        .ops = calloc(count, sizeof *plan.ops)};
    for (uint32_t i = 0; i < count; i++) {
        struct step step = i + 1 < count ? layer[i % length] : gemm(128256, 2048, RECORD_HOME);
        ops[i] = step.op;
        plan.ops[i] = step.planned;
        plan.fetches.launches.count += step.planned.prefetch_bytes != 0;
        topology.edges[i] = (struct edge){i, i + 1};
        if (step.op.kind == OP_GEMM) {
            tally_add(gemms, step.op.shape, step.planned.overlaps ? GEMM_MOVES : step.op.outcome,
                      1);
        }
    }
    topology_build(&topology);
    struct plan_summary *summary = plan_summary_new(
        name, &(struct plan_input){.ops = ops, .topology = &topology}, &plan, &(struct variant){0});
    free(ops);
    topology_free(&topology);
    free(plan.ops);
    return summary;
}

/* Five replays of its twin, and a trial. */
static void llama(uint32_t layers) {
    struct kind_name name = {layers, .size = layers * 47 + 1};
    gemm_tally gemms = {0};
    struct plan_summary *summary = summarize_llama(name, layers, &gemms);
    for (uint32_t replay = 0; replay < 5; replay++) {
        TRACE(trace_replay(HOME, 0, summary));
        usleep(100);
        TRACE(trace_end());
        counts_add_launch(&gemms, GEMM_MOVES);
        plan_summary_count_run(summary);
    }
    const struct variant branches = {{[OPTION_BRANCHES] = POLICY_BRANCHES_GEMMS}};
    const struct variant prefetches = {{[OPTION_PREFETCHES] = 1}};
    plan_summary_note_search(
        name,
        &(struct search_record){.chosen = prefetches,
                                .arm_count = 2,
                                .arms = {{branches, STEP_OF_THE_START, false, 100, 101, 0},
                                         {prefetches, STEP_OF_THE_WINNER, true, 100, 90, 0.1F}}});
    free(summary);
    ARRAY_FREE(&gemms);
}

/* A later trial of that model, which the plain graph wins. */
static void lose(uint32_t layers) {
    plan_summary_note_search((struct kind_name){layers, .size = layers * 47 + 1},
                             &(struct search_record){.only_checks = true,
                                                     .arm_count = 1,
                                                     .arms = {{.option = STEP_OF_THE_WINNER,
                                                               .baseline_microseconds = 100,
                                                               .microseconds = 101}}});
}

static void loops(uint32_t how_many) {
    for (uint32_t i = 0; i < how_many; i++) {
        plan_summary_note_state((struct kind_name){i, true, .size = 10}, "host_bound");
    }
}

/* Until its input ends. */
static void wait_here(uint32_t unused) {
    (void)unused;
    puts("waiting");
    fflush(stdout);
    getchar();
}

static void die(uint32_t unused) {
    (void)unused;
    raise(SIGKILL);
}

/* As a daemon does. The new file must stay empty. */
static void reuse_descriptors(uint32_t unused) {
    (void)unused;
    for (int descriptor = STDERR_FILENO + 1; descriptor < 64; descriptor++) {
        close(descriptor);
    }
    if (fopen("own", "w") == NULL) {
        exit(EXIT_FAILURE);
    }
}

/* As setproctitle does, over the arguments. */
static void retitle(uint32_t rank) {
    char title[32];
    snprintf(title, sizeof title, "VLLM::Worker_TP%u", rank);
    strncpy(program_invocation_name, title, strlen(program_invocation_name));
}

static void go_off(uint32_t unused) {
    (void)unused;
    process_disable_quietly("RTLD_DEEPBIND lets a library reach CUDA past the shim:",
                            program_invocation_name);
}

int main(int argument_count, char **arguments) {
    static const struct {
        const char *name;
        void (*play)(uint32_t number);
    } acts[] = {{"prompts", prompts}, {"rounds", rounds},
                {"threads", threads}, {"llama", llama},
                {"loops", loops},     {"wait", wait_here},
                {"die", die},         {"daemon", reuse_descriptors},
                {"off", go_off},      {"title", retitle},
                {"lose", lose}};
    char message[POLICY_MESSAGE_SIZE];
    live_switch_open();
    counts_open();
    record_open();
    process_show_cause_in(record->process.disabled, sizeof record->process.disabled);
    if (!policy_resolve(&process.policy, NULL, message)) {
        return EXIT_FAILURE;
    }
    RECORD_TEXT(record->process.policy, process.policy.path != NULL ? process.policy.path : "");
    for (int i = 1; i < argument_count; i++) {
        const char *number = strchr(arguments[i], ':');
        for (size_t j = 0; j < sizeof acts / sizeof *acts; j++) {
            if (strncmp(arguments[i], acts[j].name, strlen(acts[j].name)) == 0) {
                acts[j].play(number != NULL ? (uint32_t)strtoul(number + 1, NULL, 10) : 0);
            }
        }
    }
    return EXIT_SUCCESS;
}
