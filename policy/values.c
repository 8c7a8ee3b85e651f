#include "policy/values.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "policy/nearest.h"
#include "policy/rule.h"

/* Memory is counted in powers of two, however the unit is spelled. */
static const struct unit {
    const char *usual, *short_form, *letter;
    uint32_t shift;
} units[] = {
    {"TiB", "TB", "T", 40}, {"GiB", "GB", "G", 30}, {"MiB", "MB", "M", 20},
    {"KiB", "KB", "K", 10}, {"B", "bytes", "", 0},
};

enum {
    UNIT_COUNT = sizeof units / sizeof *units,
    MAX_PATTERN_BYTES = POLICY_MAX_LINE_BYTES - (sizeof "program = " - 1),
    MAX_DECIMALS = 6, /* 10^6 TiB still fits in 64 bits */
};

static bool refuse(struct phrase *cause, const char *reason) {
    phrase_append(cause, "%s", reason);
    return false;
}

static struct span take_digits(struct span *text) {
    const char *start = text->start;
    while (!span_is_empty(*text) && *text->start >= '0' && *text->start <= '9') {
        text->start++;
    }
    return (struct span){start, text->start};
}

static bool digits_to_number(struct span digits, uint64_t *number, struct phrase *cause) {
    *number = 0;
    for (const char *digit = digits.start; digit != digits.end; digit++) {
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, *digit - '0', number) || *number > INT64_MAX) {
            return refuse(cause, "the number is too large");
        }
    }
    return true;
}

static bool parse_count(struct span text, uint32_t minimum, uint32_t maximum, uint32_t *count) {
    struct phrase ignored = {""};
    uint64_t number = 0;
    if (!digits_to_number(take_digits(&text), &number, &ignored) || !span_is_empty(text) ||
        number < minimum || number > maximum) {
        return false;
    }
    *count = (uint32_t)number;
    return true;
}

static uint32_t minimum_of(const struct policy_option *option) {
    return option->kind != POLICY_KIND_SHARE_OR_AUTO;
}

static bool parse_setting_count(const struct policy_option *option, struct span text,
                                uint32_t *count, struct phrase *cause) {
    bool allows_auto = option->kind != POLICY_KIND_COUNT;
    if (allows_auto && span_equals(text, "auto")) {
        *count = POLICY_NUMBER_AUTO;
        return true;
    }
    if (parse_count(text, minimum_of(option), option->maximum, count)) {
        return true;
    }
    phrase_append(cause, "expected a whole number from %" PRIu32 " to %" PRIu32 "%s",
                  minimum_of(option), option->maximum, allows_auto ? ", or auto" : "");
    return false;
}

static bool parse_version(struct span text, uint32_t *version, struct phrase *cause) {
    if (!parse_count(text, 1, UINT32_MAX, version)) {
        return refuse(cause, "expected a format version, such as 1");
    }
    if (*version > POLICY_FORMAT_VERSION) {
        phrase_append(cause, "this file needs a newer sidestream; this one reads version %d",
                      POLICY_FORMAT_VERSION);
        return false;
    }
    return true;
}

static const struct unit *find_unit(struct span text) {
    for (const struct unit *unit = units; unit != units + UNIT_COUNT; unit++) {
        if (span_equals(text, unit->usual) || span_equals(text, unit->short_form) ||
            span_equals(text, unit->letter)) {
            return unit;
        }
    }
    return NULL;
}

static bool parse_size(struct span text, uint64_t *bytes, struct phrase *cause) {
    struct span whole_digits = take_digits(&text);
    bool has_point = span_take_prefix(&text, ".");
    struct span decimals = take_digits(&text);
    const struct unit *unit = find_unit(span_trim(text));
    if (span_is_empty(whole_digits) || !unit || span_length(decimals) > MAX_DECIMALS ||
        (has_point && (span_is_empty(decimals) || unit->shift == 0))) {
        return refuse(cause, "expected a size, such as 4096, 32MiB or 1.5GiB");
    }
    uint64_t whole = 0;
    uint64_t fraction = 0;
    if (!digits_to_number(whole_digits, &whole, cause) ||
        !digits_to_number(decimals, &fraction, cause)) {
        return false;
    }
    /* The bound leaves room for the fraction, and keeps every size apart from "auto". */
    if (whole > (uint64_t)INT64_MAX >> unit->shift) {
        return refuse(cause, "the size is too large");
    }
    fraction <<= unit->shift;
    for (size_t i = 0; i < span_length(decimals); i++) {
        fraction /= 10;
    }
    *bytes = (whole << unit->shift) + fraction;
    return true;
}

