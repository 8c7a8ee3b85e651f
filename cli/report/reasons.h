/* What each of the statistics' reasons means to a user, and what to do about it. */
#ifndef SIDESTREAM_CLI_REPORT_REASONS_H
#define SIDESTREAM_CLI_REPORT_REASONS_H

#include "cli/json.h"

/* The reasons that `totals` counts under `group`, "inline" or "graphs_left_plain", the commonest
 * first. Each has "reason", "count", "meaning" and "remedy", which is null if nothing is amiss. */
json_t *reasons_in(const json_t *totals, const char *group);

/* The variable that chose PyTorch's cudaMallocAsync backend, if the process has had graphs with
 * allocation nodes. Otherwise NULL. */
const char *reasons_async_allocator(const json_t *process);
json_t *reasons_how_to_leave_async_allocator(const char *variable);

/* How a program comes to capture graphs. */
extern const char reasons_how_to_capture[];
extern const char reasons_how_to_ask_for_eager[];

#endif
