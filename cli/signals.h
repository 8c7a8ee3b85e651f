/* Puts off the signals that would end this process, so that it can first clean up. */
#ifndef SIDESTREAM_CLI_SIGNALS_H
#define SIDESTREAM_CLI_SIGNALS_H

#include <stdbool.h>

void signals_defer(void);

/* Whether one has come, and whether a second has. */
bool signals_interrupted(void);
bool signals_insisted(void);

/* In a child, ahead of an exec: no signal is put off any more. */
void signals_restore_defaults(void);

/* Dies of the deferred signal, if one came. */
void signals_deliver(void);

#endif
