#include "cli/terminal.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    BAR_COLUMNS = 20,
    USUAL_COLUMNS = 80,
};

static bool progress_is_shown;

static bool takes_escapes(FILE *out) {
    const char *kind = getenv("TERM");
    return isatty(fileno(out)) && !(kind && strcmp(kind, "dumb") == 0);
}

const char *colour(FILE *out, enum colour which) {
    static const char *const sequences[] = {
        [COLOUR_NONE] = "\033[0m",       [COLOUR_BOLD] = "\033[1m",   [COLOUR_GOOD] = "\033[1;32m",
        [COLOUR_WARNING] = "\033[1;33m", [COLOUR_BAD] = "\033[1;31m",
    };
    const char *refusal = getenv("NO_COLOR");
    return takes_escapes(out) && !(refusal && refusal[0]) ? sequences[which] : "";
}

void print_coloured(FILE *out, enum colour which, const char *text) {
    fprintf(out, "%s%s%s", colour(out, which), text, colour(out, COLOUR_NONE));
}

void print_escaped(FILE *out, const char *bytes, size_t length) {
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        if (byte == '\\') {
            fputs("\\\\", out);
        } else if (byte >= ' ' && byte <= '~') {
            fputc(byte, out);
        } else {
            fprintf(out, "\\x%02x", byte);
        }
    }
}

void progress_show(double done, const char *format, ...) {
    if (!takes_escapes(stderr)) {
        return;
    }
    char line[256] = "[";
    for (int i = 0; i < BAR_COLUMNS; i++) {
        line[1 + i] = i + 0.5 < done * BAR_COLUMNS ? '#' : '.';
    }
    char *text = stpcpy(line + 1 + BAR_COLUMNS, "] ");
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof line - (size_t)(text - line), format, values);
    va_end(values);
    /* A line that wraps could not be redrawn. */
    struct winsize size = {0};
    bool is_known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    fprintf(stderr, "\r%.*s\033[K", (is_known ? size.ws_col : USUAL_COLUMNS) - 1, line);
    progress_is_shown = true;
}

void progress_clear(void) {
    if (progress_is_shown) {
        fputs("\r\033[K", stderr);
        progress_is_shown = false;
    }
}
