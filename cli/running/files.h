/* Copies of the files that --compare names, as one run left them. The files themselves are never
 * changed or removed, so one that the run did not write is told by its times. */
#ifndef SIDESTREAM_CLI_RUNNING_FILES_H
#define SIDESTREAM_CLI_RUNNING_FILES_H

#include <sys/stat.h>

#include "cli/running/subject.h"

struct kept_file {
    struct stat before; /* zeros if it was not there */
    int copy;           /* -1 if the run did not write it */
};

struct files {
    struct kept_file *items;
    size_t count;
};

/* Around the run. Both complain on failure. */
bool files_look_before(struct files *files, const struct subject *subject);
bool files_keep(struct files *files, const struct subject *subject);

void files_free(struct files *files);

#endif
