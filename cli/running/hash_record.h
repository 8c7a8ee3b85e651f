/* The memory file in which one run's processes leave their hashes: see shim/formats/hashes.h. */
#ifndef SIDESTREAM_CLI_RUNNING_HASH_RECORD_H
#define SIDESTREAM_CLI_RUNNING_HASH_RECORD_H

#include <stdbool.h>
#include <stdint.h>

struct hash_room {
    uint32_t capacity; /* of each table; 0 for no hashes */
    uint32_t tables;
    bool is_cramped; /* the capacity is less than was wanted */
};

/* All three complain on failure. */

/* What fits under the limit on file size. A capacity that the user asked for is not lowered. */
bool hash_room_choose(struct hash_room *room, uint32_t capacity, bool is_asked_for);

/* Its descriptor, or -1. */
int hash_record_make(const struct hash_room *room);

/* After the run: false if a limit cost it hashes, without which a verdict could be wrong. */
bool hash_record_is_whole(int record, const struct hash_room *room);

#endif
