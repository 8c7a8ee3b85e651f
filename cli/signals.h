/* Puts off the signals that would end this process, so that it can first clean up. */
#ifndef SIDESTREAM_CLI_SIGNALS_H
#define SIDESTREAM_CLI_SIGNALS_H

#include <stdbool.h>
#include <sys/types.h>

void signals_defer(void);

/* Passes deferred signals on to this child; 0 for none. */
void signals_forward_to(pid_t child);

bool signals_interrupted(void);

/* Dies of the deferred signal, if one came. */
void signals_deliver(void);

#endif
