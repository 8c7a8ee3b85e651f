#include "policy/options.h"

#include "policy/rule.h"

static const struct policy_word dtype_words[] = {
    {"f16", POLICY_DTYPE_F16},
    {"fp16", POLICY_DTYPE_F16},
    {"float16", POLICY_DTYPE_F16},
    {"bf16", POLICY_DTYPE_BF16},
    {"bfloat16", POLICY_DTYPE_BF16},
    {"f32", POLICY_DTYPE_F32},
    {"fp32", POLICY_DTYPE_F32},
    {"float32", POLICY_DTYPE_F32},
    {"f64", POLICY_DTYPE_F64},
    {"fp64", POLICY_DTYPE_F64},
    {"float64", POLICY_DTYPE_F64},
    {"fp8", POLICY_DTYPE_FP8},
    {"f8", POLICY_DTYPE_FP8},
    {"float8", POLICY_DTYPE_FP8},
    {"int8", POLICY_DTYPE_INT8},
    {"i8", POLICY_DTYPE_INT8},
    {NULL, 0},
};

static const struct policy_word entry_words[] = {
    {"gemm", POLICY_ENTRY_GEMM},
    {"gemm_ex", POLICY_ENTRY_GEMM_EX},
    {"cublasGemmEx", POLICY_ENTRY_GEMM_EX},
    {"gemm_batched", POLICY_ENTRY_GEMM_BATCHED},
    {"gemm_batched_ex", POLICY_ENTRY_GEMM_BATCHED_EX},
    {"cublasGemmStridedBatchedEx", POLICY_ENTRY_GEMM_BATCHED_EX},
    {"gemv", POLICY_ENTRY_GEMV},
    {"gemv_batched", POLICY_ENTRY_GEMV_BATCHED},
    {"lt", POLICY_ENTRY_LT},
    {"cublasLtMatmul", POLICY_ENTRY_LT},
    {NULL, 0},
};

static const struct policy_word transposes_words[] = {
    {"nn", POLICY_TRANSPOSES_NN},
    {"nt", POLICY_TRANSPOSES_NT},
    {"tn", POLICY_TRANSPOSES_TN},
    {"tt", POLICY_TRANSPOSES_TT},
    {NULL, 0},
};

static const struct policy_word priority_words[] = {
    {"normal", POLICY_PRIORITY_NORMAL},
    {"high", POLICY_PRIORITY_HIGH},
    {NULL, 0},
};

static const struct policy_word part_words[] = {
    {"rows", POLICY_PART_ROWS},
    {"slices", POLICY_PART_SLICES},
    {"auto", POLICY_PART_AUTO},
    {NULL, 0},
};

static const struct policy_word hint_words[] = {
    {"normal", POLICY_HINT_NORMAL},
    {"evict_last", POLICY_HINT_LAST},
    {"auto", POLICY_HINT_AUTO},
    {NULL, 0},
};

static const struct policy_word branches_words[] = {
    {"none", POLICY_BRANCHES_NONE},
    {"gemms", POLICY_BRANCHES_GEMMS},
    {"renamed_gemms", POLICY_BRANCHES_RENAMED_GEMMS},
    {"wide", POLICY_BRANCHES_WIDE},
    {"narrow", POLICY_BRANCHES_NARROW},
    {"renamed", POLICY_BRANCHES_RENAMED},
    {"auto", POLICY_BRANCHES_AUTO},
    {NULL, 0},
};

static const struct policy_word mode_words[] = {
    {"eager", POLICY_MODE_EAGER},
    {"graph", POLICY_MODE_GRAPH},
    {NULL, 0},
};

static const struct policy_word action_words[] = {
    {"auto", POLICY_ACTION_AUTO},
    {"reroute", POLICY_ACTION_REROUTE},
    {"inline", POLICY_ACTION_INLINE},
    {NULL, 0},
};

static const struct policy_word switch_words[] = {
    {"auto", POLICY_SWITCH_AUTO}, {"on", POLICY_SWITCH_ON},
    {"true", POLICY_SWITCH_ON},   {"yes", POLICY_SWITCH_ON},
    {"1", POLICY_SWITCH_ON},      {"off", POLICY_SWITCH_OFF},
    {"false", POLICY_SWITCH_OFF}, {"no", POLICY_SWITCH_OFF},
    {"0", POLICY_SWITCH_OFF},     {NULL, 0},
};

