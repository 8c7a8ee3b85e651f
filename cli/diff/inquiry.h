/* Chooses the runs that settle a verdict: three, and more only to explain a difference. */
#ifndef SIDESTREAM_CLI_DIFF_INQUIRY_H
#define SIDESTREAM_CLI_DIFF_INQUIRY_H

#include "cli/diff/verdict.h"

/* Every run takes its policy, its limit and `shows_errors` from `model`. Afterwards the reference
 * needs reference_free. */
struct verdict inquire(struct reference *reference, struct subject *subject, struct run_plan model);

#define REFERENCE_NONE ((struct reference){RUN_NONE, RUN_NONE, {PAIR_BY_CALL, false}})
void reference_free(struct reference *reference);

#endif
