#include "cli/report/record_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/report/record_v1.h"

/* Every version starts so. */
struct head {
    char magic[sizeof RECORD_MAGIC];
    uint32_t version, size;
};

static struct variant variant_of_v1(uint32_t place) {
    return (struct variant){
        {[OPTION_PREFETCHES] = place >> 1 & 1,
         [OPTION_BRANCHES] = (place & 1) != 0 ? POLICY_BRANCHES_GEMMS : POLICY_BRANCHES_NONE}};
}

/* Each was held to the baseline. */
static void arms_from_v1(const struct record_kind_v1 *from, struct record_kind *kind) {
    for (uint32_t place = 0; place < sizeof from->variants / sizeof *from->variants; place++) {
        const struct record_variant_v1 *own = &from->variants[place];
        if (own->microseconds > 0 && place != from->baseline) {
            kind->arms[kind->arm_count++] = (struct record_arm){
                variant_of_v1(place),       STEP_OF_THE_START, place == from->chosen,
                own->baseline_microseconds, own->microseconds, own->gain};
        }
    }
}

static void from_v1(const void *stored, struct record *record) {
    const struct record_v1 *old = stored;
    memcpy(record, old->before_kinds, sizeof old->before_kinds);
    for (size_t i = 0; i < RECORD_KINDS; i++) {
        const struct record_kind_v1 *from = &old->kinds[i];
        struct record_kind *kind = &record->kinds[i];
        *kind = (struct record_kind){
            from->likeness,
            from->is_loop,
            from->size,
            from->runs,
            from->trials,
            .baseline = variant_of_v1(from->baseline),
            .chosen = variant_of_v1(from->chosen),
            .features = from->features,
            .layers = from->layers,
            .step_count = MIN(from->step_count, sizeof from->steps / sizeof *from->steps),
            .all_steps = from->all_steps};
        arms_from_v1(from, kind);
        memcpy(kind->state, from->state, sizeof from->state);
        memcpy(kind->steps, from->steps, sizeof from->steps);
    }
}

static void from_todays(const void *stored, struct record *record) {
    memcpy(record, stored, sizeof *record);
}

/* No row is ever removed. record_layout.c holds each version to its layout. */
static const struct {
    size_t size;
    void (*migrate)(const void *stored, struct record *record);
} versions[] = {
    [1] = {sizeof(struct record_v1), from_v1},
    [2] = {sizeof(struct record), from_todays},
};
_Static_assert(sizeof versions / sizeof *versions == RECORD_VERSION + 1,
               "each version of the record needs a migration to today's");

static enum reading fail(const char *path, const char *cause) {
    complain("cannot read %s: %s", path, cause);
    return READ_FAILED;
}

static enum reading check_head(const char *path, int file, struct head *head) {
    ssize_t length = pread(file, head, sizeof *head, 0);
    if (length < 0) {
        return fail(path, strerror(errno));
    }
    if (head->magic[0] == '\0') {
        return READ_TOO_EARLY;
    }
    if (memcmp(head->magic, RECORD_MAGIC, sizeof head->magic) != 0) {
        complain("%s is not a record of the shim's", path);
    } else if ((size_t)length < sizeof *head) {
        complain("%s has been cut short", path);
    } else if (head->version > RECORD_VERSION) {
        complain("%s is a record of version %u, from a later release. This one reads up to version "
                 "%d: upgrade sidestream",
                 path, head->version, RECORD_VERSION);
    } else if (head->version == 0 || head->size != versions[head->version].size) {
        complain("%s is damaged: no record has version %u and %u bytes", path, head->version,
                 head->size);
    } else {
        return READ_WHOLE;
    }
    return READ_FAILED;
}

static enum reading read_body(const char *path, int file, const struct head *head,
                              struct record *record) {
    void *stored = malloc(head->size);
    ssize_t length = stored ? pread(file, stored, head->size, 0) : -1;
    if (length == head->size) {
        versions[head->version].migrate(stored, record);
    } else if (length < 0) {
        fail(path, strerror(errno));
    } else {
        complain("%s has been cut short", path);
    }
    free(stored);
    return length == head->size ? READ_WHOLE : READ_FAILED;
}

enum reading record_file_read(const char *path, struct record *record) {
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0) {
        return errno == ENOENT ? READ_TOO_EARLY : fail(path, strerror(errno));
    }
    struct head head = {0};
    enum reading reading = check_head(path, file, &head);
    reading = reading == READ_WHOLE ? read_body(path, file, &head, record) : reading;
    close(file);
    return reading;
}
