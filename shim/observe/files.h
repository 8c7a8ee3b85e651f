/* The files that a process writes: mapped ones, which `report` reads, and those that the user names
 * in a variable. A named file is guarded by its owner's lock. */
#pragma once

#include "shim/base/basics.h"
#include <sys/stat.h>

/* Growing a file past this raises SIGXFSZ. */
uint64_t file_size_limit(void);

/* If the program has closed a standard stream, its output must not end up in a file that we keep
 * open. Takes the descriptor over, and passes a failure on. */
int above_standard_streams(int descriptor);

enum mapped_file {
    MAPPED_COUNTERS,
    MAPPED_RECORD,
};

/* In that order. It holds `content`, or zeros for NULL. NULL, with a warning, if there can be none.
 */
void *mapped_file_new(enum mapped_file which, const void *content, size_t length);

/* For `sidestream off` and `status`. It comes before the mapped files. */
void live_switch_open(void);
void live_switch_name_files(int counters, int record);

/* Written and not mapped: its owner may truncate it, which would be SIGBUS. */
struct named_file {
    const char *variable;
    bool is_stream; /* a pipe, a terminal, or a file that holds the program's own output */
    bool has_warned;
    int descriptor;
    struct stat identity;
    char path[PATH_MAX];
};

/* False if the variable names no file. */
bool named_file_choose(struct named_file *file, const char *variable);

/* For a name with the process's number: a file that is there belongs to an earlier process. */
void named_file_set_earlier_aside(const struct named_file *file);

/* Comes before each write, since a daemon may have closed our descriptor and reused its number.
 * Without O_CREAT among the flags, it opens only the very file that it had before. */
bool named_file_keep_open(struct named_file *file, int flags);

/* Warns once, and returns false. */
bool named_file_refuse(struct named_file *file, const char *cause);

/* Returns the mapped copy of the statistics' text, or NULL if there can be none. */
char *stats_files_open(const char *text, size_t length);

/* Whether there is a SIDESTREAM_STATS file to keep up to date. */
bool stats_files_wanted(void);

void stats_files_update(const char *text, size_t length);

/* A stream cannot be rewritten, and so gets its one copy here. */
void stats_files_close(const char *text, size_t length);
