/* A verdict as an exit status, as text and as JSON. */
#ifndef SIDESTREAM_CLI_DIFF_WORDING_H
#define SIDESTREAM_CLI_DIFF_WORDING_H

#include "cli/diff/verdict.h"

int verdict_status(const struct verdict *verdict);

/* On standard output. */
void verdict_print(const struct verdict *verdict);

json_t *verdict_json(const struct verdict *verdict);

#endif
