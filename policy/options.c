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

static const struct policy_word prefetch_words[] = {
    {"auto", POLICY_PREFETCH_AUTO}, {"on", POLICY_PREFETCH_ON},
    {"true", POLICY_PREFETCH_ON},   {"yes", POLICY_PREFETCH_ON},
    {"1", POLICY_PREFETCH_ON},      {"off", POLICY_PREFETCH_OFF},
    {"false", POLICY_PREFETCH_OFF}, {"no", POLICY_PREFETCH_OFF},
    {"0", POLICY_PREFETCH_OFF},     {NULL, 0},
};

#define SETTING(field) .offset = offsetof(struct policy, field)
#define RULE(field) .offset = offsetof(struct policy_rule, field)

const struct policy_option policy_options[] = {
    {POLICY_SECTION_TOP, POLICY_KIND_VERSION, "version", SETTING(version)},
    {POLICY_SECTION_POOL, POLICY_KIND_COUNT, "lanes", SETTING(lanes), .maximum = POLICY_MAX_LANES},
    {POLICY_SECTION_POOL, POLICY_KIND_SIZE, "workspace_budget", SETTING(workspace_budget)},
    {POLICY_SECTION_PREFETCH, POLICY_KIND_SIZE_OR_AUTO, "max_bytes", SETTING(prefetch_max_bytes)},
    {POLICY_SECTION_RULE, POLICY_KIND_RANGE, "m", RULE(m)},
    {POLICY_SECTION_RULE, POLICY_KIND_RANGE, "n", RULE(n)},
    {POLICY_SECTION_RULE, POLICY_KIND_RANGE, "k", RULE(k)},
    {POLICY_SECTION_RULE, POLICY_KIND_WORD_SET, "dtype", RULE(dtypes), .words = dtype_words},
    {POLICY_SECTION_RULE, POLICY_KIND_WORD_SET, "mode", RULE(modes), .words = mode_words},
    {POLICY_SECTION_RULE, POLICY_KIND_WORD, "action", RULE(action), .words = action_words},
    {POLICY_SECTION_RULE, POLICY_KIND_WORD, "prefetch", RULE(prefetch), .words = prefetch_words},
};

_Static_assert(sizeof policy_options / sizeof *policy_options == POLICY_OPTION_COUNT,
               "POLICY_OPTION_COUNT must follow the table");

const char *const policy_section_names[POLICY_SECTION_COUNT] = {
    [POLICY_SECTION_TOP] = "",
    [POLICY_SECTION_POOL] = "pool",
    [POLICY_SECTION_PREFETCH] = "prefetch",
    [POLICY_SECTION_RULE] = "rule",
};
