/* Compares what two runs printed and wrote, and how they ended. */
#ifndef SIDESTREAM_CLI_DIFF_OUTPUTS_H
#define SIDESTREAM_CLI_DIFF_OUTPUTS_H

#include "cli/running/run.h"

struct output_comparison {
    json_t *differences; /* an array, which the caller drops */
    size_t output_bytes; /* of the first run, as is the next */
    size_t ignored_lines;
};

/* Complains on failure. */
bool outputs_compare(struct output_comparison *comparison, const struct subject *subject,
                     const struct run *first, const struct run *second);

#endif
