#include "cli/running/run.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/paths.h"
#include "cli/report/records.h"
#include "cli/running/follow.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "shim/formats/hashes.h"

enum {
    SHOWN_ERROR_LINES = 20
};

struct surroundings {
    const struct subject *subject;
    const struct run *run;
    char records[PATH_MAX];
    char hashes[64]; /* empty for none */
};

static bool set_or_unset(const char *name, const char *value) {
    return (value && value[0] ? setenv(name, value, 1) : unsetenv(name)) == 0;
}

static bool set_environment(const void *context) {
    const struct surroundings *surroundings = context;
    const struct run_plan *plan = &surroundings->run->plan;
    const char *role = !plan->is_check ? NULL : plan->is_shimmed ? "shimmed" : "plain";
    if (!plan->is_shimmed && !surroundings->hashes[0]) {
        return preload_remove();
    }
    /* With the shim switched off, the comparison would be of plain with plain. Statistics and a
     * trace cost time, and a plain run would overwrite them. */
    return preload_apply(&surroundings->subject->preload) &&
           (!plan->policy || setenv("SIDESTREAM_POLICY", plan->policy, 1) == 0) &&
           unsetenv("SIDESTREAM") == 0 && unsetenv("SIDESTREAM_STATS") == 0 &&
           ((plan->is_check && plan->is_shimmed) || unsetenv("SIDESTREAM_TRACE") == 0) &&
           setenv("SIDESTREAM_RECORDS", surroundings->records, 1) == 0 &&
           set_or_unset(DIGEST_ROLE_VARIABLE, role) &&
           set_or_unset(DIGEST_RECORD_VARIABLE, surroundings->hashes);
}

/* Processes find it by our descriptor's name, since launchers close those that they inherit. */
static bool make_hash_record(struct run *run, const struct hash_room *room,
                             struct surroundings *surroundings) {
    run->hashes = hash_record_make(room);
    snprintf(surroundings->hashes, sizeof surroundings->hashes, "/proc/%d/fd/%d", getpid(),
             run->hashes);
    return run->hashes >= 0;
}

static bool open_file(int *file, const struct subject *subject) {
    *file = scratch_open_file(&subject->scratch);
    return *file >= 0;
}

/* A program that could not write, or whose hashes were dropped, would seem to act differently. */
static bool had_room(const struct run *run, const struct subject *subject) {
    return scratch_has_room(&subject->scratch) && scratch_file_is_whole(run->errors) &&
           scratch_file_is_whole(run->server_log) &&
           (run->hashes < 0 || hash_record_is_whole(run->hashes, &subject->hash_room));
}

static void read_records(struct run *run, struct subject *subject, const char *folder) {
    run->processes = records_read(folder);
    /* Only a process that uses CUDA makes the folder. */
    if (run->processes && json_array_size(run->processes) == 0 && access(folder, F_OK) == 0) {
        complain("the program used CUDA, but the shim could not keep its record in %s; see the "
                 "program's ulimit -f and ulimit -n, and the room in that folder",
                 temporary_folder());
        json_decref(run->processes);
        run->processes = NULL;
    }
    for (size_t i = 0; i < json_array_size(run->processes); i++) {
        const json_t *process = json_array_get(run->processes, i);
        subject->is_simulated |= json_is_true(json_object_get(process, "simulated"));
    }
}

/* Only the latest shimmed run's are wanted later, and each takes room. */
static void keep_latest_records(const struct run *run, struct subject *subject,
                                const char *folder) {
    if (!run->plan.is_shimmed || json_array_size(run->processes) == 0) {
        scratch_remove_folder(folder);
        return;
    }
    if (subject->latest_records[0]) {
        scratch_remove_folder(subject->latest_records);
    }
    path_format(subject->latest_records, "%s", folder);
}

bool run_subject(struct run *run, struct subject *subject, struct run_plan plan) {
    *run = RUN_NONE;
    run->plan = plan;
    struct surroundings surroundings = {.subject = subject, .run = run};
    struct job_plan program = {subject->program, .set_environment = set_environment,
                               .context = &surroundings};
    bool hashes = plan.is_hashed && subject->hash_room.capacity > 0;
    bool ran = !signals_interrupted() &&
               path_format(surroundings.records, "%s/records-%zu", subject->scratch.folder,
                           subject->runs) &&
               open_file(&run->output, subject) && open_file(&run->errors, subject) &&
               open_file(&run->server_log, subject) &&
               (!hashes || make_hash_record(run, &subject->hash_room, &surroundings)) &&
               files_look_before(&run->files, subject) && follow(run, subject, program) &&
               !signals_interrupted() && had_room(run, subject) && files_keep(&run->files, subject);
    subject->runs++;
    if (ran) {
        read_records(run, subject, surroundings.records);
        keep_latest_records(run, subject, surroundings.records);
    }
    return ran;
}

void run_free(struct run *run) {
    close(run->output);
    close(run->errors);
    close(run->server_log);
    close(run->hashes);
    files_free(&run->files);
    json_decref(run->processes);
    *run = RUN_NONE;
}

/* Whether a core was dumped is not the program's doing, so it is left out. */
struct ending_words run_ending(const struct run *run) {
    struct ending_words words;
    const char *whose = run->ending == ENDING_SERVER_EXITED ? "the server ended early: " : "";
    int status = run->wait_status;
    if (run->ending == ENDING_NEVER_READY) {
        words = (struct ending_words){"the server was not ready in time"};
    } else if (run->ending == ENDING_TOO_SLOW) {
        words = (struct ending_words){"stopped for taking too long"};
    } else if (WIFEXITED(status)) {
        snprintf(words.text, sizeof words.text, "%sexit status %d", whose, WEXITSTATUS(status));
    } else {
        snprintf(words.text, sizeof words.text, "%skilled by signal %d (%s)", whose,
                 WTERMSIG(status), strsignal(WTERMSIG(status)));
    }
    return words;
}

static void show_last_lines(int file) {
    struct text text;
    if (!text_map(&text, file) || text.length == 0) {
        return;
    }
    size_t start = text.length - 1;
    for (int lines = 0; start > 0; start--) {
        if (text.bytes[start - 1] == '\n' && ++lines == SHOWN_ERROR_LINES) {
            break;
        }
    }
    fwrite(text.bytes + start, 1, text.length - start, stderr);
    fputs(text.bytes[text.length - 1] == '\n' ? "" : "\n", stderr);
    text_unmap(&text);
}

void run_show_errors(const struct run *run) {
    progress_clear();
    show_last_lines(run->server_log);
    show_last_lines(run->errors);
}

static double find_figure(const regex_t *pattern, int file) {
    struct text text;
    double figure = text_map(&text, file) ? pattern_find_figure(pattern, text) : NAN;
    text_unmap(&text);
    return figure;
}

bool run_measure(const struct run *run, const struct subject *subject, double *measure) {
    if (!subject->figure) {
        *measure = run->seconds;
        return true;
    }
    *measure = find_figure(subject->figure, run->output);
    *measure = isnan(*measure) ? find_figure(subject->figure, run->errors) : *measure;
    if (isnan(*measure)) {
        return complain("the pattern %s picks no number from standard output or standard error",
                        subject->figure_source);
    }
    return isnormal(*measure) && *measure > 0
               ? true
               : complain("the pattern %s picks %g, and a figure must be above zero",
                          subject->figure_source, *measure);
}
