#include "cli/report/decode.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "cli/report/fields.h"
#include "shim/formats/lineage.h"
#include "shim/formats/words.h"

#define TEXT(array) (words_clean(array, sizeof(array)), (array))
#define TEXT_OR_NULL(array) ((array)[0] ? TEXT(array) : NULL)

static json_t *integer(uint64_t number) {
    return json_integer((json_int_t)number);
}

json_t *decode_driver_version(uint32_t version) {
    return version ? json_sprintf("%u.%u", version / 1000, version % 1000 / 10) : json_null();
}

json_t *decode_cublas_version(uint32_t version) {
    return version ? json_sprintf("%u.%u.%u", version / 10000, version / 100 % 100, version % 100)
                   : json_null();
}

/* null for the row that stands for all other shapes. */
static json_t *decode_gemm(struct record *record, uint32_t row) {
    struct record_shape *shape = &record->shapes[row % RECORD_SHAPES];
    if (!shape->ready) {
        return json_null();
    }
    return json_pack("{so so so so ss ss ss ss ss? so}", "m", integer(shape->m), "n",
                     integer(shape->n), "k", integer(shape->k), "batch", integer(shape->batch),
                     "dtype", TEXT(shape->dtype), "transposes", TEXT(shape->transposes), "entry",
                     TEXT(shape->entry), "mode", TEXT(shape->mode), "rule",
                     TEXT_OR_NULL(shape->rule), "weight_bytes", integer(shape->weight_bytes));
}

static json_t *decode_shapes(struct record *record) {
    json_t *shapes = json_array();
    for (uint32_t row = 0; row < RECORD_SHAPES; row++) {
        json_t *outcomes = json_object();
        for (uint32_t column = 0; column < RECORD_OUTCOMES; column++) {
            if (record->shapes[row].count[column] > 0) {
                add_at(outcomes, TEXT(record->outcomes[column]), record->shapes[row].count[column]);
            }
        }
        /* A captured shape has no count until its graph is launched. */
        if (json_object_size(outcomes) > 0 ||
            (record->shapes[row].ready && strcmp(TEXT(record->shapes[row].mode), "graph") == 0)) {
            json_array_append_new(shapes, json_pack("{so sO}", "gemm", decode_gemm(record, row),
                                                    "outcomes", outcomes));
        }
        json_decref(outcomes);
    }
    return shapes;
}

static json_t *decode_bits(uint32_t mask) {
    json_t *numbers = json_array();
    for (; mask != 0; mask &= mask - 1) {
        json_array_append_new(numbers, json_integer(__builtin_ctz(mask)));
    }
    return numbers;
}

static json_t *decode_step(struct record *record, const struct record_step *step) {
    if (step->kind == STEP_PREFETCH) {
        return json_pack("{ss so}", "step", "prefetch", "bytes", integer(step->amount));
    }
    if (step->kind == STEP_KERNELS) {
        return json_pack("{ss so si so}", "step", "kernels", "calls", integer(step->amount), "lane",
                         step->lane % RECORD_LANES, "after", decode_bits(step->after));
    }
    if (step->kind != STEP_GEMM) {
        return json_pack("{ss so}", "step", "work", "calls", integer(step->amount));
    }
    char *outcome = record->outcomes[step->outcome % RECORD_OUTCOMES];
    words_clean(outcome, sizeof *record->outcomes);
    return json_pack("{ss so ss so so}", "step", "gemm", "gemm", decode_gemm(record, step->shape),
                     "outcome", outcome, "lane",
                     step->lane < RECORD_LANES ? json_integer(step->lane) : json_null(), "after",
                     decode_bits(step->after));
}

static json_t *decode_layer(struct record *record, const struct record_kind *kind) {
    json_t *steps = json_array();
    for (uint32_t i = 0; i < kind->step_count && i < RECORD_LAYER_STEPS; i++) {
        json_array_append_new(steps, decode_step(record, &kind->steps[i]));
    }
    return json_pack("{so so so}", "repeats", integer(kind->layers), "all_steps",
                     integer(kind->all_steps), "steps", steps);
}

