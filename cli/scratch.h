/* A private temporary folder, and files in it that vanish when they are closed. */
#ifndef SIDESTREAM_CLI_SCRATCH_H
#define SIDESTREAM_CLI_SCRATCH_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct scratch {
    char folder[PATH_MAX];
    pid_t sweeper; /* removes the folder once the lifeline is closed, as it is if we are killed */
    int lifeline;
};

/* Everything here complains on failure. Either way, `scratch` needs scratch_remove. */
bool scratch_create(struct scratch *scratch);
void scratch_remove(const struct scratch *scratch); /* if it was made, with all that is in it */
void scratch_remove_folder(const char *folder);     /* one inside it, if it is there */

/* Whether one more record of the shim's would fit. If not, a run may have lacked room unnoticed. */
bool scratch_has_room(const struct scratch *scratch);

/* A descriptor for reading and writing, or -1. */
int scratch_open_file(const struct scratch *scratch);
bool scratch_append(int file, const char *bytes, size_t length);

/* For a file that the program wrote to: false if that has met the limit on file size. */
bool scratch_file_is_whole(int file);

#endif
