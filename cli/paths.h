/* Building file names, and choosing the folder for temporary files. */
#ifndef SIDESTREAM_CLI_PATHS_H
#define SIDESTREAM_CLI_PATHS_H

#include <limits.h>
#include <stdbool.h>

/* Complains if the result is too long. */
__attribute__((format(printf, 2, 3))) bool path_format(char path[PATH_MAX], const char *format,
                                                       ...);

/* The loader splits LD_PRELOAD at spaces and colons, and expands $ in it, with no way to escape. */
bool path_can_be_preloaded(const char *path);

/* TMPDIR if paths under it can go in LD_PRELOAD and SIDESTREAM_STATS as they are, else /tmp. */
const char *temporary_folder(void);

#endif
