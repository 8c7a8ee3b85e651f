/* Finds the shim and its policy, and puts them in the environment or takes them out. */
#ifndef SIDESTREAM_CLI_PRELOAD_H
#define SIDESTREAM_CLI_PRELOAD_H

#include <limits.h>
#include <stdbool.h>

struct preload {
    char library[PATH_MAX];
    char policy[PATH_MAX]; /* absolute, or empty when there is none */
};

/* Finds the library, and validates `policy` or, if that is NULL, the policy in force. A library
 * whose path LD_PRELOAD cannot hold gets a link in `link_folder`, which is made if it is missing.
 * If that is NULL, the link goes where it outlives this process. Complains on failure. */
bool preload_prepare(struct preload *preload, const char *policy, const char *link_folder);

/* The same for the library alone, with a lasting link. */
bool preload_find_library(char library[PATH_MAX]);

/* These two change this process's environment, ahead of an exec. They set errno on failure. */
bool preload_apply(const struct preload *preload);
bool preload_remove(void);

#endif
