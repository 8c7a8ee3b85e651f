/* What /proc says about a process. The command uses it too. No state. */
#pragma once

#include "shim/formats/record.h"

#include <stdbool.h>
#include <stddef.h>

#define LINEAGE_SHIM_PATH "/libsidestream.so"

struct lineage {
    struct process_id id;
    uint32_t parent;
    bool has_ended; /* and waits for its parent to hear of it */
};

/* False if there is no such process. */
bool lineage_read(uint32_t pid, struct lineage *lineage);

/* Whether the process has the shim loaded. */
bool lineage_has_shim(uint32_t pid);

/* Its arguments, with spaces between them. */
void lineage_read_command(uint32_t pid, char *text, size_t size);

/* Its first argument without the folder, or the title that has replaced its arguments. */
void lineage_read_program(uint32_t pid, char *text, size_t size);
