#include "cli/live/census.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "shim/formats/live_switch.h"

#define SWITCH_PATH "/memfd:" LIVE_SWITCH_NAME

static int compare_numbers(const void *first, const void *second) {
    const struct lineage *a = first;
    const struct lineage *b = second;
    return (a->id.pid > b->id.pid) - (a->id.pid < b->id.pid);
}

static bool add_process(struct census *census, const struct lineage *process) {
    struct lineage *more = reallocarray(census->processes, census->count + 1, sizeof *more);
    if (!more) {
        return complain("out of memory");
    }
    census->processes = more;
    more[census->count++] = *process;
    return true;
}

bool census_take(struct census *census) {
    *census = (struct census){0};
    DIR *listing = opendir("/proc");
    if (!listing) {
        return complain("cannot list /proc: %s", strerror(errno));
    }
    bool taken = true;
    for (const struct dirent *entry; taken && (entry = readdir(listing));) {
        uint32_t pid = (uint32_t)strtoul(entry->d_name, NULL, 10);
        struct lineage process;
        if (pid != 0 && pid != (uint32_t)getpid() && lineage_read(pid, &process) &&
            !process.has_ended) {
            taken = add_process(census, &process);
        }
    }
    closedir(listing);
    if (census->count > 0) {
        qsort(census->processes, census->count, sizeof *census->processes, compare_numbers);
    }
    return taken;
}

void census_free(struct census *census) {
    free(census->processes);
    *census = (struct census){0};
}

const struct lineage *census_find(const struct census *census, uint32_t pid) {
    return census->count == 0 ? NULL
                              : bsearch(&(struct lineage){.id.pid = pid}, census->processes,
                                        census->count, sizeof *census->processes, compare_numbers);
}

bool census_is_under(const struct census *census, const struct lineage *process, uint32_t pid) {
    /* A number that is reused while the census is taken could close a circle. */
    for (size_t depth = 0; process && process->id.pid != pid && depth < census->count; depth++) {
        process = census_find(census, process->parent);
    }
    return process && process->id.pid == pid;
}

bool census_read_pid(const char *text, uint32_t *pid) {
    char *end = NULL;
    long number = strtol(text, &end, 10);
    *pid = (uint32_t)number;
    return (text[0] >= '0' && text[0] <= '9' && *end == '\0' && number > 0 && number <= INT_MAX) ||
           complain("'%s' is not a process number", text);
}

static FILE *open_entry(uint32_t pid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/%s", pid, name);
    return fopen(path, "re");
}

uint32_t census_own_number_of(uint32_t pid) {
    char line[512];
    FILE *status = open_entry(pid, "status");
    while (status && fgets(line, sizeof line, status)) {
        const char *last = strrchr(line, '\t');
        if (strncmp(line, "NStgid:", strlen("NStgid:")) == 0 && last) {
            pid = (uint32_t)strtoul(last, NULL, 10);
        }
    }
    if (status) {
        fclose(status);
    }
    return pid;
}

enum stage census_stage_of(uint32_t pid) {
    FILE *maps = open_entry(pid, "maps");
    if (!maps) {
        return errno == EACCES || errno == EPERM ? STAGE_HIDDEN : STAGE_NO_SHIM;
    }
    bool has_shim = false;
    bool has_record = false;
    uint32_t switch_of = 0;
    char line[PATH_MAX + 128];
    while (fgets(line, sizeof line, maps)) {
        const char *name = strstr(line, SWITCH_PATH);
        switch_of = name ? (uint32_t)strtoul(name + strlen(SWITCH_PATH), NULL, 10) : switch_of;
        has_shim |= strstr(line, LINEAGE_SHIM_PATH) != NULL;
        has_record |= strstr(line, " rw-s ") && strstr(line, RECORD_SUFFIX "\n");
    }
    fclose(maps);
    if (switch_of != 0) {
        return switch_of == census_own_number_of(pid) ? STAGE_ACTIVE : STAGE_INERT;
    }
    /* The switch is made first, so a record alone means that it could not be. */
    return !has_shim ? STAGE_NO_SHIM : has_record ? STAGE_ACTIVE : STAGE_WAITING;
}

static bool links_to(int folder, const char *name, const char *wanted) {
    char target[128] = "";
    return readlinkat(folder, name, target, sizeof target - 1) > 0 && strcmp(target, wanted) == 0;
}

static int open_link_to(int folder, const char *name, const char *wanted, int flags) {
    int file =
        links_to(folder, name, wanted) ? openat(folder, name, flags | O_CLOEXEC | O_NONBLOCK) : -1;
    /* The process may have put another file under that number meanwhile. */
    char own_path[64];
    snprintf(own_path, sizeof own_path, "/proc/self/fd/%d", file);
    if (file >= 0 && !links_to(AT_FDCWD, own_path, wanted)) {
        close(file);
        return -1;
    }
    return file;
}

int census_open_switch(uint32_t pid, int flags) {
    char text[128];
    snprintf(text, sizeof text, "/proc/%u/fd", pid);
    DIR *descriptors = opendir(text);
    if (!descriptors) {
        return -1;
    }
    snprintf(text, sizeof text, SWITCH_PATH "%u (deleted)", census_own_number_of(pid));
    int file = -1;
    for (const struct dirent *entry; file < 0 && (entry = readdir(descriptors));) {
        file = open_link_to(dirfd(descriptors), entry->d_name, text, flags);
    }
    closedir(descriptors);
    return file;
}
