#include "shim/process/stale_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    STALE_AFTER_SECONDS = 24 * 60 * 60,
    MOST_KEPT = 128,
};

struct dead_file {
    pid_t pid; /* zero for none */
    int64_t changed_ns;
};

/* Takes the place of the oldest that is kept, if it is newer. Returns the one with no place. */
static struct dead_file keep_if_newer(struct dead_file kept[MOST_KEPT], struct dead_file file) {
    struct dead_file *oldest = kept;
    for (struct dead_file *other = kept; other < kept + MOST_KEPT; other++) {
        oldest = other->changed_ns < oldest->changed_ns ? other : oldest;
    }
    struct dead_file older = *oldest;
    if (older.changed_ns > file.changed_ns) {
        return file;
    }
    *oldest = file;
    return older;
}

void stale_files_remove(int folder, const char *suffix) {
    int own = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = own >= 0 ? fdopendir(own) : NULL;
    if (listing == NULL) {
        close(own);
        return;
    }
    struct dead_file kept[MOST_KEPT] = {0};
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        char *rest = NULL;
        struct dead_file file = {.pid = (pid_t)strtol(entry->d_name, &rest, 10)};
        struct stat status;
        if (file.pid <= 0 || strcmp(rest, suffix) != 0 || kill(file.pid, 0) == 0 ||
            errno != ESRCH || fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
            continue;
        }
        file.changed_ns = status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
        if (time(NULL) - status.st_mtime <= STALE_AFTER_SECONDS) {
            file = keep_if_newer(kept, file);
        }
        if (file.pid != 0) {
            char name[64];
            snprintf(name, sizeof name, "%d%s", file.pid, suffix);
            unlinkat(folder, name, 0);
        }
    }
    closedir(listing);
}