/* As a policy has them. null in a record of version 1. */
static json_t *decode_settings(const struct record_kind *kind, const struct variant *variant) {
    json_t *settings = kind->has_options ? json_object() : json_null();
    for (uint32_t option = OPTION_BRANCHES; kind->has_options && option < VARIANT_OPTIONS;
         option++) {
        json_object_set_new(settings, words_for_option(option),
                            json_string(words_for_value(variant, option).text));
    }
    return settings;
}

/* The step in which the winner beat the baseline, or NULL. */
static const struct record_arm *winning_arm(const struct record_kind *kind) {
    const struct record_arm *winner = NULL;
    for (uint32_t i = 0; i < kind->arm_count && i < RECORD_ARMS; i++) {
        winner = kind->arms[i].option >= VARIANT_OPTIONS && kind->arms[i].is_kept ? &kind->arms[i]
                                                                                  : winner;
    }
    return memcmp(&kind->chosen, &kind->baseline, sizeof kind->chosen) != 0 ? winner : NULL;
}

static json_t *decode_result(const struct record_kind *kind) {
    const struct record_arm *winner = winning_arm(kind);
    return json_pack(
        "{sf so so sb sb}", "gain",
        winner && winner->gain > 0 && winner->gain < 1 ? winner->gain : 0.0, "microseconds",
        winner ? json_number_or_null(winner->microseconds) : json_null(), "baseline_microseconds",
        winner ? json_number_or_null(winner->baseline_microseconds) : json_null(), "keeps_branches",
        kind->chosen.value[OPTION_BRANCHES] != POLICY_BRANCHES_NONE, "keeps_prefetches",
        kind->chosen.value[OPTION_PREFETCHES] != 0);
}

static json_t *decode_guard(const struct record *record, const struct record_kind *kind) {
    json_t *arms = json_array();
    for (uint32_t i = 0; i < kind->arm_count && i < RECORD_ARMS; i++) {
        const struct record_arm *arm = &kind->arms[i];
        json_array_append_new(
            arms,
            json_pack("{ss ss so so so so sb}", "arm", words_for_variant(&arm->variant), "change",
                      words_for_change(arm).text, "settings", decode_settings(kind, &arm->variant),
                      "microseconds", json_number_or_null(arm->microseconds),
                      "baseline_microseconds", json_number_or_null(arm->baseline_microseconds),
                      "gain", json_number_or_null(arm->gain), "kept", arm->is_kept != 0));
    }
    json_t *guard =
        json_pack("{so sb so ss ss so so}", "pid", integer(record->process.id.pid), "simulated",
                  record->process.simulated != 0, "trials", integer(kind->trials), "baseline",
                  words_for_variant(&kind->baseline), "chosen", words_for_variant(&kind->chosen),
                  "settings", decode_settings(kind, &kind->chosen), "arms", arms);
    json_object_update_new(guard, decode_result(kind));
    return guard;
}

/* null if it has no plan, and in a record of version 1. */
static json_t *decode_changes(const struct record *record, const struct record_kind *kind) {
    const struct record_changes *changes = &kind->changes;
    return kind->step_count && record->version > 1
               ? json_pack("{so so so so}", "gemms", integer(changes->gemms), "moved_gemms",
                           integer(changes->moved_gemms), "moved_kernels",
                           integer(changes->moved_kernels), "prefetches",
                           integer(changes->prefetches))
               : json_null();
}

/* These three are null for a loop, and in a record of version 1. */
static json_t *decode_chain(const struct record_kind *kind) {
    return kind->chain_before ? json_pack("{so so}", "before", integer(kind->chain_before), "after",
                                          integer(kind->chain_after))
                              : json_null();
}

static json_t *decode_moved(const struct record_kind *kind) {
    return kind->chain_before ? json_pack("{so so}", "values", integer(kind->moved_values), "bytes",
                                          integer(kind->moved_bytes))
                              : json_null();
}

static json_t *decode_kernels(struct record_kind *kind) {
    if (!kind->chain_before) {
        return json_null();
    }
    json_t *barriers = json_array();
    for (uint32_t i = 0; i < RECORD_BARRIERS && kind->kernels.barriers[i].nodes != 0; i++) {
        struct record_barrier *barrier = &kind->kernels.barriers[i];
        json_array_append_new(barriers, json_pack("{ss so}", "name", TEXT(barrier->name), "nodes",
                                                  integer(barrier->nodes)));
    }
    return json_pack("{so so so}", "count", integer(kind->kernels.count), "with_footprints",
                     integer(kind->kernels.known), "barriers", barriers);
}

