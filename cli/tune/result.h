/* The tuned policy's file. */
#ifndef SIDESTREAM_CLI_TUNE_RESULT_H
#define SIDESTREAM_CLI_TUNE_RESULT_H

#include "cli/tune/search.h"

/* Before the search, so that none is wasted. Complains if the file could not be written. */
bool result_can_be_written(const char *path, bool may_replace);

/* Writes all of it or none. If `path` cannot be had after all, the policy goes to a file beside it,
 * or else to standard error. `written` gets the name. Complains on failure. */
bool result_write(const struct search *search, const char *path, bool may_replace,
                  char written[PATH_MAX]);

/* The distinct GPUs of the first run, each with its "driver_version" and "cublas_version". */
json_t *result_machines(const struct bench *bench);

/* Each accepted change and its gain, on lines that begin with `margin`. */
void result_print_steps(FILE *out, const struct search *search, const char *margin);

#endif
