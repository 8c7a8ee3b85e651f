/* Compares two finished runs, and shows where they part. */
#ifndef SIDESTREAM_CLI_COMPARE_H
#define SIDESTREAM_CLI_COMPARE_H

#include <stdint.h>

#include "cli/trial.h"

struct comparison {
    const struct trial *first, *second;
    bool status_differs;
    bool output_differs;
    off_t equal_bytes; /* how far the outputs agree */
    off_t line_start;  /* the offset and number of the line in which they part */
    uint64_t line;
};

/* Complains if an output cannot be read back. */
bool compare_trials(struct comparison *comparison, const struct trial *first,
                    const struct trial *second);

bool comparison_differs(const struct comparison *comparison);

/* Each difference, or if there is none, what the two runs had in common. */
void comparison_print(const struct comparison *comparison);

#endif