#define SETTING(section, kind, key, field, fallback)                                               \
    POLICY_SECTION_##section, POLICY_KIND_##kind, key, offsetof(struct policy, field),             \
        .default_value = (fallback)
#define TEST(kind, key, field)                                                                     \
    POLICY_SECTION_RULE, POLICY_KIND_##kind, key, offsetof(struct policy_rule, field),             \
        .is_test = true
#define EFFECT(kind, key, field, fallback)                                                         \
    POLICY_SECTION_RULE, POLICY_KIND_##kind, key, offsetof(struct policy_rule, match.field),       \
        .default_value = (fallback)

const struct policy_option policy_options[] = {
    {SETTING(TOP, VERSION, "version", version, "1"),
     .help = "The file's format. A later version is refused."},

    {SETTING(POOL, COUNT, "lanes", lanes, "16"), .maximum = POLICY_MAX_LANES,
     .help = "The most lanes that a context uses."},
    {SETTING(POOL, SIZE, "workspace_budget", workspace_budget, "512MiB"),
     .help = "The device memory that the shim may take."},
    {SETTING(POOL, SIZE_OR_AUTO, "branch_max_bytes", branch_max_bytes, "auto"),
     .help = "Under `action = auto`, a GEMM with more memory traffic gets no branch. `auto` is "
             "what the card moves in 40 us."},

    {SETTING(PREFETCH, SIZE_OR_AUTO, "max_bytes", prefetch_max_bytes, "auto"),
     .help = "The most that is prefetched in one gap. `auto` is a third of the L2."},
    {SETTING(PREFETCH, WORD, "part", prefetch_part, "auto"), .words = part_words,
     .help = "Of a weight too large to load whole: its leading rows, or the leading slice of every "
             "row."},
    {SETTING(PREFETCH, SHARE_OR_AUTO, "short_gap", prefetch_short_gap, "auto"), .maximum = 1000,
     .help =
         "What a gap of one small kernel loads, in percent of what it is estimated to deliver."},
    {SETTING(PREFETCH, SHARE_OR_AUTO, "long_gap", prefetch_long_gap, "auto"), .maximum = 1000,
     .help = "The same for a gap of several small kernels."},
    {SETTING(PREFETCH, SHARE_OR_AUTO, "attention_gap", prefetch_attention_gap, "auto"),
     .maximum = 1000, .help = "The same for a gap with attention."},
    {SETTING(PREFETCH, SHARE_OR_AUTO, "collective_gap", prefetch_collective_gap, "auto"),
     .maximum = 1000, .help = "The same for a gap with a collective."},
    {SETTING(PREFETCH, COUNT_OR_AUTO, "pace", prefetch_pace, "auto"), .maximum = 10000,
     .help = "How fast a prefetch asks for its bytes, in percent of the memory's bandwidth."},
    {SETTING(PREFETCH, WORD, "hint", prefetch_hint, "auto"), .words = hint_words,
     .help = "Whether the cache is asked to keep prefetched lines the longest."},
    {SETTING(PREFETCH, COUNT_OR_AUTO, "blocks", prefetch_blocks, "auto"), .maximum = 1024,
     .help = "The blocks in the prefetch kernel's grid."},
    {SETTING(PREFETCH, COUNT, "threads", prefetch_threads, "32"), .maximum = 1024,
     .help = "The threads in each of those blocks."},
    {SETTING(PREFETCH, COUNT, "min_gap", prefetch_min_gap, "1"), .maximum = 256,
     .help = "Under `prefetch = auto`, the fewest kernels in a gap that gets a prefetch."},
    {SETTING(PREFETCH, COUNT, "kernel_ns", prefetch_kernel_ns, "2000"), .maximum = 1000000,
     .help = "The time assumed for each small kernel of a gap, in nanoseconds."},
    {SETTING(PREFETCH, WORD, "kernels", prefetch_kernels, "auto"), .words = switch_words,
     .help = "Whether to prefetch for a graph's kernels that have no footprint."},
    {SETTING(PREFETCH, SIZE, "managed_bytes", managed_bytes, "1GiB"),
     .help = "The most managed memory that is migrated ahead of its use. 0 is none."},

    {SETTING(GRAPH, WORD, "kernels", graph_kernels, "auto"), .words = switch_words,
     .help = "Whether a graph's kernels with known footprints get branches: where that pays, "
             "whenever that is safe, or never."},
    {SETTING(GRAPH, WORD, "rename", graph_rename, "auto"), .words = switch_words,
     .help =
         "Whether a twin moves short-lived values to private memory: if the guard measures a gain, "
         "without asking it, or never."},
    {SETTING(GRAPH, WORD, "branches", graph_branches, "auto"), .words = branches_words,
     .help = "The one form of branching that the guard tries."},

    {TEST(PATTERNS, "program", programs),
     .help = "The program's name, or its script's or module's."},
    {TEST(WORD_SET, "entry", entries), .words = entry_words,
     .help = "The family of the cuBLAS function."},
    {TEST(RANGE, "m", m), .help = "The rows of the result."},
    {TEST(RANGE, "n", n), .help = "The columns of the result."},
    {TEST(RANGE, "k", k), .help = "The length of each sum."},
    {TEST(RANGE, "batch", batch), .help = "The batch count, which is 1 for a call with no batch."},
    {TEST(WORD_SET, "dtype", dtypes), .words = dtype_words, .help = "The type of matrix A."},
    {TEST(WORD_SET, "transposes", transposes), .words = transposes_words,
     .help = "Whether A, then B, is transposed."},
    {TEST(SIZE_RANGE, "weight_bytes", weight_bytes),
     .help = "The size of the weight, in one member of a batch."},
    {TEST(NUMBER_SET, "device", devices), .maximum = POLICY_MAX_DEVICE,
     .help = "The device's index, as the program counts them."},
    {TEST(WORD_SET, "mode", modes), .words = mode_words,
     .help = "Whether the call is being captured."},

    {EFFECT(WORD, "action", action, "auto"), .words = action_words, .is_always_written = true,
     .help = "Whether the GEMM moves to a lane: where that pays, whenever that is safe, or never."},
    {EFFECT(NAME, "lane", lane, "auto"),
     .help = "The lane that it moves to. GEMMs with one lane name share a lane."},
    {EFFECT(WORD, "priority", priority, "normal"), .words = priority_words,
     .help = "The priority of that lane."},
    {EFFECT(WORD, "prefetch", prefetch, "auto"), .words = switch_words, .is_always_written = true,
     .help = "Whether its weight is prefetched: where that pays, whenever that is safe, or never."},
    {EFFECT(SIZE_OR_AUTO, "prefetch_bytes", prefetch_bytes, "auto"),
     .help = "The most that is prefetched of that weight."},
};

