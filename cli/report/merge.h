/* Makes one report of several processes: workers and ranks share their shapes and their kinds. */
#ifndef SIDESTREAM_CLI_REPORT_MERGE_H
#define SIDESTREAM_CLI_REPORT_MERGE_H

#include "cli/json.h"

/* The object that `report --json` prints. */
json_t *merge_processes(const json_t *processes);

#endif
