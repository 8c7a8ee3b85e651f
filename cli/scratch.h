/* A private temporary folder, and files in it that vanish when they are closed. */
#ifndef SIDESTREAM_CLI_SCRATCH_H
#define SIDESTREAM_CLI_SCRATCH_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

struct scratch {
    char folder[PATH_MAX];
};

/* Everything here complains on failure. */
bool scratch_create(struct scratch *scratch);
void scratch_remove(const struct scratch *scratch); /* if it was made, with all that is in it */

/* A descriptor for reading and writing, or -1. */
int scratch_open_file(const struct scratch *scratch);
bool scratch_append(int file, const char *bytes, size_t length);

#endif
