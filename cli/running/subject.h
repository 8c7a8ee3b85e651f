/* What `diff` and `tune` examine: a program or a server, what to compare, and what to measure. */
#ifndef SIDESTREAM_CLI_RUNNING_SUBJECT_H
#define SIDESTREAM_CLI_RUNNING_SUBJECT_H

#include <jansson.h>

#include "cli/arguments.h"
#include "cli/preload.h"
#include "cli/running/hash_record.h"
#include "cli/running/input.h"
#include "cli/running/pattern.h"

/* clang-format off */
#define SUBJECT_OPTIONS                                                                            \
    {.name = "--ignore", .value = "PATTERN", .repeatable = true,                                   \
     .help = "do not compare the lines that match, such as timings; may be repeated"},             \
    {.name = "--compare", .value = "FILE", .repeatable = true,                                     \
     .help = "also compare this file, which the program writes; may be repeated"},                 \
    {.name = "--hashes", .value = "N",                                                             \
     .help = "room for N GEMM hashes in each process (2000000); 0 compares outputs alone"},        \
    {.name = "--maximize", .value = "PATTERN",                                                     \
     .help = "instead of wall time, measure the rate that this picks from the output"},            \
    {.name = "--minimize", .value = "PATTERN", .help = "the same, for a time"},                    \
    {.name = "--ready", .value = "COMMAND",                                                        \
     .help = "the program is a server, and is ready once this shell command succeeds"},            \
    {.name = "--load", .value = "COMMAND",                                                         \
     .help = "the server's client, a shell command, which is compared and measured"},              \
    {.name = "--ready-timeout", .value = "TIME", .help = "how long to wait for the server (10m)"}, \
    JSON_OPTION
/* clang-format on */

struct subject {
    char **program;
    const char *ready, *load; /* both NULL unless the program is a server */
    double ready_seconds;

    char *const *files;
    size_t file_count;
    regex_t *ignored; /* the figure's pattern is one of them */
    size_t ignored_count;
    struct hash_room hash_room;

    const regex_t *figure; /* NULL for wall time */
    const char *figure_source;
    bool more_is_better;

    struct scratch scratch;
    struct preload preload;
    struct input input;

    size_t runs;                   /* so far */
    char latest_records[PATH_MAX]; /* the folder of the latest shimmed run, or empty */
    bool is_simulated;
};

/* Reads SUBJECT_OPTIONS and --policy, and puts off signals. Complains on failure. Either way the
 * subject needs subject_close, which dies of a signal that came meanwhile. */
bool subject_open(struct subject *subject, const struct arguments *arguments);
void subject_close(struct subject *subject);

/* The logarithm of how many times as fast the second measure is as the first. */
double subject_gain(const struct subject *subject, double first, double second);

/* A gain as the "ratio" of speeds, with its interval from "low" to "high". */
json_t *gain_json(double gain, double margin);

/* To follow a time: " (simulated)", or nothing. */
const char *subject_time_mark(const struct subject *subject);

/* Its "measure", "pattern", "more_is_better" and "simulated", for a report. */
json_t *subject_measure_json(const struct subject *subject);

/* Such as "90", "90s", "1.5m" or "2h". Leaves `seconds` alone if the option was not given. */
bool option_seconds(const struct arguments *arguments, const char *name, double *seconds);

#endif
