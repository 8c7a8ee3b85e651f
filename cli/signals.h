/* Puts off the signals that would end this process, so that it can first clean up. */
#ifndef SIDESTREAM_CLI_SIGNALS_H
#define SIDESTREAM_CLI_SIGNALS_H

#include <stdbool.h>

/* A write past the limit on file size then fails with EFBIG. An exec undoes this. */
void signals_survive_file_size_limit(void);

void signals_defer(void);

/* Whether one has come, and whether a second has. */
bool signals_interrupted(void);
bool signals_insisted(void);

/* In a child, ahead of an exec: each signal is again as this process inherited it. */
void signals_restore(void);

/* Dies of the deferred signal, if one came. */
void signals_deliver(void);

#endif
