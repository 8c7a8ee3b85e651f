#include "cli/running/hash_record.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/ulimits.h"
#include "shim/formats/hashes.h"

#define LIMIT "the limit on file size (ulimit -f)"
#define WITHOUT_HASHES "--hashes 0 compares the outputs alone"

enum {
    WANTED_TABLES = 16, /* two contexts for each GPU of a large machine */
    LEAST_CAPACITY = DIGEST_PAGE / sizeof(struct digest_gemm), /* fewer take as much room */
};

bool hash_room_choose(struct hash_room *room, uint32_t capacity, bool is_asked_for) {
    uint64_t limit = ulimit_file_size();
    *room = (struct hash_room){.capacity = capacity};
    while (!is_asked_for && room->capacity > LEAST_CAPACITY &&
           digest_tables_in(room->capacity, limit) < WANTED_TABLES) {
        room->capacity = MAX(room->capacity / 2, LEAST_CAPACITY);
        room->is_cramped = true;
    }
    room->tables = digest_tables_in(room->capacity, limit);
    return capacity == 0 || room->tables > 0 ||
           complain("%" PRIu32 " hashes need %" PRIu64 " KiB, which is above " LIMIT
                    "; " WITHOUT_HASHES,
                    room->capacity, digest_table_offset(room->capacity, 1) / 1024);
}

int hash_record_make(const struct hash_room *room) {
    struct digest_header header = {.gemm_size = sizeof(struct digest_gemm),
                                   .capacity = room->capacity};
    int record = memfd_create("sidestream-hashes", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (record >= 0 &&
        ftruncate(record, (off_t)digest_table_offset(room->capacity, room->tables)) == 0 &&
        pwrite(record, &header, sizeof header, 0) == sizeof header &&
        fcntl(record, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) == 0) {
        return record;
    }
    complain("cannot make a memory file for the GEMMs' hashes: %s%s; " WITHOUT_HASHES,
             strerror(errno), ulimit_advice(errno));
    close(record);
    return -1;
}

static uint64_t most_gemms(int record, uint32_t capacity, uint32_t tables) {
    uint64_t most = 0;
    for (uint32_t i = 0; i < tables; i++) {
        struct digest_table table;
        off_t offset = (off_t)digest_table_offset(capacity, i);
        if (pread(record, &table, sizeof table, offset) == sizeof table) {
            most = MAX(most, table.gemm_count);
        }
    }
    return most;
}

bool hash_record_is_whole(int record, const struct hash_room *room) {
    struct digest_header header;
    if (pread(record, &header, sizeof header, 0) != sizeof header) {
        return complain("cannot read the GEMMs' hashes: %s", strerror(errno));
    }
    uint32_t contexts = header.tables;
    if (contexts > room->tables && room->tables < DIGEST_MOST_TABLES) {
        return complain("the program made %" PRIu32 " CUDA contexts, and " LIMIT
                        " leaves room for the hashes of %" PRIu32 ". Raise it, or lower --hashes",
                        contexts, room->tables);
    }
    int error = header.mapping_error;
    if (error != 0) {
        return complain("a process could not map the memory for its hashes: %s%s. A lower --hashes "
                        "takes less",
                        strerror(error), ulimit_advice(error));
    }
    uint64_t needed =
        room->is_cramped ? most_gemms(record, room->capacity, MIN(contexts, room->tables)) : 0;
    return needed <= room->capacity ||
           complain("the program needs room for %" PRIu64 " hashes, and " LIMIT " leaves %" PRIu32
                    " for each CUDA context. Raise it, or try --hashes %" PRIu64,
                    needed, room->capacity, needed);
}
