#include "shim/formats/live_switch.h"
#include "shim/base/process.h"
#include "shim/observe/files.h"
#include <fcntl.h>
#include <sys/mman.h>

static struct live_switch unreachable;
static struct live_switch *live = &unreachable;

static uint8_t inherited_position(void) {
    struct rlimit limit = {0};
    getrlimit(LIVE_SWITCH_LIMIT, &limit);
    return live_switch_position_in(limit);
}

/* The command sets the limit and then the switch, so the later of two writers has the same word. */
static void take_inherited_position(_Atomic uint8_t *position) {
    for (uint8_t written = LIVE_SWITCH_ON, wanted; (wanted = inherited_position()) != written;) {
        *position = written = wanted;
    }
}

static struct live_switch *map_new_switch(void) {
    const struct live_switch first = {LIVE_SWITCH_ON, .counters = -1, .record = -1};
    errno = EFBIG;
    if (file_size_limit() < sizeof first) {
        return NULL;
    }
    char name[64];
    snprintf(name, sizeof name, LIVE_SWITCH_NAME "%d", getpid());
    int file = above_standard_streams(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    bool made = file >= 0 && fchmod(file, S_IRUSR | S_IWUSR) == 0 &&
                write(file, &first, sizeof first) == sizeof first &&
                fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
    void *mapping =
        made ? mmap(NULL, sizeof first, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
    if (mapping == MAP_FAILED && file >= 0) {
        close(file);
    }
    return mapping != MAP_FAILED ? mapping : NULL;
}

void live_switch_open(void) {
    struct live_switch *mapped = map_new_switch();
    if (mapped == NULL) {
        log_message(LOG_INFO, "this process cannot be switched: %s", strerror(errno));
    }
    live = mapped != NULL ? mapped : live;
    take_inherited_position((_Atomic uint8_t *)&live->position);
    process.is_switched_off = (_Atomic uint8_t *)&live->position;
}

void live_switch_name_files(int counters, int record) {
    live->counters = counters;
    live->record = record;
}
