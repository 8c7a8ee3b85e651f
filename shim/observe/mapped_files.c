#include "shim/base/log.h"
#include "shim/formats/record.h"
#include "shim/formats/record_folder.h"
#include "shim/observe/files.h"
#include <fcntl.h>
#include <sys/mman.h>

/* Open from the making of the counters to that of the record. */
static struct record_folder folder;
static int counters = -1;

static void warn(const char *cause) {
    if (folder.is_chosen) {
        log_message(LOG_WARN, "cannot keep SIDESTREAM_RECORDS in %s: %s",
                    secure_getenv("SIDESTREAM_RECORDS"), cause);
    } else {
        log_message(LOG_WARN,
                    "cannot keep a record for `sidestream report` in %s: %s; XDG_RUNTIME_DIR or "
                    "SIDESTREAM_RECORDS can name another folder",
                    folder.path, cause);
    }
}

/* The space is taken at once: a store to a hole on a full disk would be SIGBUS. */
static void *fill_and_map(int file, const void *content, size_t length) {
    if (length > file_size_limit()) {
        errno = EFBIG;
        return NULL;
    }
    errno = ENOSPC; /* which a short write does not set */
    bool filled = content != NULL ? write(file, content, length) == (ssize_t)length
                                  : (errno = posix_fallocate(file, 0, (off_t)length)) == 0;
    void *mapping =
        filled ? mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
    return mapping != MAP_FAILED ? mapping : NULL;
}

static int claim_counters(void) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    return record_folder_claim(&folder, host, getpid());
}

void *mapped_file_new(enum mapped_file which, const void *content, size_t length) {
    bool is_record = which == MAPPED_RECORD;
    if (is_record && counters < 0) {
        return NULL;
    }
    const char *cause = is_record ? NULL : record_folder_open(&folder);
    if (cause != NULL) {
        warn(cause);
        return NULL;
    }
    int file =
        above_standard_streams(is_record ? record_folder_add_record(&folder) : claim_counters());
    void *mapping = file >= 0 ? fill_and_map(file, content, length) : NULL;
    if (mapping == NULL) {
        warn(strerror(errno));
    }
    if (mapping == NULL && file >= 0) {
        record_folder_remove(&folder, is_record ? RECORD_SUFFIX : COUNTERS_SUFFIX);
        close(file);
    }
    if (mapping == NULL || is_record) {
        close(folder.descriptor);
    }
    if (mapping != NULL && is_record) {
        live_switch_name_files(counters, file);
    } else if (mapping != NULL) {
        counters = file;
    }
    return mapping;
}
