/* Times a subject plain and shimmed, as it would really run: no hashes, and the guard at work. */
#ifndef SIDESTREAM_CLI_DIFF_TIMING_H
#define SIDESTREAM_CLI_DIFF_TIMING_H

#include "cli/diff/verdict.h"
#include "cli/running/sample.h"

struct timing {
    struct sample plain, shimmed;
    struct sample gains; /* of each pair */
};

/* Compares these runs' outputs too, and replaces `verdict` if one differs or cannot be made. False
 * unless there is a time for each pair. */
bool timing_take(struct timing *timing, struct subject *subject, const struct reference *reference,
                 long pairs, struct verdict *verdict);

void timing_print(const struct timing *timing, const struct subject *subject);
json_t *timing_json(const struct timing *timing, const struct subject *subject);

#endif
