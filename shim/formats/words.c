#include "shim/formats/words.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

const char *words_for_variant(uint32_t variant) {
    static const char *const names[RECORD_VARIANTS] = {"plain",
                                                       "branches",
                                                       "prefetches",
                                                       "branches and prefetches",
                                                       [5] = "wide branches",
                                                       [7] = "wide branches and prefetches",
                                                       [9] = "renamed branches",
                                                       [11] = "renamed branches and prefetches",
                                                       [13] = "renamed wide branches",
                                                       [15] =
                                                           "renamed wide branches and prefetches",
                                                       [21] = "narrow branches",
                                                       [23] = "narrow branches and prefetches"};
    const char *name = names[variant % RECORD_VARIANTS];
    return name != NULL ? name : "unknown";
}

struct words words_for_bytes(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < sizeof units / sizeof *units; unit++) {
        bytes /= 1024;
    }
    /* By hand, since the program's locale may have a decimal comma. */
    uint64_t tenths = bytes > 0 && bytes < 1e18 ? (uint64_t)(bytes * 10 + 0.5) : 0;
    struct words words;
    if (tenths % 10 == 0 || tenths >= 1000) {
        snprintf(words.text, WORDS_SIZE, "%" PRIu64 " %s", (tenths + 5) / 10, units[unit]);
    } else {
        snprintf(words.text, WORDS_SIZE, "%" PRIu64 ".%" PRIu64 " %s", tenths / 10, tenths % 10,
                 units[unit]);
    }
    return words;
}

struct words words_for_shape(uint64_t m, uint64_t n, uint64_t k, uint64_t batch) {
    struct words words;
    int length = snprintf(words.text, WORDS_SIZE, "%" PRId64 "x%" PRId64 "x%" PRId64, (int64_t)m,
                          (int64_t)n, (int64_t)k);
    if (batch > 1) {
        snprintf(words.text + length, WORDS_SIZE - (size_t)length, " *%" PRId64, (int64_t)batch);
    }
    return words;
}

size_t words_character_length(const uint8_t *bytes, size_t available) {
    if (bytes[0] < 0x80) {
        return 1;
    }
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || length > available) {
        return 0;
    }
    uint32_t code = bytes[0] & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (bytes[i] & 0x3f);
    }
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

static bool is_control(const uint8_t *bytes) {
    return bytes[0] < ' ' || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
}

void words_clean(char *text, size_t size) {
    text[size - 1] = '\0';
    for (uint8_t *at = (uint8_t *)text; *at != '\0';) {
        size_t length = is_control(at) ? 0 : words_character_length(at, SIZE_MAX);
        if (length == 0) {
            *at = '?';
        }
        at += length != 0 ? length : 1;
    }
}
