#include "shim/formats/record_folder.h"
#include "shim/formats/file_name.h"
#include "shim/formats/lineage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

enum {
    STALE_AFTER_SECONDS = 24 * 60 * 60,
    MOST_KEPT = 128,
    SHARE_OF_ROOM = 4, /* dead processes' files take at most one part in so many */
    PRIVATE_STEM_SIZE = 32,
    NANOSECONDS = 1000000000,
};

struct name {
    char text[RECORD_STEM_SIZE + 64];
};

static struct name name_of(const char *stem, const char *suffix) {
    struct name name;
    snprintf(name.text, sizeof name.text, "%s%s", stem, suffix);
    return name;
}

/* The variable outlives its folder after a logout, and `su` keeps another user's. */
static const char *runtime_folder(void) {
    const char *path = secure_getenv("XDG_RUNTIME_DIR");
    struct stat status;
    bool is_usable = path != NULL && path[0] == '/' && stat(path, &status) == 0 &&
                     S_ISDIR(status.st_mode) && access(path, W_OK | X_OK) == 0;
    return is_usable ? path : "/tmp";
}

bool record_folder_choose(struct record_folder *folder) {
    const char *chosen = secure_getenv("SIDESTREAM_RECORDS");
    folder->is_chosen = chosen != NULL && chosen[0] != '\0';
    return folder->is_chosen ? file_name_expand(chosen, folder->path, sizeof folder->path)
                             : snprintf(folder->path, sizeof folder->path, "%s/sidestream-%u",
                                        runtime_folder(), geteuid()) < PATH_MAX;
}

/* A number cannot tell whether a process of another container lives, and so its lock does. Returns
 * a descriptor that keeps others from taking the files meanwhile, or -1 if they are in use. */
