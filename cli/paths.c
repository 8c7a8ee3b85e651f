#include "cli/paths.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"

bool path_format(char path[PATH_MAX], const char *format, ...) {
    va_list values;
    va_start(values, format);
    int length = vsnprintf(path, PATH_MAX, format, values);
    va_end(values);
    return (length >= 0 && length < PATH_MAX) || complain("the path %.60s... is too long", path);
}

bool path_can_be_preloaded(const char *path) {
    return !strpbrk(path, " :$");
}

const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    bool usable =
        folder && folder[0] == '/' && path_can_be_preloaded(folder) && !strchr(folder, '%');
    return usable ? folder : "/tmp";
}