static bool parse_range(struct span text, struct policy_range *range, struct phrase *cause) {
    struct span low = take_digits(&text);
    struct span high = low;
    text = span_trim(text);
    if (span_take_prefix(&text, "..")) {
        text = span_trim(text);
        high = take_digits(&text);
    }
    if (!span_is_empty(text) || (span_is_empty(low) && span_is_empty(high))) {
        return refuse(cause, "expected a number or a range, such as 8, 1..64, ..64 or 64..");
    }
    *range = POLICY_RANGE_ANY;
    if (!digits_to_number(low, &range->low, cause) ||
        (!span_is_empty(high) && !digits_to_number(high, &range->high, cause))) {
        return false;
    }
    return range->low <= range->high || refuse(cause, "the range ends before it starts");
}

/* Without a unit at its start, `1..8MiB` could mean either of two things. */
static bool parse_size_range(struct span text, struct policy_range *range, struct phrase *cause) {
    const char *dots = memmem(text.start, span_length(text), "..", 2);
    struct span low = dots ? span_trim((struct span){text.start, dots}) : text;
    struct span high = dots ? span_trim((struct span){dots + 2, text.end}) : text;
    if (span_is_empty(low) && span_is_empty(high)) {
        return refuse(cause, "expected a size or a range, such as 1MiB..8MiB, ..8MiB or 8MiB..");
    }
    *range = POLICY_RANGE_ANY;
    if ((!span_is_empty(low) && !parse_size(low, &range->low, cause)) ||
        (!span_is_empty(high) && !parse_size(high, &range->high, cause))) {
        return false;
    }
    take_digits(&low);
    take_digits(&high);
    if (range->low != 0 && span_is_empty(low) && !span_is_empty(high)) {
        return refuse(cause, "give both ends a unit, as in 1MiB..8MiB");
    }
    return range->low <= range->high || refuse(cause, "the range ends before it starts");
}

/* The usual spelling of each word whose bit is set. */
static struct phrase list_words(const struct policy_word *words, uint64_t set) {
    struct phrase list = {""};
    for (const struct policy_word *word = words; word->text; word++) {
        if (policy_set_has(set, word->value) && (word == words || word[-1].value != word->value)) {
            phrase_append_item(&list, word->text);
        }
    }
    return list;
}

static bool parse_word(struct span text, const struct policy_word *words, uint32_t *value,
                       struct phrase *cause) {
    struct nearest nearest = nearest_to(text);
    for (const struct policy_word *word = words; word->text; word++) {
        if (span_equals(text, word->text)) {
            *value = word->value;
            return true;
        }
    }
    for (const struct policy_word *word = words; word->text; word++) {
        nearest_offer(&nearest, word->text);
    }
    struct phrase choices = list_words(words, POLICY_SET_ANY);
    phrase_append(cause, "'" SPAN_FORMAT "' is not one of %s", SPAN_ARGUMENTS(text), choices.text);
    nearest_suggest(&nearest, cause);
    return false;
}

static bool add_member(struct span item, const struct policy_option *option, uint64_t *set,
                       struct phrase *cause) {
    struct policy_range range = {0};
    if (option->words) {
        uint32_t value = 0;
        if (!parse_word(item, option->words, &value, cause)) {
            return false;
        }
        range = (struct policy_range){value, value};
    } else {
        struct phrase ignored = {""};
        if (!parse_range(item, &range, &ignored) || range.low > option->maximum ||
            (range.high > option->maximum && range.high != UINT64_MAX)) {
            phrase_append(cause, "expected numbers from 0 to %" PRIu32 ", such as 0, 2 or 4..7",
                          option->maximum);
            return false;
        }
        range.high = range.high == UINT64_MAX ? option->maximum : range.high;
    }
    for (uint64_t member = range.low; member <= range.high; member++) {
        *set |= UINT64_C(1) << member;
    }
    return true;
}

static bool parse_set(struct span text, const struct policy_option *option, uint64_t *set,
                      struct phrase *cause) {
    *set = 0;
    for (struct span item; span_take_item(&text, &item);) {
        if (!add_member(item, option, set, cause)) {
            return false;
        }
    }
    return *set != 0 || refuse(cause, "the list is empty");
}

static bool keep_lowered(struct phrase *text, const char **field, struct phrase *cause) {
    for (char *letter = text->text; *letter; letter++) {
        *letter = (char)ascii_lower(*letter);
    }
    *field = strdup(text->text);
    return *field || refuse(cause, "out of memory");
}

