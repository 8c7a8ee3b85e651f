/* Gives several runs the same standard input. A file is rewound. A pipe is recorded only as far as
 * the runs take it, so one that never ends holds up no program that does not read it. */
#ifndef SIDESTREAM_CLI_RUNNING_INPUT_H
#define SIDESTREAM_CLI_RUNNING_INPUT_H

#include <poll.h>
#include <sys/types.h>

#include "cli/scratch.h"

struct input {
    off_t file_start; /* where a regular file stood at first, else -1 */
    int recording;
    off_t recorded;
    bool source_ended;
    int feed; /* the writing end of the current run's pipe, or -1 */
    off_t fed;
};

/* Everything here complains on failure. */
bool input_open(struct input *input, const struct scratch *scratch);
void input_close(struct input *input);

/* Returns the descriptor that the run is to read, which the caller closes, or -1. */
int input_begin_run(struct input *input);
void input_end_run(struct input *input);

/* What to poll for, and what to do once it is ready. Neither blocks. */
struct pollfd input_wanted(struct input *input);
bool input_advance(struct input *input);

#endif
