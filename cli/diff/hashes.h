/* Reads the hashes of two runs' GEMMs and kernels, and finds the first that differs.
 *
 * Process numbers change from run to run, and lanes end in any order. So hashes are paired by rank,
 * by the number of the call in its thread, and by replay. Where threads or workers share out the
 * work as it comes, they are paired by shape alone. */
#ifndef SIDESTREAM_CLI_DIFF_HASHES_H
#define SIDESTREAM_CLI_DIFF_HASHES_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum pairing {
    PAIR_BY_CALL,
    PAIR_BY_SHAPE,
};

struct hash_comparison {
    json_t *difference; /* the first in the order of the first run, or NULL; the caller drops it */
    uint64_t equal, equal_writes; /* of GEMMs, and of kernels */
    uint64_t different;
    uint64_t unpaired; /* in one run alone, as when a process ends with work under way */
    uint64_t unhashed; /* the most GEMMs that either run could not hash */
    uint64_t unlogged; /* replays that there was no room for, and that are compared as one */
    uint64_t in_first; /* hashes */
    bool has_several_threads;
};

/* Of two memory files as shim/formats/hashes.h describes. Complains on failure. */
bool hashes_compare(struct hash_comparison *comparison, int first, int second,
                    enum pairing pairing);

#endif