static int take_if_unused(int folder, const char *stem) {
    struct name name = name_of(stem, COUNTERS_SUFFIX);
    int file = openat(folder, name.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat opened;
    struct stat named;
    /* An empty one is about to be locked by its maker. */
    bool is_unused = file >= 0 && fstat(file, &opened) == 0 && opened.st_size != 0 &&
                     (flock(file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) &&
                     fstatat(folder, name.text, &named, 0) == 0 && named.st_ino == opened.st_ino;
    if (!is_unused && file >= 0) {
        close(file);
    }
    return is_unused ? file : -1;
}

struct dead_files {
    char stem[PRIVATE_STEM_SIZE]; /* empty for none */
    int64_t changed_ns;
};

/* Stores to a mapping may not change a file's time, so a server that was killed just now can look
 * days old. Its age therefore counts from when it is first found dead, and the file is made
 * writable to say so. The time goes first: a writable file with its old one would be removed. */
static bool mark_if_dead(int folder, const char *stem, struct stat *status) {
    int file = take_if_unused(folder, stem);
    bool is_marked = file >= 0 && futimens(file, NULL) == 0 &&
                     fchmod(file, S_IRUSR | S_IWUSR) == 0 &&
                     clock_gettime(CLOCK_REALTIME, &status->st_mtim) == 0;
    if (file >= 0) {
        close(file);
    }
    return is_marked;
}

/* Whether the process that has that number now is another than the record's. */
static bool has_lost_its_number(int folder, const char *stem, pid_t pid) {
    if (kill(pid, 0) != 0 && errno == ESRCH) {
        return true;
    }
    int file = openat(folder, name_of(stem, RECORD_SUFFIX).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct process_id id;
    struct lineage now;
    bool has = file >= 0 &&
               pread(file, &id, sizeof id, offsetof(struct record, process.id)) == sizeof id &&
               lineage_read((uint32_t)pid, &now) && now.id.started != id.started;
    if (file >= 0) {
        close(file);
    }
    return has;
}

/* `name` is PID.json, or PID.NUMBER.json if another process has had the same PID. */
static bool find_dead(int folder, const char *name, struct dead_files *dead) {
    char *end = NULL;
    pid_t pid = (pid_t)strtol(name, &end, 10);
    const char *suffix = strrchr(name, '.');
    if (pid <= 0 || *end != '.' || strcmp(suffix, COUNTERS_SUFFIX) != 0 ||
        suffix - name >= PRIVATE_STEM_SIZE) {
        return false;
    }
    *dead = (struct dead_files){0};
    memcpy(dead->stem, name, (size_t)(suffix - name));
    struct stat status;
    if ((end == suffix && !has_lost_its_number(folder, dead->stem, pid)) ||
        fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        ((status.st_mode & S_IWUSR) == 0 && !mark_if_dead(folder, dead->stem, &status))) {
        return false;
    }
    dead->changed_ns = status.st_mtim.tv_sec * NANOSECONDS + status.st_mtim.tv_nsec;
    return true;
}

/* The record first, since a reader that has found it expects the counters. */
static void remove_dead(int folder, const struct dead_files *dead) {
    if (dead->stem[0] != '\0') {
        unlinkat(folder, name_of(dead->stem, RECORD_SUFFIX).text, 0);
        unlinkat(folder, name_of(dead->stem, COUNTERS_SUFFIX).text, 0);
    }
}

/* `kept` has the newest first. Returns the one that is left with no place. */
static struct dead_files keep_in_order(struct dead_files kept[MOST_KEPT], struct dead_files dead) {
    for (struct dead_files *place = kept; place < kept + MOST_KEPT; place++) {
        if (dead.changed_ns > place->changed_ns) {
            struct dead_files older = *place;
            *place = dead;
            dead = older;
        }
    }
    return dead;
}

/* How many of those that are kept fit into their share of the room that is theirs or free. */
static uint64_t count_affordable(int folder, const struct dead_files kept[MOST_KEPT]) {
    struct statvfs disk;
    /* A tmpfs with no limit has no blocks. */
    if (fstatvfs(folder, &disk) != 0 || disk.f_blocks == 0) {
        return MOST_KEPT;
    }
    uint64_t room = (uint64_t)disk.f_bavail * disk.f_frsize / sizeof(struct record);
    for (size_t i = 0; i < MOST_KEPT; i++) {
        room += kept[i].stem[0] != '\0';
    }
    return room / SHARE_OF_ROOM;
}

static void remove_stale_files(const struct record_folder *folder) {
    DIR *listing = opendir(folder->path);
    if (listing == NULL) {
        return;
    }
    struct dead_files kept[MOST_KEPT] = {0};
    struct dead_files dead;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (find_dead(folder->descriptor, entry->d_name, &dead)) {
            bool is_stale = time(NULL) - dead.changed_ns / NANOSECONDS > STALE_AFTER_SECONDS;
            dead = is_stale ? dead : keep_in_order(kept, dead);
            remove_dead(folder->descriptor, &dead);
        }
    }
    closedir(listing);
    for (uint64_t i = count_affordable(folder->descriptor, kept); i < MOST_KEPT; i++) {
        remove_dead(folder->descriptor, &kept[i]);
    }
}

static bool is_private(int folder) {
    struct stat status;
    return fstat(folder, &status) == 0 && status.st_uid == geteuid() &&
           (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

const char *record_folder_open(struct record_folder *folder) {
    errno = ENAMETOOLONG;
    bool is_there =
        record_folder_choose(folder) && (mkdir(folder->path, 0700) == 0 || errno == EEXIST);
    /* Others may have left a chosen folder writable but not readable. */
    int flags = O_PATH | O_DIRECTORY | O_CLOEXEC | (folder->is_chosen ? 0 : O_NOFOLLOW);
    folder->descriptor = is_there ? open(folder->path, flags) : -1;
    if (folder->descriptor < 0) {
        return strerror(errno);
    }
    if (folder->is_chosen) {
        return NULL;
    }
    if (!is_private(folder->descriptor)) {
        close(folder->descriptor);
        folder->descriptor = -1;
        return "it is another user's, or others can enter it";
    }
    remove_stale_files(folder);
    return NULL;
}

/* Read-only, since truncating a mapped file kills its writer. */
static int create(const struct record_folder *folder, const char *suffix) {
    return openat(folder->descriptor, name_of(folder->stem, suffix).text,
                  O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
}

static void rename_file(int folder, const char *stem, const char *new_stem, const char *suffix) {
    renameat(folder, name_of(stem, suffix).text, folder, name_of(new_stem, suffix).text);
}

static void add_unique_number(char stem[RECORD_STEM_SIZE]) {
    size_t length = strlen(stem);
    snprintf(stem + length, RECORD_STEM_SIZE - length, ".%" PRId64, file_name_unique_number());
}

/* Frees the stem, unless its files are in use. */
static void set_aside(const struct record_folder *folder) {
    int earlier = take_if_unused(folder->descriptor, folder->stem);
    if (earlier >= 0) {
        char spare[RECORD_STEM_SIZE];
        memcpy(spare, folder->stem, sizeof spare);
        add_unique_number(spare);
        rename_file(folder->descriptor, folder->stem, spare, RECORD_SUFFIX);
        rename_file(folder->descriptor, folder->stem, spare, COUNTERS_SUFFIX);
        close(earlier);
    }
}

int record_folder_claim(struct record_folder *folder, const char *host, int32_t pid) {
    snprintf(folder->stem, sizeof folder->stem, "%.72s%s%d", folder->is_chosen ? host : "",
             folder->is_chosen ? "-" : "", pid);
    set_aside(folder);
    int file = create(folder, COUNTERS_SUFFIX);
    if (file < 0 && errno == EEXIST) {
        add_unique_number(folder->stem);
        file = create(folder, COUNTERS_SUFFIX);
    }
    if (file >= 0) {
        flock(file, LOCK_EX | LOCK_NB);
    }
    return file;
}

int record_folder_add_record(const struct record_folder *folder) {
    /* The user may have deleted an earlier process's counters alone. */
    record_folder_remove(folder, RECORD_SUFFIX);
    return create(folder, RECORD_SUFFIX);
}

void record_folder_remove(const struct record_folder *folder, const char *suffix) {
    unlinkat(folder->descriptor, name_of(folder->stem, suffix).text, 0);
}
