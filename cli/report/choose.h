/* Finds the processes that the user means. */
#ifndef SIDESTREAM_CLI_REPORT_CHOOSE_H
#define SIDESTREAM_CLI_REPORT_CHOOSE_H

#include "cli/json.h"
#include "cli/live/census.h"

/* Each returns at least one process, or NULL after a complaint. */

/* Each operand is a process's number, a folder or a record. They end with NULL. */
json_t *choose_named(char *const *operands, const struct census *census);

json_t *choose_all(void);

/* The process that began to use CUDA last, and the others of its job. */
json_t *choose_latest_job(void);

#endif
