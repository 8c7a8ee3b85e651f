#include "cli/report/phrases.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "cli/report/fields.h"

struct words phrase_number(int64_t number) {
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, number > 0 ? number : 0);
    struct words words = {""};
    char *end = words.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0) {
            *end++ = ',';
        }
        *end++ = digits[i];
    }
    return words;
}

struct words phrase_count(int64_t count, const char *one, const char *several) {
    struct words words;
    snprintf(words.text, WORDS_SIZE, "%.32s %s", phrase_number(count).text,
             count == 1 ? one : several);
    return words;
}

struct words phrase_share(int64_t part, int64_t all) {
    struct words words;
    snprintf(words.text, WORDS_SIZE, "%.1f%%", all > 0 ? 100 * (double)part / (double)all : 0);
    return words;
}

struct words phrase_shape(const json_t *gemm) {
    if (!json_is_object(gemm)) {
        return (struct words){"others"};
    }
    return words_for_shape((uint64_t)integer_at(gemm, "m"), (uint64_t)integer_at(gemm, "n"),
                           (uint64_t)integer_at(gemm, "k"), (uint64_t)integer_at(gemm, "batch"));
}

json_t *phrase_device_names(const json_t *process) {
    json_t *names = json_array();
    FOR_EACH(device, field(process, "devices")) {
        const char *entry = text_or(process, "visible_devices", NULL);
        for (json_int_t i = 0; entry && i < json_integer_value(device); i++) {
            entry = strchr(entry, ',') ? strchr(entry, ',') + 1 : NULL;
        }
        json_array_append_new(names, entry ? json_stringn(entry, strcspn(entry, ","))
                                           : json_sprintf("%d", (int)json_integer_value(device)));
    }
    return names;
}

struct words phrase_list(const json_t *texts) {
    struct words words = {""};
    FOR_EACH(text, texts) {
        size_t length = strlen(words.text);
        snprintf(words.text + length, WORDS_SIZE - length, "%s%s", text_index > 0 ? "," : "",
                 json_string_value(text));
    }
    words_clean(words.text, WORDS_SIZE);
    return words;
}

struct words phrase_devices(const json_t *process) {
    json_t *names = phrase_device_names(process);
    struct words words = phrase_list(names);
    json_decref(names);
    return words;
}

struct words phrase_time(int64_t nanoseconds) {
    static const struct {
        int64_t seconds;
        const char *one, *several;
    } units[] = {{86400, "day", "days"},
                 {3600, "hour", "hours"},
                 {60, "minute", "minutes"},
                 {1, "second", "seconds"}};
    time_t then = nanoseconds / 1000000000;
    struct tm parts = {0};
    struct words words = {""};
    tzset();
    localtime_r(&then, &parts);
    size_t length = strftime(words.text, WORDS_SIZE, "%F %T %Z", &parts);
    int64_t age = time(NULL) - then;
    size_t unit = 0;
    while (unit + 1 < sizeof units / sizeof *units && age < 2 * units[unit].seconds) {
        unit++;
    }
    if (age > 0) {
        snprintf(
            words.text + length, WORDS_SIZE - length, " (%.32s ago)",
            phrase_count(age / units[unit].seconds, units[unit].one, units[unit].several).text);
    }
    return words;
}

json_t *phrase_barriers(const json_t *barriers) {
    char text[RECORD_BARRIERS * (RECORD_KERNEL_NAME + 24)] = "";
    FOR_EACH(barrier, barriers) {
        size_t length = strlen(text);
        snprintf(text + length, sizeof text - length, "%s%s (%.16s)", length ? ", " : "",
                 text_at(barrier, "name"), phrase_number(integer_at(barrier, "nodes")).text);
    }
    return json_text(text[0] ? text : "none");
}

json_t *phrase_totals(const json_t *totals) {
    int64_t kernels = integer_at(totals, "kernels_rerouted");
    return json_sprintf(
        "The shim rerouted %s of %s%s%s, and made %s and %s.",
        phrase_number(integer_at(totals, "gemms_rerouted")).text,
        phrase_count(integer_at(totals, "gemms_seen"), "GEMM", "GEMMs").text,
        kernels > 0 ? " and " : "",
        kernels > 0 ? phrase_count(kernels, "kernel", "kernels").text : "",
        phrase_count(integer_at(totals, "prefetches"), "prefetch", "prefetches").text,
        phrase_count(integer_at(totals, "twins"), "twin", "twins").text);
}
