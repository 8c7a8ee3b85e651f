#include "cli/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/paths.h"
#include "cli/ulimits.h"
#include "shim/formats/record.h"

#define STORING "store the program's input and output"

enum {
    OPEN_FOLDERS = 1,
    MOST_SWEEPS = 100,
};

static bool complain_of_temporary_folder(const char *action, int error) {
    const char *advice = ulimit_advice(error);
    return complain("cannot %s in %s: %s%s", action, temporary_folder(), strerror(error),
                    advice[0] ? advice : "; set TMPDIR to use another folder");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static bool remove_tree(const char *folder) {
    return nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) == 0 ||
           (errno == ENOENT && access(folder, F_OK) != 0);
}

void scratch_remove_folder(const char *folder) {
    if (!remove_tree(folder)) {
        complain("cannot remove %s: %s", folder, strerror(errno));
    }
}

static _Noreturn void sweep(const char *folder, const int lifeline[2]) {
    close(lifeline[1]);
    char unused = 0;
    (void)!read(lifeline[0], &unused, 1);
    /* The program of a command that was killed may still be making files. */
    for (int sweeps = 0; sweeps < MOST_SWEEPS && !remove_tree(folder); sweeps++) {
    }
    _exit(EXIT_SUCCESS);
}

/* No handler sees the SIGKILL of a limit on CPU time or memory. */
static bool start_sweeper(struct scratch *scratch) {
    int lifeline[2] = {-1, -1};
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask);
    scratch->sweeper = pipe2(lifeline, O_CLOEXEC) == 0 ? fork() : -1;
    if (scratch->sweeper == 0) {
        sweep(scratch->folder, lifeline);
    }
    int error = errno;
    sigprocmask(SIG_SETMASK, &mask, NULL);
    close(lifeline[0]);
    scratch->lifeline = lifeline[1];
    if (scratch->sweeper < 0) {
        return complain("cannot start a process: %s%s", strerror(error), ulimit_advice(error));
    }
    /* It has to outlive a SIGKILL to the command line's group. */
    setpgid(scratch->sweeper, 0);
    return true;
}

bool scratch_create(struct scratch *scratch) {
    if (!path_format(scratch->folder, "%s/sidestream-XXXXXX", temporary_folder()) ||
        !(mkdtemp(scratch->folder) || complain_of_temporary_folder("make a folder", errno))) {
        scratch->folder[0] = '\0';
        return false;
    }
    return start_sweeper(scratch) && scratch_has_room(scratch);
}

void scratch_remove(const struct scratch *scratch) {
    if (!scratch->folder[0]) {
        return;
    }
    close(scratch->lifeline);
    if (scratch->sweeper > 0) {
        waitpid(scratch->sweeper, NULL, 0);
    }
    scratch_remove_folder(scratch->folder);
}

/* Trying also finds a quota, and a lack of inodes. */
bool scratch_has_room(const struct scratch *scratch) {
    int file = scratch_open_file(scratch);
    if (file < 0) {
        return false;
    }
    /* Where the file system cannot allocate, glibc writes, and refuses O_APPEND for that. */
    int error =
        fcntl(file, F_SETFL, 0) == 0 ? posix_fallocate(file, 0, sizeof(struct record)) : errno;
    close(file);
    char action[64];
    snprintf(action, sizeof action, "keep the shim's records, of %zu KiB each,",
             sizeof(struct record) / 1024 + 1);
    return error == 0 || complain_of_temporary_folder(action, error);
}

int scratch_open_file(const struct scratch *scratch) {
    char path[PATH_MAX];
    if (!path_format(path, "%s/XXXXXX", scratch->folder)) {
        return -1;
    }
    int file = mkostemp(path, O_CLOEXEC | O_APPEND);
    if (file < 0) {
        complain_of_temporary_folder("make a file", errno);
        return -1;
    }
    unlink(path);
    return file;
}

bool scratch_append(int file, const char *bytes, size_t length) {
    while (length > 0) {
        ssize_t count = write(file, bytes, length);
        if (count < 0) {
            return complain_of_temporary_folder(STORING, errno);
        }
        bytes += count;
        length -= (size_t)count;
    }
    return true;
}

bool scratch_file_is_whole(int file) {
    struct stat status;
    if (fstat(file, &status) != 0) {
        return complain_of_temporary_folder(STORING, errno);
    }
    return (uint64_t)status.st_size < ulimit_file_size() ||
           complain_of_temporary_folder(STORING, EFBIG);
}
