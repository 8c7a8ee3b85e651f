#include "cli/tune/result.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/paths.h"
#include "cli/report/fields.h"
#include "cli/terminal.h"

enum {
    LONGEST_NAME = 64 /* in a comment */
};

/* A link stays, and what it points to is replaced. */
static bool resolve(const char *path, char target[PATH_MAX]) {
    return realpath(path, target) || path_format(target, "%s", path);
}

bool result_can_be_written(const char *path, bool may_replace) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        return complain("cannot write %s: it is not a regular file", path);
    }
    if (!may_replace && lstat(path, &status) == 0) {
        return complain("%s exists; name another file with --output, or replace it with --force",
                        path);
    }
    char target[PATH_MAX];
    char probe[PATH_MAX];
    if (!resolve(path, target) || !path_format(probe, "%s.XXXXXX", target)) {
        return false;
    }
    int file = mkostemp(probe, O_CLOEXEC);
    if (file < 0) {
        return complain("cannot write %s: %s", path, strerror(errno));
    }
    close(file);
    unlink(probe);
    return true;
}

json_t *result_machines(const struct bench *bench) {
    json_t *machines = json_array();
    FOR_EACH(process, bench->processes) {
        json_t *machine = json_pack("{sO? sO? sO?}", "gpu", field(process, "gpu"), "driver_version",
                                    field(process, "driver_version"), "cublas_version",
                                    field(process, "cublas_version"));
        bool is_new = json_is_string(field(machine, "gpu"));
        FOR_EACH(known, machines) {
            is_new &= !json_equal(known, machine);
        }
        if (is_new) {
            json_array_append(machines, machine);
        }
        json_decref(machine);
    }
    return machines;
}

void result_print_steps(FILE *out, const struct search *search, const char *margin) {
    if (search->winner) {
        fprintf(out, "%sthe guard's winner, which spares each run its search\n", margin);
    }
    FOR_EACH(step, search->accepted) {
        const json_t *speed = field(step, "speed");
        char setting[64];
        snprintf(setting, sizeof setting, "[%s] %s = %s", text_at(step, "section"),
                 text_at(step, "key"), text_at(step, "value"));
        fprintf(out, "%s%-33s %.3fx%s, %.3fx to %.3fx\n", margin, setting,
                number_at(speed, "ratio"), subject_time_mark(search->bench->subject),
                number_at(speed, "low"), number_at(speed, "high"));
    }
}

/* Escaped, so that no name can end the comment. */
static void print_name(FILE *out, const char *before, const char *name) {
    fputs(before, out);
    print_escaped(out, name, strnlen(name, LONGEST_NAME));
}

/* The program's arguments are left out: they may hold secrets. */
static void print_comment(FILE *out, const struct search *search) {
    const struct subject *subject = search->bench->subject;
    const char *slash = strrchr(subject->program[0], '/');
    print_name(out, "; Written by sidestream tune " SIDESTREAM_VERSION " for ",
               slash ? slash + 1 : subject->program[0]);
    fputs(". It names no device, and so serves every rank.\n", out);
    json_t *machines = result_machines(search->bench);
    FOR_EACH(machine, machines) {
        print_name(out, "; GPU: ", text_at(machine, "gpu"));
        print_name(out, ", driver for CUDA ", text_or(machine, "driver_version", "unknown"));
        print_name(out, ", cuBLAS ", text_or(machine, "cublas_version", "unknown"));
        fputs(". Tune again if these change.\n", out);
    }
    fputs(json_array_size(machines) == 0 ? "; GPU: none was seen.\n" : "", out);
    json_decref(machines);
    print_name(out, subject->figure ? "; Measured by the figure in " : "; Measured by ",
               subject->figure ? subject->figure_source : "wall time");
    fprintf(out,
            "\n; It is %.3fx as fast as the starting policy%s. The steps, with 95%% intervals:\n",
            exp(search->gain), subject_time_mark(subject));
    result_print_steps(out, search, ";   ");
    fputs(search->bench->verifies
              ? "; Its results were the same as those of plain runs.\n\n"
              : "; UNVERIFIED: its results were not compared with plain runs'.\n\n",
          out);
}

/* `path` ends in XXXXXX, which becomes the file's own. */
static bool write_new_file(char *path, const struct search *search, const char *policy) {
    int file = mkostemp(path, O_CLOEXEC);
    FILE *out = file >= 0 ? fdopen(file, "w") : NULL;
    if (!out) {
        close(file);
        return false;
    }
    mode_t mask = umask(0);
    umask(mask);
    fchmod(file, DEFFILEMODE & ~mask);
    print_comment(out, search);
    bool written = fputs(policy, out) >= 0 && fflush(out) == 0 && !ferror(out);
    written = fclose(out) == 0 && written;
    int error = errno;
    if (!written) {
        unlink(path);
    }
    errno = error;
    return written;
}

/* An empty file holds the name, since not every file system has links or RENAME_NOREPLACE. */
static bool claim(const char *path) {
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
    return file >= 0 && close(file) == 0;
}

bool result_write(const struct search *search, const char *path, bool may_replace,
                  char written[PATH_MAX]) {
    char target[PATH_MAX];
    char *policy = choice_text(&search->best, search->bench->start, POLICY_STYLE_COMMENTED);
    if (!policy) {
        return false;
    }
    bool is_stored = resolve(path, target) && path_format(written, "%s.XXXXXX", target) &&
                     write_new_file(written, search, policy);
    if (!is_stored) {
        complain("cannot write %s: %s. This is the policy:", path, strerror(errno));
        print_comment(stderr, search);
        fputs(policy, stderr);
    } else if ((may_replace || claim(target)) && rename(written, target) == 0) {
        path_format(written, "%s", path);
    } else {
        complain("cannot write %s: %s. The policy is in %s", path, strerror(errno), written);
    }
    free(policy);
    return is_stored;
}
