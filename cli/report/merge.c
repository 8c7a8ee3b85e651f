#include "cli/report/merge.h"

#include <stdlib.h>

#include "cli/report/fields.h"
#include "cli/report/phrases.h"
#include "cli/report/reasons.h"
#include "cli/report/records.h"
#include "cli/report/summary.h"

enum {
    REPORT_VERSION = 1
};

static json_t *values_of(json_t *object) {
    json_t *values = json_array();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(object, key, value) {
        json_array_append(values, value);
    }
    json_decref(object);
    return values;
}

static void add_shape(json_t *by_gemm, const json_t *shape) {
    json_t *gemm = field(shape, "gemm");
    char *name = json_dumps(gemm, JSON_ENCODE_ANY);
    if (name && !field(by_gemm, name)) {
        json_object_set_new(
            by_gemm, name,
            json_pack("{sO si si s{}}", "gemm", gemm, "count", 0, "bytes", 0, "outcomes"));
    }
    json_t *sum = name ? field(by_gemm, name) : NULL;
    free(name);
    const char *outcome = NULL;
    json_t *count = NULL;
    json_object_foreach(field(shape, "outcomes"), outcome, count) {
        add_at(field(sum, "outcomes"), outcome, json_integer_value(count));
        add_at(sum, "count", json_integer_value(count));
        /* A malformed call may have any size. */
        int64_t bytes = 0;
        if (!__builtin_mul_overflow(integer_at(gemm, "weight_bytes"), integer_at(gemm, "batch"),
                                    &bytes) &&
            !__builtin_mul_overflow(bytes, json_integer_value(count), &bytes) && bytes > 0) {
            add_at(sum, "bytes", bytes);
        }
    }
}

static void add_kind(json_t *by_likeness, const json_t *kind) {
    json_t *sum = field(by_likeness, text_at(kind, "likeness"));
    if (!sum) {
        sum = json_deep_copy(kind);
        json_object_set_new(by_likeness, text_at(kind, "likeness"), sum);
    } else {
        add_at(sum, "changed_runs", integer_at(kind, "changed_runs"));
        json_array_extend(field(sum, "guards"), field(kind, "guards"));
    }
    add_at(sum, "processes", 1);
    if (json_is_null(field(sum, "layer")) && json_is_object(field(kind, "layer"))) {
        json_object_set(sum, "longest_chain", field(kind, "longest_chain"));
        json_object_set(sum, "moved", field(kind, "moved"));
    }
    static const char *const optional[] = {"layer", "state", "changes"};
    for (size_t i = 0; i < sizeof optional / sizeof *optional; i++) {
        if (json_is_null(field(sum, optional[i]))) {
            json_object_set(sum, optional[i], field(kind, optional[i]));
        }
    }
}

static double minus_bytes(const json_t *shape) {
    return -number_at(shape, "bytes");
}

static double minus_runs(const json_t *kind) {
    return -number_at(kind, "changed_runs");
}

static double rank_of(const json_t *process) {
    return (double)strtol(text_at(process, "rank"), NULL, 10);
}

/* Says what stands between the GEMMs, in the busiest graph that has any barrier. */
static json_t *with_barriers(json_t *reasons, const char *key, const json_t *kinds) {
    json_t *barriers = NULL;
    FOR_EACH(kind, kinds) {
        barriers =
            json_array_size(barriers) > 0 ? barriers : field(field(kind, "kernels"), "barriers");
    }
    FOR_EACH(reason, json_array_size(barriers) > 0 ? reasons : NULL) {
        if (text_is(reason, "reason", key)) {
            json_t *names = phrase_barriers(barriers);
            json_object_set_new(reason, "meaning",
                                json_sprintf("%s. The kernels that block the most are %s",
                                             text_at(reason, "meaning"), json_string_value(names)));
            json_decref(names);
        }
    }
    return reasons;
}

json_t *merge_processes(const json_t *processes) {
    json_t *shapes = json_object();
    json_t *kinds = json_object();
    json_t *members = json_array();
    bool is_simulated = false;
    FOR_EACH(process, processes) {
        FOR_EACH(shape, field(process, "shapes")) {
            add_shape(shapes, shape);
        }
        FOR_EACH(kind, field(process, "kinds")) {
            add_kind(kinds, kind);
        }
        json_t *member = json_copy(process);
        static const char *const inner[] = {"shapes", "kinds", "started", "ancestors_started"};
        for (size_t i = 0; i < sizeof inner / sizeof *inner; i++) {
            json_object_del(member, inner[i]);
        }
        json_array_append_new(members, member);
        is_simulated |= flag_at(process, "simulated");
    }
    shapes = values_of(shapes);
    kinds = values_of(kinds);
    records_sort(shapes, minus_bytes);
    records_sort(kinds, minus_runs);
    records_sort(members, rank_of);
    json_t *totals = records_total(processes);
    json_t *report = json_pack(
        "{si sb so so so so so so}", "version", REPORT_VERSION, "simulated", is_simulated,
        "processes", members, "totals", totals, "shapes", shapes, "inline",
        with_barriers(reasons_in(totals, "inline"), "no_branch", kinds), "graphs_left_plain",
        with_barriers(reasons_in(totals, "graphs_left_plain"), "nothing_to_gain", kinds), "kinds",
        kinds);
    json_object_set_new(report, "summary", summary_of(report));
    return report;
}
