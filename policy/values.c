#include "policy/values.h"

#include <inttypes.h>
#include <string.h>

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
            __builtin_add_overflow(*number, *digit - '0', number)) {
            return refuse(cause, "the number is too large");
        }
    }
    return true;
}

static bool parse_count(struct span text, uint32_t maximum, uint32_t *count) {
    struct phrase ignored = {""};
    uint64_t number = 0;
    if (!digits_to_number(take_digits(&text), &number, &ignored) || !span_is_empty(text) ||
        number < 1 || number > maximum) {
        return false;
    }
    *count = (uint32_t)number;
    return true;
}

static bool parse_version(struct span text, uint32_t *version, struct phrase *cause) {
    if (!parse_count(text, UINT32_MAX, version)) {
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

/* The usual spelling of each word whose bit is set. */
static struct phrase list_words(const struct policy_word *words, uint32_t set) {
    struct phrase list = {""};
    for (const struct policy_word *word = words; word->text; word++) {
        if (set & (1U << word->value) && (word == words || word[-1].value != word->value)) {
            phrase_append_item(&list, word->text);
        }
    }
    return list;
}

static bool parse_word(struct span text, const struct policy_word *words, uint32_t *value,
                       struct phrase *cause) {
    for (const struct policy_word *word = words; word->text; word++) {
        if (span_equals(text, word->text)) {
            *value = word->value;
            return true;
        }
    }
    struct phrase choices = list_words(words, POLICY_SET_ANY);
    phrase_append(cause, "'" SPAN_FORMAT "' is not one of %s", SPAN_ARGUMENTS(text), choices.text);
    return false;
}

static bool parse_word_set(struct span text, const struct policy_word *words, uint32_t *set,
                           struct phrase *cause) {
    *set = 0;
    while (!span_is_empty(text)) {
        struct span item = span_unquote(span_take_until(&text, ", \t"));
        uint32_t value = 0;
        if (!span_is_empty(item)) {
            if (!parse_word(item, words, &value, cause)) {
                return false;
            }
            *set |= 1U << value;
        }
        text.start += !span_is_empty(text);
    }
    return *set != 0 || refuse(cause, "the list is empty");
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
        if (!parse_count(text, option->maximum, field)) {
            phrase_append(cause, "expected a whole number from 1 to %" PRIu32, option->maximum);
            return false;
        }
        return true;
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
    case POLICY_KIND_WORD:
        return parse_word(text, option->words, field, cause);
    case POLICY_KIND_WORD_SET:
        return parse_word_set(text, option->words, field, cause);
    }
    return false;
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

static void format_range(const struct policy_range *range, struct phrase *out) {
    if (range->low == range->high) {
        phrase_append(out, "%" PRIu64, range->low);
    } else if (range->high != UINT64_MAX) {
        phrase_append(out, "%" PRIu64 "..%" PRIu64, range->low, range->high);
    } else if (range->low != 0) {
        phrase_append(out, "%" PRIu64 "..", range->low);
    }
}

struct phrase policy_value_format(const struct policy_option *option, const void *owner) {
    const void *field = (const char *)owner + option->offset;
    struct phrase out = {""};
    switch (option->kind) {
    case POLICY_KIND_VERSION:
    case POLICY_KIND_COUNT:
        phrase_append(&out, "%" PRIu32, *(const uint32_t *)field);
        break;
    case POLICY_KIND_SIZE:
    case POLICY_KIND_SIZE_OR_AUTO:
        format_size(*(const uint64_t *)field, &out);
        break;
    case POLICY_KIND_RANGE:
        format_range(field, &out);
        break;
    case POLICY_KIND_WORD:
        out = list_words(option->words, 1U << *(const uint32_t *)field);
        break;
    case POLICY_KIND_WORD_SET:
        if (*(const uint32_t *)field != POLICY_SET_ANY) {
            out = list_words(option->words, *(const uint32_t *)field);
        }
        break;
    }
    return out;
}
