/* Processes as metrics, in Prometheus's text format. */
#ifndef SIDESTREAM_CLI_REPORT_PROMETHEUS_H
#define SIDESTREAM_CLI_REPORT_PROMETHEUS_H

#include "cli/json.h"

/* To standard output for NULL. A file is replaced at once, so that no reader sees a part of it.
 * Complains on failure. */
bool prometheus_write(const json_t *processes, const char *path);

#endif