_Static_assert(sizeof policy_options / sizeof *policy_options == POLICY_OPTION_COUNT,
               "POLICY_OPTION_COUNT must follow the table");

const char *const policy_section_names[POLICY_SECTION_COUNT] = {
    [POLICY_SECTION_TOP] = "",
    [POLICY_SECTION_POOL] = "pool",
    [POLICY_SECTION_PREFETCH] = "prefetch",
    [POLICY_SECTION_GRAPH] = "graph",
    [POLICY_SECTION_RULE] = "rule",
};

struct phrase policy_option_variable(const struct policy_option *option) {
    struct phrase name = {""};
    if (policy_option_is_setting(option)) {
        phrase_append(&name, POLICY_VARIABLE_PREFIX "%s_%s", policy_section_names[option->section],
                      option->key);
    }
    for (char *letter = name.text; *letter; letter++) {
        *letter = (char)(*letter >= 'a' && *letter <= 'z' ? *letter - 'a' + 'A' : *letter);
    }
    return name;
}

static const char *usual_word(const struct policy_word *words, uint32_t value) {
    while (words->text && words->value != value) {
        words++;
    }
    return words->text ? words->text : "other";
}

const char *policy_dtype_name(enum policy_dtype dtype) {
    return usual_word(dtype_words, dtype);
}

const char *policy_entry_name(enum policy_entry entry) {
    return usual_word(entry_words, entry);
}

const char *policy_transposes_name(enum policy_transposes transposes) {
    return usual_word(transposes_words, transposes);
}

const char *policy_part_name(enum policy_part part) {
    return usual_word(part_words, part);
}

const char *policy_hint_name(enum policy_hint hint) {
    return usual_word(hint_words, hint);
}

const char *policy_branches_name(enum policy_branches branches) {
    return usual_word(branches_words, branches);
}
