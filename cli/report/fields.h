/* Short ways to read the JSON of records. A missing or null field reads as zero or "". */
#ifndef SIDESTREAM_CLI_REPORT_FIELDS_H
#define SIDESTREAM_CLI_REPORT_FIELDS_H

#include <stdint.h>
#include <string.h>

#include "cli/json.h"

/* A statement, whose body may `continue` but not `break`. */
#define FOR_EACH(item, array)                                                                      \
    for (size_t item##_index = 0; item##_index < json_array_size(array); item##_index++)           \
        for (json_t * (item) = json_array_get(array, item##_index); (item); (item) = NULL)

static inline json_t *field(const json_t *object, const char *key) {
    return json_object_get(object, key);
}

static inline int64_t integer_at(const json_t *object, const char *key) {
    return json_integer_value(field(object, key));
}

static inline double number_at(const json_t *object, const char *key) {
    return json_number_value(field(object, key));
}

static inline bool flag_at(const json_t *object, const char *key) {
    return json_is_true(field(object, key));
}

static inline const char *text_or(const json_t *object, const char *key, const char *otherwise) {
    const char *text = json_string_value(field(object, key));
    return text ? text : otherwise;
}

static inline const char *text_at(const json_t *object, const char *key) {
    return text_or(object, key, "");
}

static inline bool text_is(const json_t *object, const char *key, const char *text) {
    return strcmp(text_at(object, key), text) == 0;
}

/* Stops at the largest integer. */
static inline void add_at(json_t *object, const char *key, int64_t amount) {
    int64_t sum = 0;
    bool overflows = __builtin_add_overflow(integer_at(object, key), amount, &sum);
    json_object_set_new(object, key, json_integer(overflows ? INT64_MAX : sum));
}

static inline int64_t changes_in(const json_t *totals) {
    return integer_at(totals, "gemms_rerouted") + integer_at(totals, "kernels_rerouted") +
           integer_at(totals, "prefetches") + integer_at(totals, "migrations") +
           integer_at(totals, "hint_forks");
}

/* Whether these counters show any change to the program's work, if only in a twin that was built.
 */
static inline bool has_acted(const json_t *totals) {
    return changes_in(totals) > 0;
}

/* Whether any such change has run. */
static inline bool has_changed_work(const json_t *processes, const json_t *totals) {
    int64_t changes = changes_in(totals);
    FOR_EACH(process, processes) {
        changes -= integer_at(process, "unlaunched_changes");
    }
    return changes > 0;
}

#endif
