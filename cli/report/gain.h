/* The one figure of gain that the status, the metrics and a report's opening give. */
#ifndef SIDESTREAM_CLI_REPORT_GAIN_H
#define SIDESTREAM_CLI_REPORT_GAIN_H

#include "cli/json.h"

/* The kind that stands for a step: the busiest of those that won their trial, or else of all. NULL
 * if none has run with changes or had a trial. */
const json_t *gain_main_kind(const json_t *kinds);

/* Its guard with the least gain, since ranks wait for the slowest. NULL if it has had no trial. */
const json_t *gain_least_guard(const json_t *kind);

/* That of the main kind. */
static inline const json_t *gain_guard(const json_t *kinds) {
    return gain_least_guard(gain_main_kind(kinds));
}

bool gain_is_won(const json_t *guard);

#endif
