#include "cli/diff/verdict.h"

#include "cli/command.h"
#include "cli/diff/outputs.h"
#include "cli/report/fields.h"
#include "cli/report/records.h"

struct comparison {
    struct output_comparison outputs;
    struct hash_comparison hashes;
    struct leeway leeway;
};

void verdict_free(struct verdict *verdict) {
    json_decref(verdict->details);
    verdict->details = NULL;
}

/* Pairing by call names the GEMM best. But with several threads or workers, a difference is real
 * only if it remains when they are allowed to have traded their work. */
static bool compare_hashes(struct comparison *comparison, const struct run *first,
                           const struct run *second) {
    struct hash_comparison *hashes = &comparison->hashes;
    if (!hashes_compare(hashes, first->hashes, second->hashes, comparison->leeway.pairing)) {
        return false;
    }
    if (!hashes->difference || comparison->leeway.pairing == PAIR_BY_SHAPE ||
        (second->plan.is_shimmed && !hashes->has_several_threads)) {
        return true;
    }
    struct hash_comparison by_shape;
    bool compared = hashes_compare(&by_shape, first->hashes, second->hashes, PAIR_BY_SHAPE);
    if (compared && !by_shape.difference) {
        json_decref(hashes->difference);
        *hashes = by_shape;
        comparison->leeway.pairing = PAIR_BY_SHAPE;
    }
    json_decref(by_shape.difference);
    return compared;
}

static json_t *compared_json(const struct comparison *comparison, const struct subject *subject,
                             const struct run *first, bool hashed) {
    const struct hash_comparison *hashes = &comparison->hashes;
    json_t *gemms =
        hashed ? json_pack("{sI sI sI sI sI sI ss}", "equal", (json_int_t)hashes->equal,
                           "equal_kernel_writes", (json_int_t)hashes->equal_writes, "different",
                           (json_int_t)hashes->different, "unpaired", (json_int_t)hashes->unpaired,
                           "unhashed", (json_int_t)hashes->unhashed, "unlogged",
                           (json_int_t)hashes->unlogged, "paired_by",
                           comparison->leeway.pairing == PAIR_BY_CALL ? "call" : "shape")
               : json_null();
    return json_pack("{sI sI sI so so}", "output_bytes",
                     (json_int_t)comparison->outputs.output_bytes, "ignored_lines",
                     (json_int_t)comparison->outputs.ignored_lines, "files",
                     (json_int_t)subject->file_count, "ending", json_text(run_ending(first).text),
                     "hashes", gemms);
}

static json_t *activity_json(const struct run *run) {
    json_t *totals = run->plan.is_shimmed && json_array_size(run->processes) > 0
                         ? records_total(run->processes)
                         : json_null();
    json_object_set_new(totals, "processes",
                        json_integer((json_int_t)json_array_size(run->processes)));
    return totals;
}

static enum finding find(const struct comparison *comparison, const struct run *second,
                         const json_t *activity) {
    bool outputs_differ = json_array_size(comparison->outputs.differences) > 0;
    const struct hash_comparison *hashes = &comparison->hashes;
    if (!second->plan.is_shimmed) {
        return outputs_differ       ? FOUND_NO_REPEAT
               : hashes->difference ? FOUND_NO_REPEAT_OF_GEMMS
                                    : FOUND_SAME;
    }
    /* A difference stands even if the shim that caused it left no readable record. */
    if (outputs_differ || hashes->difference) {
        return FOUND_DIFFERENT;
    }
    if (!second->plan.is_check) {
        return FOUND_SAME;
    }
    if (!second->processes) {
        return FOUND_NO_RECORDS;
    }
    if (json_array_size(second->processes) == 0) {
        return hashes->in_first > 0 ? FOUND_NO_RECORDS : FOUND_SAME_WITHOUT_CUDA;
    }
    if (!has_changed_work(second->processes, activity)) {
        return FOUND_NO_CHANGE;
    }
    /* A GEMM that can be rerouted can be described, and so should have been hashed. */
    bool lacks_hashes = second->hashes >= 0 && hashes->equal + hashes->equal_writes == 0 &&
                        (hashes->in_first > 0 || integer_at(activity, "gemms_rerouted") > 0);
    /* A full log keeps whichever hashes came first. */
    bool lacks_some =
        hashes->unpaired > 0 && hashes->unlogged == 0 && !comparison->leeway.count_varies;
    return lacks_hashes ? FOUND_NO_HASHES : lacks_some ? FOUND_UNPAIRED : FOUND_SAME;
}

struct verdict verdict_of_pair(const struct subject *subject, const struct run *first,
                               const struct run *second, struct leeway *leeway) {
    struct comparison comparison = {.leeway = *leeway};
    bool hashed = first->hashes >= 0 && second->hashes >= 0;
    bool compared = outputs_compare(&comparison.outputs, subject, first, second) &&
                    (!hashed || compare_hashes(&comparison, first, second));
    json_t *activity = activity_json(second);
    /* These never reach the hashing: the shim cannot see their addresses. */
    comparison.hashes.unhashed += (uint64_t)integer_at(field(activity, "inline"), "entry_point");
    struct verdict verdict = {compared ? find(&comparison, second, activity) : FOUND_TROUBLE, NULL};
    json_t *differences = comparison.outputs.differences;
    if (comparison.hashes.difference) {
        json_array_insert_new(differences, 0, comparison.hashes.difference);
    }
    verdict.details =
        json_pack("{s[ss] so so so}", "runs", first->plan.label, second->plan.label, "differences",
                  differences, "compared", compared_json(&comparison, subject, first, hashed),
                  "shim", activity);
    if (!second->plan.is_shimmed) {
        leeway->pairing = comparison.leeway.pairing;
        leeway->count_varies |= comparison.hashes.unpaired > 0;
    }
    if (!verdict.details) {
        complain("out of memory");
        verdict.finding = FOUND_TROUBLE;
    }
    return verdict;
}

struct verdict verdict_of_run(const struct reference *reference, const struct subject *subject,
                              const struct run *run) {
    struct leeway leeway = reference->leeway;
    return verdict_of_pair(subject, run->hashes >= 0 ? &reference->hashed : &reference->bare, run,
                           &leeway);
}
