/* The processes that run now, as /proc shows them, and how far the shim has come in each. */
#ifndef SIDESTREAM_CLI_LIVE_CENSUS_H
#define SIDESTREAM_CLI_LIVE_CENSUS_H

#include "shim/formats/lineage.h"

struct census {
    struct lineage *processes; /* by their numbers, without this one and those that have ended */
    size_t count;
};

/* Complains on failure. Either way it needs census_free. */
bool census_take(struct census *census);
void census_free(struct census *census);

/* NULL if it is not there. */
const struct lineage *census_find(const struct census *census, uint32_t pid);

/* Whether the process is that one, or was started by it or by one of its descendants. */
bool census_is_under(const struct census *census, const struct lineage *process, uint32_t pid);

/* Complains if the text is no process number. */
bool census_read_pid(const char *text, uint32_t *pid);

enum stage {
    STAGE_NO_SHIM, /* or it has ended */
    STAGE_HIDDEN,  /* from this user */
    STAGE_WAITING, /* it has the shim, and has yet to use CUDA */
    STAGE_INERT,   /* it was forked after its parent had */
    STAGE_ACTIVE,
};

enum stage census_stage_of(uint32_t pid);

/* The number that a process knows itself by, which in a container is another. */
uint32_t census_own_number_of(uint32_t pid);

/* A descriptor of its live switch, opened with those flags. -1 if it has none. */
int census_open_switch(uint32_t pid, int flags);

#endif
