/* Asks the shim for its statistics, and sums those of every process of a run. */
#ifndef SIDESTREAM_CLI_STATS_H
#define SIDESTREAM_CLI_STATS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct stats {
    uint32_t processes; /* that used CUDA */
    json_t *totals;     /* shaped like one process's file */
};

/* Sets this process's environment so that the shim writes into `folder`. */
bool stats_request(const char *folder);

/* Complains on failure. Either way, `stats` needs stats_free. */
bool stats_collect(struct stats *stats, const char *folder);
void stats_free(struct stats *stats);

bool stats_show_a_change(const struct stats *stats);
void stats_print(const struct stats *stats);

#endif
