#include "cli/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/paths.h"

static bool complain_of_temporary_folder(const char *action) {
    return complain("cannot %s in %s: %s; set TMPDIR to use another folder", action,
                    temporary_folder(), strerror(errno));
}

bool scratch_create(struct scratch *scratch) {
    return path_format(scratch->folder, "%s/sidestream-diff-XXXXXX", temporary_folder()) &&
           (mkdtemp(scratch->folder) || complain_of_temporary_folder("make a folder"));
}

void scratch_remove(const struct scratch *scratch) {
    DIR *folder = opendir(scratch->folder);
    if (folder) {
        for (const struct dirent *entry; (entry = readdir(folder));) {
            unlinkat(dirfd(folder), entry->d_name, 0);
        }
        closedir(folder);
    }
    if (rmdir(scratch->folder) != 0) {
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
