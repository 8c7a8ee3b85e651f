/* Finds the policy file that is in force. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "policy/policy.h"

/* A relative folder would make the policy depend on the working directory. */
static bool is_absolute(const char *folder) {
    return folder && folder[0] == '/';
}

static bool exists_under(const char *folder, const char *subfolder, char *path, size_t size) {
    if (!is_absolute(folder)) {
        return false;
    }
    int length = snprintf(path, size, "%s%s/sidestream/policy.ini", folder, subfolder);
    return length > 0 && (size_t)length < size && access(path, F_OK) == 0;
}

bool policy_locate(char *path, size_t size) {
    const char *named = secure_getenv("SIDESTREAM_POLICY");
    if (named && named[0]) {
        snprintf(path, size, "%s", named);
        return true;
    }
    int saved_errno = errno;
    const char *config_home = secure_getenv("XDG_CONFIG_HOME");
    bool found = is_absolute(config_home)
                     ? exists_under(config_home, "", path, size)
                     : exists_under(secure_getenv("HOME"), "/.config", path, size);
    found = found || exists_under("/etc", "", path, size);
    errno = saved_errno;
    return found;
}