static bool parse_name(struct span text, const char **name, struct phrase *cause) {
    if (span_equals(text, "auto")) {
        *name = NULL;
        return true;
    }
    struct phrase copy = {""};
    phrase_append(&copy, SPAN_FORMAT, SPAN_ARGUMENTS(text));
    bool is_plain = span_length(text) <= POLICY_MAX_LANE_NAME;
    for (const char *letter = text.start; letter != text.end; letter++) {
        is_plain =
            is_plain && strchr("abcdefghijklmnopqrstuvwxyz0123456789_.-", ascii_lower(*letter));
    }
    if (!is_plain) {
        phrase_append(cause, "expected a name of up to %d letters, digits, _, . and -",
                      POLICY_MAX_LANE_NAME);
        return false;
    }
    return keep_lowered(&copy, name, cause);
}

static bool parse_patterns(struct span text, const char **patterns, struct phrase *cause) {
    struct phrase list = {""};
    /* Unlike other lists, since a space could as well be part of a name. */
    do {
        struct span item = span_unquote(span_take_until(&text, ","));
        if (memchr(item.start, '/', span_length(item))) {
            return refuse(cause, "name the program without its folder");
        }
        struct span special = item;
        span_take_until(&special, " \t\"'?[\xc2\xe2");
        if (!span_is_empty(special) || !span_is_printable(item)) {
            return refuse(
                cause,
                "put commas between names, and within one put * for a space, a quote or a symbol");
        }
        if (!span_is_empty(item)) {
            phrase_append(&list, "%s" SPAN_FORMAT, list.text[0] ? ", " : "", SPAN_ARGUMENTS(item));
        }
    } while (span_take_prefix(&text, ","));
    if (strlen(list.text) > MAX_PATTERN_BYTES) {
        return refuse(cause, "the list is too long; share it between two rules");
    }
    return list.text[0] ? keep_lowered(&list, patterns, cause) : refuse(cause, "the list is empty");
}

bool policy_value_parse(const struct policy_option *option, struct span text, void *owner,
                        struct phrase *cause) {
    void *field = (char *)owner + option->offset;
    text = span_unquote(text);
    if (span_is_empty(text)) {
        return refuse(cause, "the value is missing");
    }
    if ((*text.start == '"' || *text.start == '\'') &&
        !memchr(text.start + 1, *text.start, span_length(text) - 1)) {
        return refuse(cause, "the quote is not closed before the comment or the end of the line");
    }
    switch (option->kind) {
    case POLICY_KIND_VERSION:
        return parse_version(text, field, cause);
    case POLICY_KIND_COUNT:
    case POLICY_KIND_COUNT_OR_AUTO:
    case POLICY_KIND_SHARE_OR_AUTO:
        return parse_setting_count(option, text, field, cause);
    case POLICY_KIND_SIZE_OR_AUTO:
        if (span_equals(text, "auto")) {
            *(uint64_t *)field = POLICY_BYTES_AUTO;
            return true;
        }
        return parse_size(text, field, cause) || refuse(cause, " (auto is allowed too)");
    case POLICY_KIND_SIZE:
        return parse_size(text, field, cause);
    case POLICY_KIND_RANGE:
        return parse_range(text, field, cause);
    case POLICY_KIND_SIZE_RANGE:
        return parse_size_range(text, field, cause);
    case POLICY_KIND_NAME:
        return parse_name(text, field, cause);
    case POLICY_KIND_PATTERNS:
        return parse_patterns(text, field, cause);
    case POLICY_KIND_WORD:
        return parse_word(text, option->words, field, cause);
    case POLICY_KIND_WORD_SET:
    case POLICY_KIND_NUMBER_SET:
        return parse_set(text, option, field, cause);
    }
    return false;
}

void policy_values_init(enum policy_section section, void *owner) {
    for (size_t i = 0; i < POLICY_OPTION_COUNT; i++) {
        const struct policy_option *option = &policy_options[i];
        if (option->section != section) {
            continue;
        }
        void *field = (char *)owner + option->offset;
        struct phrase ignored = {""};
        if (option->default_value) {
            policy_value_parse(option, span_of(option->default_value), owner, &ignored);
        } else if (option->kind == POLICY_KIND_RANGE || option->kind == POLICY_KIND_SIZE_RANGE) {
            *(struct policy_range *)field = POLICY_RANGE_ANY;
        } else if (option->kind == POLICY_KIND_PATTERNS) {
            *(const char **)field = NULL;
        } else {
            *(uint64_t *)field = POLICY_SET_ANY;
        }
    }
}