static json_t *decode_kinds(struct record *record) {
    json_t *kinds = json_array();
    for (uint32_t i = 0; i < record->kind_count && i < RECORD_KINDS; i++) {
        struct record_kind *kind = &record->kinds[i];
        json_t *guards = kind->trials ? json_pack("[o]", decode_guard(record, kind)) : json_array();
        json_array_append_new(
            kinds,
            json_pack("{so ss so so ss? so so so so so so}", "likeness",
                      json_sprintf("%016" PRIx64, kind->likeness), "type",
                      kind->is_loop ? "loop" : "graph", "size", integer(kind->size), "changed_runs",
                      integer(kind->runs), "state", TEXT_OR_NULL(kind->state), "guards", guards,
                      "layer", kind->step_count ? decode_layer(record, kind) : json_null(),
                      "longest_chain", decode_chain(kind), "moved", decode_moved(kind), "kernels",
                      decode_kernels(kind), "changes", decode_changes(record, kind)));
    }
    return kinds;
}

/* null for a process of another host. */
static json_t *decode_running(const struct record_process *process) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    words_clean(host, sizeof host);
    if (strcmp(host, process->host) != 0) {
        return json_null();
    }
    struct lineage now;
    return json_boolean(lineage_read((uint32_t)process->id.pid, &now) && !now.has_ended &&
                        now.id.started == process->id.started);
}

static json_t *decode_additions(struct record *record) {
    struct record_additions *additions = &record->additions;
    json_t *started = json_array();
    for (uint32_t i = 0; i < RECORD_ANCESTORS; i++) {
        json_array_append_new(started, integer(additions->ancestors_started[i]));
    }
    bool has_any = record->version > 1;
    return json_pack("{so so sb ss? ss? so so sn sn}", "started",
                     integer(record->process.id.started), "ancestors_started", started, "has_rank",
                     has_any ? additions->has_rank != 0 : strcmp(record->process.rank, "0") != 0,
                     "visible_devices", TEXT_OR_NULL(additions->visible_devices), "async_allocator",
                     TEXT_OR_NULL(additions->async_allocator), "held_bytes",
                     has_any ? integer(additions->held_bytes) : json_null(), "unlaunched_changes",
                     has_any ? integer(additions->unlaunched_changes) : json_null(), "switched_off",
                     "visible_pid");
}

json_t *decode_record(struct record *record) {
    struct record_process *process = &record->process;
    json_t *ancestors = json_array();
    for (uint32_t i = 0; i < RECORD_ANCESTORS && process->ancestors[i] != 0; i++) {
        json_array_append_new(ancestors, integer(process->ancestors[i]));
    }
    const char *host = TEXT(process->host);
    json_t *decoded = json_pack(
        "{so so so ss ss ss ss so so}", "pid", integer(process->id.pid), "ancestors", ancestors,
        "job",
        json_sprintf("%s/%" PRIu64 "/%" PRIu64, host, process->job.pid, process->job.started),
        "program", TEXT(process->program), "command", TEXT(process->command), "rank",
        TEXT(process->rank), "host", host, "running", decode_running(process), "began_ns",
        json_integer(process->began_ns));
    json_object_update_new(
        decoded,
        json_pack("{ss? so so so sb ss? ss? ss?}", "gpu", TEXT_OR_NULL(process->gpu), "devices",
                  decode_bits(process->devices), "driver_version",
                  decode_driver_version(process->driver_version), "cublas_version",
                  decode_cublas_version(process->cublas_version), "simulated",
                  process->simulated != 0, "preload", TEXT_OR_NULL(process->preload), "policy",
                  TEXT_OR_NULL(process->policy), "disabled", TEXT_OR_NULL(process->disabled)));
    json_object_update_new(decoded, json_pack("{so so sb}", "shapes", decode_shapes(record),
                                              "kinds", decode_kinds(record), "kinds_left_out",
                                              record->kinds_left_out != 0));
    json_object_update_new(decoded, decode_additions(record));
    return decoded;
}
