/* The records of processes that run now, wherever they keep them, with what only /proc knows. */
#ifndef SIDESTREAM_CLI_REPORT_RUNNING_H
#define SIDESTREAM_CLI_REPORT_RUNNING_H

#include "cli/json.h"
#include "cli/live/census.h"

/* The record of a process at STAGE_ACTIVE. If it has none that can be read, the object has only the
 * keys that need none, and no "totals". */
json_t *running_read(const struct lineage *process);

/* Those of a process and its descendants, or with zero of all. */
json_t *running_read_under(const struct census *census, uint32_t pid);

/* Brings up to date those of the records whose processes run now. */
void running_update(json_t *processes, const struct census *census);

/* "on", "off", "disabled" or "unknown", of one that runs. */
const char *running_state(const json_t *process);

/* Its variable's, or as its title has it, such as "TP1". NULL if it has neither. */
const char *running_rank(const json_t *process);

#endif