static void format_size(uint64_t bytes, struct phrase *out) {
    if (bytes == POLICY_BYTES_AUTO) {
        phrase_append(out, "auto");
        return;
    }
    const struct unit *unit = units;
    while (unit->shift != 0 && (bytes == 0 || bytes % (UINT64_C(1) << unit->shift) != 0)) {
        unit++;
    }
    phrase_append(out, "%" PRIu64 "%s", bytes >> unit->shift, unit->usual);
}

static void format_number(uint64_t number, struct phrase *out) {
    phrase_append(out, "%" PRIu64, number);
}

static void format_range(const struct policy_range *range,
                         void (*format_end)(uint64_t, struct phrase *), struct phrase *out) {
    if (range->low == 0 && range->high == UINT64_MAX) {
        return;
    }
    format_end(range->low, out);
    if (range->low != range->high) {
        phrase_append(out, "..");
        if (range->high != UINT64_MAX) {
            format_end(range->high, out);
        }
    }
}

static void format_numbers(uint64_t set, uint32_t maximum, struct phrase *out) {
    for (uint32_t number = 0; set != POLICY_SET_ANY && number <= maximum; number++) {
        if (policy_set_has(set, number)) {
            phrase_append(out, "%s%" PRIu32, out->text[0] ? ", " : "", number);
        }
    }
}

struct phrase policy_value_format(const struct policy_option *option, const void *owner) {
    const void *field = (const char *)owner + option->offset;
    struct phrase out = {""};
    switch (option->kind) {
    case POLICY_KIND_VERSION:
    case POLICY_KIND_COUNT:
    case POLICY_KIND_COUNT_OR_AUTO:
    case POLICY_KIND_SHARE_OR_AUTO:
        if (*(const uint32_t *)field == POLICY_NUMBER_AUTO) {
            return (struct phrase){"auto"};
        }
        phrase_append(&out, "%" PRIu32, *(const uint32_t *)field);
        break;
    case POLICY_KIND_SIZE:
    case POLICY_KIND_SIZE_OR_AUTO:
        format_size(*(const uint64_t *)field, &out);
        break;
    case POLICY_KIND_RANGE:
        format_range(field, format_number, &out);
        break;
    case POLICY_KIND_SIZE_RANGE:
        format_range(field, format_size, &out);
        break;
    case POLICY_KIND_WORD:
        out = list_words(option->words, UINT64_C(1) << *(const uint32_t *)field);
        break;
    case POLICY_KIND_WORD_SET:
        if (*(const uint64_t *)field != POLICY_SET_ANY) {
            out = list_words(option->words, *(const uint64_t *)field);
        }
        break;
    case POLICY_KIND_NUMBER_SET:
        format_numbers(*(const uint64_t *)field, option->maximum, &out);
        break;
    case POLICY_KIND_NAME:
    case POLICY_KIND_PATTERNS:
        if (*(const char *const *)field) {
            phrase_append(&out, "%s", *(const char *const *)field);
        } else if (option->default_value) {
            phrase_append(&out, "%s", option->default_value);
        }
        break;
    }
    return out;
}

struct phrase policy_value_allowed(const struct policy_option *option) {
    struct phrase out = {""};
    switch (option->kind) {
    case POLICY_KIND_VERSION:
        format_number(POLICY_FORMAT_VERSION, &out);
        break;
    case POLICY_KIND_COUNT:
        phrase_append(&out, "1 to %" PRIu32, option->maximum);
        break;
    case POLICY_KIND_COUNT_OR_AUTO:
    case POLICY_KIND_SHARE_OR_AUTO:
        phrase_append(&out, "%" PRIu32 " to %" PRIu32 ", or auto", minimum_of(option),
                      option->maximum);
        break;
    case POLICY_KIND_SIZE:
        return (struct phrase){"a size"};
    case POLICY_KIND_SIZE_OR_AUTO:
        return (struct phrase){"a size, or auto"};
    case POLICY_KIND_RANGE:
        return (struct phrase){"a number or a range"};
    case POLICY_KIND_SIZE_RANGE:
        return (struct phrase){"a size or a range of sizes"};
    case POLICY_KIND_WORD:
        return list_words(option->words, POLICY_SET_ANY);
    case POLICY_KIND_WORD_SET:
        phrase_append(&out, "a list of %s", list_words(option->words, POLICY_SET_ANY).text);
        break;
    case POLICY_KIND_NUMBER_SET:
        phrase_append(&out, "a list of numbers or ranges, from 0 to %" PRIu32, option->maximum);
        break;
    case POLICY_KIND_NAME:
        return (struct phrase){"a name, or auto"};
    case POLICY_KIND_PATTERNS:
        return (struct phrase){"a list of names or patterns"};
    }
    return out;
}
