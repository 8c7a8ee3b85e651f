#include "shim/formats/words.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

#define WITH_AND_WITHOUT(name)                                                                     \
    { name, name " and prefetches" }

const char *words_for_variant(const struct variant *variant) {
    static const char *const names[][2] = {
        [POLICY_BRANCHES_NONE] = {"plain", "prefetches"},
        [POLICY_BRANCHES_GEMMS] = WITH_AND_WITHOUT("branches"),
        [POLICY_BRANCHES_RENAMED_GEMMS] = WITH_AND_WITHOUT("renamed branches"),
        [POLICY_BRANCHES_WIDE] = WITH_AND_WITHOUT("wide branches"),
        [POLICY_BRANCHES_NARROW] = WITH_AND_WITHOUT("narrow branches"),
        [POLICY_BRANCHES_RENAMED] = WITH_AND_WITHOUT("renamed wide branches"),
    };
    uint16_t form = variant->value[OPTION_BRANCHES];
    return form < sizeof names / sizeof *names ? names[form][variant->value[OPTION_PREFETCHES] != 0]
                                               : "unknown";
}

const char *words_for_option(uint32_t option) {
    static const char *const keys[VARIANT_OPTIONS] = {
        "prefetches",     "branches", "short_gap", "long_gap", "attention_gap",
        "collective_gap", "pace",     "blocks",    "hint",     "part"};
    return option < VARIANT_OPTIONS ? keys[option] : "unknown";
}

struct words words_for_value(const struct variant *variant, uint32_t option) {
    uint16_t value = variant->value[option];
    const char *word = option == OPTION_PREFETCHES ? (value != 0 ? "on" : "off")
                       : option == OPTION_BRANCHES ? policy_branches_name(value)
                       : option == OPTION_HINT     ? policy_hint_name(value)
                       : option == OPTION_PART     ? policy_part_name(value)
                                                   : NULL;
    bool is_amount = option >= OPTION_AMOUNT && option < OPTION_PACE;
    struct words words;
    if (word != NULL) {
        snprintf(words.text, WORDS_SIZE, "%s", word);
    } else {
        snprintf(words.text, WORDS_SIZE, "%d",
                 is_amount && !variant->value[OPTION_PREFETCHES] ? 0 : value);
    }
    return words;
}

struct words words_for_change(const struct record_arm *arm) {
    struct words words;
    if (arm->option < VARIANT_OPTIONS) {
        snprintf(words.text, WORDS_SIZE, "%s = %.32s", words_for_option(arm->option),
                 words_for_value(&arm->variant, arm->option).text);
    } else {
        snprintf(words.text, WORDS_SIZE, "%s%s",
                 arm->option == STEP_OF_THE_WINNER ? "the winner, " : "",
                 words_for_variant(&arm->variant));
    }
    return words;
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
