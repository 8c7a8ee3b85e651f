#include "shim/base/locks.h"
#include "shim/base/log.h"
#include "shim/formats/file_name.h"
#include "shim/observe/files.h"
#include <fcntl.h>
#include <sys/resource.h>

static struct {
    struct lock lock;
    struct named_file file;
    bool is_live;
} statistics = {.lock = NEW_LOCK(RANK_FILE)};

uint64_t file_size_limit(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

int above_standard_streams(int descriptor) {
    if (descriptor < 0 || descriptor > STDERR_FILENO) {
        return descriptor;
    }
    int higher = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(descriptor);
    return higher;
}

static bool is_same(int descriptor, const struct stat *identity) {
    struct stat status;
    return fstat(descriptor, &status) == 0 && status.st_dev == identity->st_dev &&
           status.st_ino == identity->st_ino;
}

void named_file_set_earlier_aside(const struct named_file *file) {
    struct stat status;
    char aside[PATH_MAX];
    if (lstat(file->path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size != 0 &&
        file_name_add_number(file->path, file_name_unique_number(), aside)) {
        (void)rename(file->path, aside);
    }
}

bool named_file_choose(struct named_file *file, const char *variable) {
    *file = (struct named_file){variable, .descriptor = -1};
    const char *pattern = secure_getenv(variable);
    if (pattern == NULL || pattern[0] == '\0') {
        return false;
    }
    if (!file_name_expand(pattern, file->path, sizeof file->path)) {
        log_message(LOG_WARN, "%s is too long for a file name", variable);
        return false;
    }
    /* /dev/stderr may be a regular file. */
    struct stat status;
    file->is_stream = stat(file->path, &status) == 0 && !S_ISDIR(status.st_mode) &&
                      (!S_ISREG(status.st_mode) || is_same(STDOUT_FILENO, &status) ||
                       is_same(STDERR_FILENO, &status));
    if (!file->is_stream && file_name_has_process(pattern)) {
        named_file_set_earlier_aside(file);
    }
    return true;
}

bool named_file_keep_open(struct named_file *file, int flags) {
    if (is_same(file->descriptor, &file->identity)) {
        return true;
    }
    file->descriptor =
        above_standard_streams(open(file->path, O_WRONLY | O_NONBLOCK | O_CLOEXEC | flags, 0666));
    if (file->descriptor >= 0 &&
        ((flags & O_CREAT) != 0 ? fstat(file->descriptor, &file->identity) != 0
                                : !is_same(file->descriptor, &file->identity))) {
        close(file->descriptor);
        file->descriptor = -1;
    }
    return file->descriptor >= 0;
}

bool named_file_refuse(struct named_file *file, const char *cause) {
    if (!file->has_warned) {
        log_message(LOG_WARN, "cannot write %s to %s: %s", file->variable, file->path, cause);
    }
    file->has_warned = true;
    return false;
}

static bool keep_statistics_open(void) {
    return named_file_keep_open(&statistics.file, O_CREAT | O_TRUNC) ||
           named_file_refuse(&statistics.file, strerror(errno));
}

char *stats_files_open(const char *text, size_t length) {
    if (length > file_size_limit()) {
        log_message(LOG_WARN, "no statistics: the file size limit is too low");
        return NULL;
    }
    statistics.is_live = named_file_choose(&statistics.file, "SIDESTREAM_STATS") &&
                         !statistics.file.is_stream && keep_statistics_open();
    return mapped_file_new(MAPPED_COUNTERS, text, length);
}

bool stats_files_wanted(void) {
    return statistics.is_live;
}

void stats_files_update(const char *text, size_t length) {
    HOLD(&statistics.lock);
    if (keep_statistics_open() &&
        pwrite(statistics.file.descriptor, text, length, 0) != (ssize_t)length) {
        named_file_refuse(&statistics.file, strerror(errno));
    }
}

void stats_files_close(const char *text, size_t length) {
    if (!statistics.file.is_stream) {
        return;
    }
    int file = open(statistics.file.path, O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 || write(file, text, length) != (ssize_t)length) {
        named_file_refuse(&statistics.file, strerror(errno));
    }
    if (file >= 0) {
        close(file);
    }
}
