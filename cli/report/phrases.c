#include "cli/report/phrases.h"

#include <inttypes.h>
#include <stdio.h>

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
