#include "cli/report/keep.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "cli/command.h"
#include "shim/formats/record.h"
#include "shim/formats/record_folder.h"

/* Closes the copy. */
static bool copy_into(int copy, int folder, const char *stem, const char *suffix) {
    char name[NAME_MAX + sizeof RECORD_SUFFIX];
    snprintf(name, sizeof name, "%s%s", stem, suffix);
    int original = copy >= 0 ? openat(folder, name, O_RDONLY | O_CLOEXEC) : -1;
    ssize_t count = original >= 0 ? 1 : -1;
    while (count > 0) {
        count = sendfile(copy, original, NULL, sizeof(struct record));
    }
    if (original >= 0) {
        close(original);
    }
    if (copy >= 0) {
        close(copy);
    }
    return count == 0;
}

/* `stem` is HOST-PID, perhaps with more after a dot. Returns NULL, or the cause of failure. */
static const char *keep_one(int temporary, const char *stem) {
    struct record_folder folder;
    const char *cause = record_folder_open(&folder);
    if (cause) {
        return cause;
    }
    const char *dash = strrchr(stem, '-');
    char host[NAME_MAX + 1];
    snprintf(host, sizeof host, "%.*s", (int)(dash - stem), stem);
    int counters = record_folder_claim(&folder, host, (int32_t)strtol(dash + 1, NULL, 10));
    if (!copy_into(counters, temporary, stem, COUNTERS_SUFFIX) ||
        !copy_into(record_folder_add_record(&folder), temporary, stem, RECORD_SUFFIX)) {
        cause = strerror(errno);
    }
    if (cause && counters >= 0) {
        record_folder_remove(&folder, RECORD_SUFFIX);
        record_folder_remove(&folder, COUNTERS_SUFFIX);
    }
    close(folder.descriptor);
    return cause;
}

void keep_records(const char *temporary) {
    DIR *listing = opendir(temporary);
    const char *cause = NULL;
    for (const struct dirent *entry; listing && !cause && (entry = readdir(listing));) {
        const char *suffix = strrchr(entry->d_name, '.');
        if (suffix && strcmp(suffix, RECORD_SUFFIX) == 0 && strchr(entry->d_name, '-')) {
            char stem[NAME_MAX + 1];
            snprintf(stem, sizeof stem, "%.*s", (int)(suffix - entry->d_name), entry->d_name);
            cause = keep_one(dirfd(listing), stem);
        }
    }
    if (listing) {
        closedir(listing);
    }
    if (cause) {
        struct record_folder folder;
        record_folder_choose(&folder);
        complain(
            "`sidestream report` will not show this run, whose records cannot be kept in %s: %s",
            folder.path, cause);
    }
}
