/* The SIDESTREAM_TRACE file: a JSON array that is whole after each batch of events. The module's
 * lock guards it, and is taken after any other. */
#ifndef SIDESTREAM_OBSERVE_TRACE_FILE_H
#define SIDESTREAM_OBSERVE_TRACE_FILE_H

#include <stdbool.h>

/* False if none is wanted, or with a warning if it cannot be had. */
bool trace_file_open(void);

/* Takes the lock, unless the file has no more room: then it returns false. */
bool trace_file_begin(void);

/* `format` gives the members of one event, other than its process. */
void trace_file_add(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Writes the batch, and lets the lock go. */
void trace_file_end(void);

/* `text` as the inside of a JSON string. It is cut to fit. */
struct escaped {
    char text[512];
};
struct escaped trace_file_escape(const char *text);

#endif
