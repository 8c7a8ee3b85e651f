#include "cli/preload.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/paths.h"
#include "policy/policy.h"

#define LIBRARY_NAME "libsidestream.so"

static bool find_library(char library[PATH_MAX]) {
    char executable[PATH_MAX];
    if (!realpath("/proc/self/exe", executable)) {
        return complain("cannot find my own executable: /proc/self/exe: %s", strerror(errno));
    }
    const char *folder = dirname(executable);
    /* The build tree has it beside the command, and pip's --target only in the Python package. */
    static const char *const places[] = {".", SIDESTREAM_BIN_TO_LIB, "../sidestream/_bin"};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        char place[PATH_MAX];
        char resolved[PATH_MAX];
        if (!path_format(place, "%s/%s", folder, places[i])) {
            return false;
        }
        if (realpath(place, resolved) && path_format(library, "%s/" LIBRARY_NAME, resolved) &&
            access(library, R_OK) == 0) {
            return true;
        }
    }
    return complain("cannot find " LIBRARY_NAME " in %s or %s/" SIDESTREAM_BIN_TO_LIB, folder,
                    folder);
}

/* Whoever can write to the folder chooses the code that gets loaded. */
static bool make_private_folder(const char *folder) {
    struct stat status;
    if ((mkdir(folder, S_IRWXU) != 0 && errno != EEXIST) || lstat(folder, &status) != 0) {
        return complain("cannot make %s: %s", folder, strerror(errno));
    }
    return (S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
            (status.st_mode & (S_IWGRP | S_IWOTH)) == 0) ||
           complain("%s is not a private folder of yours; remove it, or set TMPDIR", folder);
}

static uint64_t fnv1a(const char *text) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *text; text++) {
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    }
    return hash;
}

/* The link is named after its target, so that repeated and concurrent runs share one. */
static bool replace_with_link(char library[PATH_MAX], const char *folder) {
    char link[PATH_MAX];
    if (!make_private_folder(folder) ||
        !path_format(link, "%s/" LIBRARY_NAME ".%016" PRIx64, folder, fnv1a(library))) {
        return false;
    }
    if (symlink(library, link) != 0 && errno != EEXIST) {
        return complain("cannot make the link %s: %s", link, strerror(errno));
    }
    return path_format(library, "%s", link);
}

/* The program may change directory before the shim reads the file. */
static bool make_absolute(char absolute[PATH_MAX], const char *path) {
    if (path[0] == '/') {
        return path_format(absolute, "%s", path);
    }
    char folder[PATH_MAX];
    if (!getcwd(folder, sizeof folder)) {
        return complain("cannot name the working directory: %s", strerror(errno));
    }
    return path_format(absolute, "%s/%s", folder, path);
}

static bool choose_policy(char absolute[PATH_MAX], const char *path) {
    struct policy policy;
    char message[POLICY_MESSAGE_SIZE];
    if (!policy_resolve(&policy, path, message)) {
        fprintf(stderr, "%s\n", message);
        return false;
    }
    absolute[0] = '\0';
    bool chosen = !policy.path || make_absolute(absolute, policy.path);
    policy_free(&policy);
    return chosen;
}

static bool find_preloadable(char library[PATH_MAX], const char *link_folder) {
    if (!find_library(library)) {
        return false;
    }
    if (path_can_be_preloaded(library)) {
        return true;
    }
    char lasting[PATH_MAX];
    return (link_folder ||
            path_format(lasting, "%s/sidestream-links-%u", temporary_folder(), geteuid())) &&
           replace_with_link(library, link_folder ? link_folder : lasting);
}

bool preload_find_library(char library[PATH_MAX]) {
    return find_preloadable(library, NULL);
}

bool preload_prepare(struct preload *preload, const char *policy, const char *link_folder) {
    return choose_policy(preload->policy, policy) &&
           find_preloadable(preload->library, link_folder);
}

static bool names_the_shim(const char *entry, size_t length) {
    const char *slash = memrchr(entry, '/', length);
    return strncmp(slash ? slash + 1 : entry, LIBRARY_NAME, strlen(LIBRARY_NAME)) == 0;
}

/* LD_PRELOAD becomes `first`, then what it held apart from any copy of the shim. */
static bool rewrite_preload(const char *first) {
    const char *old = getenv("LD_PRELOAD");
    old = old ? old : "";
    char *list = malloc(strlen(first) + strlen(old) + 2);
    if (!list) {
        return false;
    }
    char *end = stpcpy(list, first);
    while (*old) {
        size_t length = strcspn(old, " :");
        if (length > 0 && !names_the_shim(old, length)) {
            end += sprintf(end, "%s%.*s", end == list ? "" : ":", (int)length, old);
        }
        old += length + (old[length] != '\0');
    }
    int result = list[0] ? setenv("LD_PRELOAD", list, 1) : unsetenv("LD_PRELOAD");
    free(list);
    return result == 0;
}

/* A shared AddressSanitizer refuses to start behind a preload, which might replace malloc. The
 * shim does not. Of two settings the later counts, so the user's own stays in force. */
static bool let_address_sanitizer_come_second(void) {
    static const char setting[] = "verify_asan_link_order=0";
    const char *old = getenv("ASAN_OPTIONS");
    if (old && strncmp(old, setting, strlen(setting)) == 0) {
        return true;
    }
    char *options = NULL;
    if (asprintf(&options, "%s%s%s", setting, old ? ":" : "", old ? old : "") < 0) {
        return false;
    }
    int result = setenv("ASAN_OPTIONS", options, 1);
    free(options);
    return result == 0;
}

bool preload_apply(const struct preload *preload) {
    return rewrite_preload(preload->library) && let_address_sanitizer_come_second() &&
           (!preload->policy[0] || setenv("SIDESTREAM_POLICY", preload->policy, 1) == 0);
}

bool preload_remove(void) {
    /* The switch covers a shim that comes by another name, or that the program preloads itself. */
    return rewrite_preload("") && setenv("SIDESTREAM", "off", 1) == 0 &&
           unsetenv("SIDESTREAM_STATS") == 0;
}
