/* The names of output files. The command uses it too. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Replaces %p (process), %h (host), %r (rank) and %%, and makes the path absolute, since the
 * program may change its folder later. False if the result does not fit. */
bool file_name_expand(const char *pattern, char *path, size_t size);

/* Whether it has %p. */
bool file_name_has_process(const char *pattern);

/* "trace.json" becomes "trace.NUMBER.json". False if that does not fit. */
bool file_name_add_number(const char *path, int64_t number, char numbered[PATH_MAX]);

/* Tells apart the files of processes with the same PID. It is the time in nanoseconds. */
int64_t file_name_unique_number(void);

/* As the launcher gave it; else NULL, and "0". */
const char *file_name_given_rank(void);
const char *file_name_rank(void);
