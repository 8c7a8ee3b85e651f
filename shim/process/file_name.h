/* Expands the names of output files. */
#ifndef SIDESTREAM_PROCESS_FILE_NAME_H
#define SIDESTREAM_PROCESS_FILE_NAME_H

#include <stdbool.h>
#include <stddef.h>

/* Replaces %p (process), %h (host), %r (rank) and %%, and makes the path absolute, since the
 * program may change its folder later. False if the result does not fit. */
bool file_name_expand(const char *pattern, char *path, size_t size);

#endif
