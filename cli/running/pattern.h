/* Regular expressions from the command line, applied to the lines of a stored output. */
#ifndef SIDESTREAM_CLI_RUNNING_PATTERN_H
#define SIDESTREAM_CLI_RUNNING_PATTERN_H

#include <regex.h>
#include <stdbool.h>
#include <stddef.h>

struct text {
    const char *bytes;
    size_t length;
};

/* A file's contents, until text_unmap. Complains on failure. */
bool text_map(struct text *text, int file);
void text_unmap(struct text *text);

/* Removes the first line, with its newline, from `rest`. It is empty at the end. */
struct text text_take_line(struct text *rest);

/* POSIX's extended syntax, and \d. Complains in the name of `option`. On success it needs regfree.
 */
bool pattern_compile(regex_t *pattern, const char *option, const char *source);

/* A line of binary data never matches. */
bool pattern_matches(const regex_t *pattern, struct text line);

/* From the last line that has one: the first number in the pattern's first group, or with no group
 * in all that it matches. NAN if there is none. */
double pattern_find_figure(const regex_t *pattern, struct text text);

#endif
