#include "cli/doctor/visit.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/doctor/binary.h"
#include "cli/paths.h"
#include "cli/preload.h"
#include "cli/report/keep.h"
#include "cli/report/merge.h"
#include "cli/report/records.h"
#include "cli/running/clock.h"
#include "cli/running/job.h"
#include "cli/scratch.h"
#include "cli/signals.h"

enum {
    POLL_MILLISECONDS = 100
};

struct surroundings {
    struct scratch scratch;
    struct preload preload;
    char loader_log[PATH_MAX]; /* the loader adds each process's number */
};

/* The loader's log also covers processes that the shim never got into. */
static bool set_environment(const void *context) {
    const struct surroundings *around = context;
    return preload_apply(&around->preload) &&
           setenv("SIDESTREAM_RECORDS", around->scratch.folder, 1) == 0 &&
           setenv("LD_DEBUG", "libs", 1) == 0 &&
           setenv("LD_DEBUG_OUTPUT", around->loader_log, 1) == 0;
}

static const char *after(const char *line, const char *words) {
    const char *found = strstr(line, words);
    return found ? found + strlen(words) : NULL;
}

static void read_loader_log(json_t *files, const char *path) {
    FILE *log = fopen(path, "re");
    char line[PATH_MAX + 64];
    while (log && fgets(line, sizeof line, log)) {
        line[strcspn(line, "\n")] = '\0';
        const char *name = after(line, "calling init: ");
        name = name ? name : after(line, "initialize program: ");
        char found[PATH_MAX];
        if (name && binary_find_program(name, found)) {
            json_object_set_new_nocheck(files, found, json_true());
        }
    }
    if (log) {
        fclose(log);
    }
}

static json_t *list_loaded_files(const struct surroundings *around, const char *program) {
    json_t *files = json_object();
    char path[PATH_MAX];
    if (binary_find_program(program, path)) {
        json_object_set_new_nocheck(files, path, json_true());
    }
    DIR *listing = opendir(around->scratch.folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (path_format(path, "%s/%s", around->scratch.folder, entry->d_name) &&
            strncmp(path, around->loader_log, strlen(around->loader_log)) == 0) {
            read_loader_log(files, path);
        }
    }
    if (listing) {
        closedir(listing);
    }
    return files;
}

static bool run_job(struct visit *visit, const struct surroundings *around, double seconds) {
    /* Standard output is for the diagnosis alone. */
    const struct job_plan plan = {
        .words = visit->words,
        .input = STDIN_FILENO,
        .output = STDERR_FILENO,
        .errors = STDERR_FILENO,
        .set_environment = set_environment,
        .context = around,
    };
    struct job job;
    if (!job_start(&job, &plan)) {
        return false;
    }
    double end = clock_now() + seconds;
    while (!job.has_exited && !signals_interrupted() && (seconds == 0 || clock_now() < end)) {
        job_update(&job, POLL_MILLISECONDS);
    }
    visit->was_stopped = !job.has_exited || signals_interrupted();
    visit->wait_status = job.wait_status;
    return job_stop(&job);
}

bool visit_program(struct visit *visit, char *const *words, const char *policy, double seconds) {
    *visit = (struct visit){.words = words};
    struct surroundings around = {0};
    signals_defer();
    bool ran = scratch_create(&around.scratch) &&
               preload_prepare(&around.preload, policy, around.scratch.folder) &&
               path_format(around.loader_log, "%s/loader.log", around.scratch.folder) &&
               run_job(visit, &around, seconds) && scratch_has_room(&around.scratch);
    json_t *processes = ran ? records_read(around.scratch.folder) : NULL;
    if (processes) {
        visit->report = merge_processes(processes);
        keep_records(around.scratch.folder);
        visit->files = list_loaded_files(&around, words[0]);
    }
    json_decref(processes);
    scratch_remove(&around.scratch);
    return visit->report != NULL;
}

void visit_free(struct visit *visit) {
    json_decref(visit->report);
    json_decref(visit->files);
}
