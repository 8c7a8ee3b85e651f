/* Colour and progress, which only a terminal gets. */
#ifndef SIDESTREAM_CLI_TERMINAL_H
#define SIDESTREAM_CLI_TERMINAL_H

#include <stddef.h>
#include <stdio.h>

enum colour {
    COLOUR_NONE, /* ends any other */
    COLOUR_BOLD,
    COLOUR_GOOD,
    COLOUR_WARNING,
    COLOUR_BAD,
};

/* The escape sequence, or "" if `out` is no terminal, TERM is dumb or NO_COLOR is set. */
const char *colour(FILE *out, enum colour which);
void print_coloured(FILE *out, enum colour which, const char *text);

/* For text from a program, which must not steer the terminal: bytes other than printable ASCII
 * become \xNN. */
void print_escaped(FILE *out, const char *bytes, size_t length);

/* Redraws one line on standard error, with a bar filled to `done` (0 to 1). Clear it before
 * printing anything else; complain does. */
__attribute__((format(printf, 2, 3))) void progress_show(double done, const char *format, ...);
void progress_clear(void);

#endif
