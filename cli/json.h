/* Writing JSON, with names that a program chose. */
#ifndef SIDESTREAM_CLI_JSON_H
#define SIDESTREAM_CLI_JSON_H

#include <jansson.h>
#include <stdbool.h>

/* Jansson refuses invalid UTF-8, so each byte of that becomes U+FFFD. NULL becomes null. */
json_t *json_text(const char *text);
json_t *json_text_of_length(const char *bytes, size_t length);

/* null for a number that JSON cannot hold. */
json_t *json_number_or_null(double number);

/* Prints `value` on standard output, in ASCII, and drops the reference. Complains if it is NULL,
 * which is how Jansson reports a want of memory. */
bool json_print(json_t *value);

#endif
