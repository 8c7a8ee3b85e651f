#include "cli/running/pattern.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "cli/command.h"

enum {
    LONGEST_LINE = 1 << 20,
    LONGEST_NUMBER = 63,
};

bool text_map(struct text *text, int file) {
    *text = (struct text){"", 0};
    struct stat status;
    bool sized = fstat(file, &status) == 0;
    if (sized && status.st_size == 0) {
        return true;
    }
    void *bytes =
        sized ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    if (bytes == MAP_FAILED) {
        return complain("cannot read the program's output back: %s", strerror(errno));
    }
    *text = (struct text){bytes, (size_t)status.st_size};
    return true;
}

void text_unmap(struct text *text) {
    if (text->length > 0) {
        munmap((void *)text->bytes, text->length);
    }
}

struct text text_take_line(struct text *rest) {
    const char *newline = memchr(rest->bytes, '\n', rest->length);
    struct text line = {rest->bytes, newline ? (size_t)(newline + 1 - rest->bytes) : rest->length};
    rest->bytes += line.length;
    rest->length -= line.length;
    return line;
}

/* Left alone, \d would silently match the letter. */
static void spell_out_digits(char *to, const char *from) {
    const char *members = NULL; /* of the bracket that is open */
    while (*from) {
        if (from[0] == '\\' && from[1] == 'd') {
            to = stpcpy(to, members ? "0-9" : "[0-9]");
            from += 2;
            continue;
        }
        size_t length = 1;
        if (!members && from[0] == '\\' && from[1]) {
            length = 2;
        } else if (!members && from[0] == '[') {
            members = from + 1 + (from[1] == '^');
        } else if (members && strncmp(from, "[:", 2) == 0 && strstr(from, ":]")) {
            length = (size_t)(strstr(from, ":]") + 2 - from);
        } else if (members && from[0] == ']' && from != members) {
            members = NULL;
        }
        to = mempcpy(to, from, length);
        from += length;
    }
    *to = '\0';
}

bool pattern_compile(regex_t *pattern, const char *option, const char *source) {
    char *posix = malloc(strlen(source) * strlen("[0-9]") + 1);
    if (!posix) {
        return complain("out of memory");
    }
    spell_out_digits(posix, source);
    int error = regcomp(pattern, posix, REG_EXTENDED);
    free(posix);
    if (error == 0) {
        return true;
    }
    char cause[128];
    regerror(error, pattern, cause, sizeof cause);
    return complain("%s %s: %s", option, source, cause);
}

static bool search(const regex_t *pattern, struct text line, regmatch_t found[2]) {
    while (line.length > 0 &&
           (line.bytes[line.length - 1] == '\n' || line.bytes[line.length - 1] == '\r')) {
        line.length--;
    }
    if (line.length > LONGEST_LINE || memchr(line.bytes, '\0', line.length)) {
        return false;
    }
    static char terminated[LONGEST_LINE + 1];
    *(char *)mempcpy(terminated, line.bytes, line.length) = '\0';
    return regexec(pattern, terminated, 2, found, 0) == 0;
}

bool pattern_matches(const regex_t *pattern, struct text line) {
    regmatch_t found[2];
    return search(pattern, line, found);
}

static size_t digits_at(const char *at, const char *end) {
    const char *past = at;
    while (past < end && isdigit((unsigned char)*past)) {
        past++;
    }
    return (size_t)(past - at);
}

/* A comma before exactly three digits parts thousands. */
static double first_number(const char *at, const char *end) {
    const char *start = at;
    while (at < end && digits_at(at, end) == 0) {
        at++;
    }
    if (at == end) {
        return NAN;
    }
    at -= at > start && at[-1] == '.';
    at -= at > start && at[-1] == '-';
    char number[LONGEST_NUMBER + 1] = "";
    for (size_t length = 0; at < end && length < LONGEST_NUMBER; at++) {
        if (*at != ',' || digits_at(at + 1, end) != 3) {
            number[length++] = *at;
        }
    }
    return strtod(number, NULL);
}

double pattern_find_figure(const regex_t *pattern, struct text text) {
    double figure = NAN;
    while (text.length > 0) {
        struct text line = text_take_line(&text);
        regmatch_t found[2];
        if (search(pattern, line, found)) {
            const regmatch_t *part = &found[found[1].rm_so >= 0];
            double number = first_number(line.bytes + part->rm_so, line.bytes + part->rm_eo);
            figure = isnan(number) ? figure : number;
        }
    }
    return figure;
}
