/* The folder in which each process has two files, its counters and its record: which folder that
 * is, how the files get names, and when they go. The command uses it too. No state. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    RECORD_STEM_SIZE = 128
};

struct record_folder {
    char path[PATH_MAX];
    bool is_chosen; /* by SIDESTREAM_RECORDS; several hosts may share it, and it is never cleaned */
    int descriptor;
    char stem[RECORD_STEM_SIZE]; /* of the files that were claimed */
};

/* Sets the first two members. False if the name is too long. */
bool record_folder_choose(struct record_folder *folder);

/* Chooses it, makes it, and clears it of stale files. Returns NULL, or the cause of failure. */
const char *record_folder_open(struct record_folder *folder);

/* Makes the empty file for a process's counters, under a stem that takes no other's files. Both
 * count as in use until the last descriptor and mapping of this one go. -1 and errno on failure. */
int record_folder_claim(struct record_folder *folder, const char *host, int32_t pid);

/* The empty record beside it. -1 and errno on failure. */
int record_folder_add_record(const struct record_folder *folder);

/* Removes one of the claimed files. */
void record_folder_remove(const struct record_folder *folder, const char *suffix);
