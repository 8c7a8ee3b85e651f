/* Reads the files that processes keep under the shim, whether they still run or were killed. A
 * process is a JSON object, as docs/commands.md describes. */
#ifndef SIDESTREAM_CLI_REPORT_RECORDS_H
#define SIDESTREAM_CLI_REPORT_RECORDS_H

#include "cli/json.h"

/* The processes whose files are in a folder, such as SIDESTREAM_RECORDS, oldest first. Empty if
 * the folder is missing. NULL, after a complaint, if any cannot be read. */
json_t *records_read(const char *folder);

/* The same, but it passes over those that cannot be read, after a complaint, unless none can. */
json_t *records_read_leniently(const char *folder);

/* One process. NULL, after a complaint, if it cannot be read. */
json_t *records_read_file(const char *path);

/* The same for files that are not side by side. It does not complain of one that is not filled in.
 */
json_t *records_read_pair(const char *record, const char *counters);

/* Their "totals" added up, but for lanes_used, which is the most of any one. */
json_t *records_total(const json_t *processes);

/* Sorts an array by a number in each item, the least first. Equals keep their order. */
void records_sort(json_t *array, double (*number_of)(const json_t *item));

#endif
