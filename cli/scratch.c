#include "cli/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/paths.h"

enum {
    OPEN_FOLDERS = 4
};

static bool complain_of_temporary_folder(const char *action) {
    return complain("cannot %s in %s: %s; set TMPDIR to use another folder", action,
                    temporary_folder(), strerror(errno));
}

bool scratch_create(struct scratch *scratch) {
    bool made = path_format(scratch->folder, "%s/sidestream-XXXXXX", temporary_folder()) &&
                (mkdtemp(scratch->folder) || complain_of_temporary_folder("make a folder"));
    if (!made) {
        scratch->folder[0] = '\0';
    }
    return made;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void scratch_remove(const struct scratch *scratch) {
    if (scratch->folder[0] &&
        nftw(scratch->folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) != 0) {
        complain("cannot remove %s: %s", scratch->folder, strerror(errno));
    }
}

int scratch_open_file(const struct scratch *scratch) {
    char path[PATH_MAX];
    if (!path_format(path, "%s/XXXXXX", scratch->folder)) {
        return -1;
    }
    int file = mkostemp(path, O_CLOEXEC | O_APPEND);
    if (file < 0) {
        complain_of_temporary_folder("make a file");
        return -1;
    }
    unlink(path);
    return file;
}

bool scratch_append(int file, const char *bytes, size_t length) {
    while (length > 0) {
        ssize_t count = write(file, bytes, length);
        if (count < 0) {
            return complain_of_temporary_folder("store the program's input and output");
        }
        bytes += count;
        length -= (size_t)count;
    }
    return true;
}
