#include "cli/running/files.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cli/command.h"

enum {
    CHUNK_BYTES = 1 << 16,
    TICK_MILLISECONDS = 20,        /* of the clock that stamps files, and then some */
    SLOW_TICK_MILLISECONDS = 1020, /* where a file system keeps whole seconds */
};

static bool look_at(const char *path, struct stat *status) {
    if (stat(path, status) != 0) {
        *status = (struct stat){0};
        return errno == ENOENT || complain("cannot compare %s: %s", path, strerror(errno));
    }
    return S_ISREG(status->st_mode) ||
           complain("cannot compare %s: it is not a regular file", path);
}

bool files_look_before(struct files *files, const struct subject *subject) {
    files->items = calloc(subject->file_count + 1, sizeof *files->items);
    if (!files->items) {
        return complain("out of memory");
    }
    int pause = 0;
    while (files->count < subject->file_count) {
        struct kept_file *file = &files->items[files->count];
        file->copy = -1;
        if (!look_at(subject->files[files->count++], &file->before)) {
            return false;
        }
        /* A write within the same tick as the last one would not show. */
        if (time(NULL) - file->before.st_ctim.tv_sec <= 1 && pause < SLOW_TICK_MILLISECONDS) {
            pause = file->before.st_ctim.tv_nsec ? TICK_MILLISECONDS : SLOW_TICK_MILLISECONDS;
        }
    }
    poll(NULL, 0, pause);
    return true;
}

static bool was_written(const struct stat *before, const struct stat *after) {
    return S_ISREG(after->st_mode) &&
           (after->st_ino != before->st_ino || after->st_ctim.tv_sec != before->st_ctim.tv_sec ||
            after->st_ctim.tv_nsec != before->st_ctim.tv_nsec);
}

static bool copy(const char *path, int to) {
    int from = open(path, O_RDONLY | O_CLOEXEC);
    char chunk[CHUNK_BYTES];
    ssize_t count = -1;
    bool stored = true;
    while (stored && from >= 0 && (count = read(from, chunk, sizeof chunk)) > 0) {
        stored = scratch_append(to, chunk, (size_t)count);
    }
    stored = stored && (count == 0 || complain("cannot read %s: %s", path, strerror(errno)));
    close(from);
    return stored;
}

bool files_keep(struct files *files, const struct subject *subject) {
    for (size_t i = 0; i < files->count; i++) {
        struct kept_file *file = &files->items[i];
        struct stat after;
        if (!look_at(subject->files[i], &after)) {
            return false;
        }
        if (was_written(&file->before, &after)) {
            file->copy = scratch_open_file(&subject->scratch);
            if (file->copy < 0 || !copy(subject->files[i], file->copy)) {
                return false;
            }
        }
    }
    return true;
}

void files_free(struct files *files) {
    for (size_t i = 0; i < files->count; i++) {
        close(files->items[i].copy);
    }
    free(files->items);
}
