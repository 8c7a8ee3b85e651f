/* Where the statistics go: a private mapped file for each process, and the SIDESTREAM_STATS file.
 * The module's lock guards the second. */
#ifndef SIDESTREAM_PROCESS_STATS_FILES_H
#define SIDESTREAM_PROCESS_STATS_FILES_H

#include <stdbool.h>
#include <stddef.h>

/* Returns the private file's mapping, which holds `text`, or NULL if there can be none. */
char *stats_files_open(const char *text, size_t length);

/* Whether there is a SIDESTREAM_STATS file to keep up to date. */
bool stats_files_wanted(void);

void stats_files_update(const char *text, size_t length);

/* A pipe or a terminal cannot be rewritten, and so gets its one copy here. */
void stats_files_close(const char *text, size_t length);

#endif
