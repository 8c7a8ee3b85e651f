#include "policy/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* The last three are the no-break space, the zero-width space and the byte order mark. */
static const char *const blanks[] = {" ",        "\t",           "\f",          "\v",
                                     "\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf"};

static const struct {
    const char *open, *close;
} quotes[] = {
    {"\"", "\""}, {"'", "'"}, {"\xe2\x80\x9c", "\xe2\x80\x9d"}, {"\xe2\x80\x98", "\xe2\x80\x99"}};

struct span span_of(const char *text) {
    return (struct span){text, text + strlen(text)};
}

size_t span_length(struct span span) {
    return (size_t)(span.end - span.start);
}

bool span_is_empty(struct span span) {
    return span.start == span.end;
}

int ascii_lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

/* Of the control character that starts the span, or 0. UTF-8 gives two bytes to some. */
static size_t control_length(struct span span) {
    const unsigned char *bytes = (const unsigned char *)span.start;
    if (bytes[0] == 0xc2 && span_length(span) > 1 && bytes[1] >= 0x80 && bytes[1] < 0xa0) {
        return 2;
    }
    return (bytes[0] < ' ' && bytes[0] != '\t') || bytes[0] == 0x7f;
}

bool span_is_printable(struct span span) {
    while (!span_is_empty(span) && control_length(span) == 0) {
        span.start++;
    }
    return span_is_empty(span);
}

void text_make_printable(char *text) {
    for (const char *end = text + strlen(text); text != end; text++) {
        memset(text, '?', control_length((struct span){text, end}));
    }
}

bool span_take_prefix(struct span *span, const char *prefix) {
    const char *cursor = span->start;
    for (; *prefix; prefix++, cursor++) {
        if (cursor == span->end || ascii_lower(*cursor) != ascii_lower(*prefix)) {
            return false;
        }
    }
    span->start = cursor;
    return true;
}

bool span_equals(struct span span, const char *word) {
    return span_take_prefix(&span, word) && span_is_empty(span);
}

bool span_matches(struct span span, struct span pattern) {
    const char *after_star = NULL;
    const char *retry = NULL;
    while (!span_is_empty(span)) {
        if (!span_is_empty(pattern) && *pattern.start == '*') {
            after_star = ++pattern.start;
            retry = span.start;
        } else if (!span_is_empty(pattern) &&
                   ascii_lower(*pattern.start) == ascii_lower(*span.start)) {
            pattern.start++;
            span.start++;
        } else if (after_star) {
            pattern.start = after_star;
            span.start = ++retry;
        } else {
            return false;
        }
    }
    while (span_take_prefix(&pattern, "*")) {
    }
    return span_is_empty(pattern);
}

bool span_take_suffix(struct span *span, const char *suffix) {
    size_t length = strlen(suffix);
    if (span_length(*span) < length || memcmp(span->end - length, suffix, length) != 0) {
        return false;
    }
    span->end -= length;
    return true;
}

struct span span_take_until(struct span *span, const char *stops) {
    const char *start = span->start;
    while (!span_is_empty(*span) && (*span->start == '\0' || !strchr(stops, *span->start))) {
        span->start++;
    }
    return (struct span){start, span->start};
}

static bool take_blank(struct span *span) {
    for (size_t i = 0; i < COUNT_OF(blanks); i++) {
        if (span_take_prefix(span, blanks[i]) || span_take_suffix(span, blanks[i])) {
            return true;
        }
    }
    return false;
}

struct span span_trim(struct span span) {
    while (take_blank(&span)) {
    }
    return span;
}

static bool take_quotes(struct span *span) {
    for (size_t i = 0; i < COUNT_OF(quotes); i++) {
        struct span inner = *span;
        if (span_take_prefix(&inner, quotes[i].open) && span_take_suffix(&inner, quotes[i].close) &&
            !memmem(inner.start, span_length(inner), quotes[i].close, strlen(quotes[i].close))) {
            *span = inner;
            return true;
        }
    }
    return false;
}

struct span span_unquote(struct span span) {
    do {
        span = span_trim(span);
    } while (take_quotes(&span));
    return span;
}

bool span_take_item(struct span *list, struct span *item) {
    while (!span_is_empty(*list)) {
        *item = span_unquote(span_take_until(list, ", \t"));
        list->start += !span_is_empty(*list);
        if (!span_is_empty(*item)) {
            return true;
        }
    }
    return false;
}

void phrase_append(struct phrase *phrase, const char *format, ...) {
    size_t used = strlen(phrase->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase->text + used, sizeof phrase->text - used, format, arguments);
    va_end(arguments);
}

void phrase_append_item(struct phrase *list, const char *item) {
    phrase_append(list, "%s%s", list->text[0] ? ", " : "", item);
}
