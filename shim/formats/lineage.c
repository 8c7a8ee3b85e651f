#include "shim/formats/lineage.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int open_entry(uint32_t pid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static size_t read_entry(uint32_t pid, const char *name, char *text, size_t size) {
    int file = open_entry(pid, name);
    ssize_t length = file >= 0 ? read(file, text, size - 1) : 0;
    if (file >= 0) {
        close(file);
    }
    length = length > 0 ? length : 0;
    text[length] = '\0';
    return (size_t)length;
}

bool lineage_read(uint32_t pid, struct lineage *lineage) {
    *lineage = (struct lineage){.id.pid = pid};
    char text[1024];
    read_entry(pid, "stat", text, sizeof text);
    /* The name before it may hold spaces and parentheses. */
    const char *at = strrchr(text, ')');
    char state = 0;
    /* Fields 3, 4 and 22 of proc(5). */
    static const char fields[] =
        ") %c %u %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %lu";
    bool is_read =
        at != NULL && sscanf(at, fields, &state, &lineage->parent, &lineage->id.started) == 3;
    lineage->has_ended = state == 'Z' || state == 'X';
    return is_read;
}

bool lineage_has_shim(uint32_t pid) {
    /* Not from its environment: servers overwrite that to set their titles. */
    static const char name[] = LINEAGE_SHIM_PATH;
    int file = open_entry(pid, "maps");
    char text[4096] = "";
    bool found = false;
    for (ssize_t length;
         file >= 0 && !found &&
         (length = read(file, text + sizeof name, sizeof text - sizeof name)) > 0;) {
        found = memmem(text, sizeof name + (size_t)length, name, sizeof name - 1) != NULL;
        memmove(text, text + length, sizeof name);
    }
    if (file >= 0) {
        close(file);
    }
    return found;
}

void lineage_read_command(uint32_t pid, char *text, size_t size) {
    size_t length = read_entry(pid, "cmdline", text, size);
    while (length > 0 && text[length - 1] == '\0') {
        length--;
    }
    for (char *end; (end = memchr(text, '\0', length)) != NULL;) {
        *end = ' ';
    }
}

void lineage_read_program(uint32_t pid, char *text, size_t size) {
    read_entry(pid, "cmdline", text, size);
    const char *slash = strrchr(text, '/');
    if (slash != NULL) {
        memmove(text, slash + 1, strlen(slash + 1) + 1);
    }
}
