/* Pieces of text, handled the same whatever locale the host program has set. */
#ifndef SIDESTREAM_POLICY_TEXT_H
#define SIDESTREAM_POLICY_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* Bytes that belong to someone else, with no terminator. */
struct span {
    const char *start, *end;
};

#define SPAN_FORMAT "%.*s"
#define SPAN_ARGUMENTS(span) (int)span_length(span), (span).start

int ascii_lower(char letter);

/* Puts a question mark for each byte of a control character. */
void text_make_printable(char *text);

struct span span_of(const char *text);
size_t span_length(struct span span);
bool span_is_empty(struct span span);

/* Without the blanks at either end, which include those that come with pasting from a web page. */
struct span span_trim(struct span span);

/* Trimmed, and without enclosing quotes, straight or curly. */
struct span span_unquote(struct span span);

/* Comparisons ignore the case of ASCII letters. */
bool span_equals(struct span span, const char *word);
bool span_take_prefix(struct span *span, const char *prefix);

/* In `pattern`, a star stands for any run of bytes. */
bool span_matches(struct span span, struct span pattern);

/* This one minds the case. */
bool span_take_suffix(struct span *span, const char *suffix);

/* Whether it has none of the control characters that could steer a terminal. */
bool span_is_printable(struct span span);

/* Removes and returns what comes before the first of `stops`, or all of the span. */
struct span span_take_until(struct span *span, const char *stops);

/* Takes the next item of a list that commas or spaces separate, unquoted. False at the end. */
bool span_take_item(struct span *list, struct span *item);

enum {
    PHRASE_SIZE = 512
};

/* A short string under construction. What does not fit is dropped. */
struct phrase {
    char text[PHRASE_SIZE];
};

__attribute__((format(printf, 2, 3))) void phrase_append(struct phrase *phrase, const char *format,
                                                         ...);

/* Adds an item to a list that is separated by commas. */
void phrase_append_item(struct phrase *list, const char *item);

#endif
