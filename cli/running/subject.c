#include "cli/running/subject.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cli/json.h"
#include "cli/report/keep.h"
#include "cli/signals.h"

enum {
    USUAL_HASH_CAPACITY = 2000000,
    MOST_HASH_CAPACITY = 100000000,
    USUAL_READY_SECONDS = 600,
};

bool option_seconds(const struct arguments *arguments, const char *name, double *seconds) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
    const char *text = option_value(arguments, name);
    if (!text) {
        return true;
    }
    char *unit = NULL;
    double count = strtod(text, &unit);
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        *seconds = count * units[i].seconds;
        if (strcmp(unit, units[i].name) == 0 && *seconds > 0 && isfinite(*seconds)) {
            return true;
        }
    }
    return refuse_usage(arguments, "%s %s: expected a time, such as 90s, 5m or 1h", name, text);
}

static size_t count_of(char *const *values) {
    size_t count = 0;
    while (values[count]) {
        count++;
    }
    return count;
}

static bool read_server(struct subject *subject, const struct arguments *arguments) {
    subject->ready = option_value(arguments, "--ready");
    subject->load = option_value(arguments, "--load");
    if (!subject->ready != !subject->load ||
        (!subject->ready && option_given(arguments, "--ready-timeout"))) {
        return refuse_usage(arguments, "a server needs both --ready and --load");
    }
    return option_seconds(arguments, "--ready-timeout", &subject->ready_seconds);
}

static bool ignore(struct subject *subject, const char *option, const char *source) {
    bool compiled = pattern_compile(&subject->ignored[subject->ignored_count], option, source);
    subject->ignored_count += compiled;
    return compiled;
}

static bool read_patterns(struct subject *subject, const struct arguments *arguments) {
    char *const *sources = option_values(arguments, "--ignore");
    subject->ignored = calloc(count_of(sources) + 1, sizeof *subject->ignored);
    if (!subject->ignored) {
        return complain("out of memory");
    }
    subject->more_is_better = option_given(arguments, "--maximize");
    if (subject->more_is_better && option_given(arguments, "--minimize")) {
        return refuse_usage(arguments, "--maximize and --minimize exclude each other");
    }
    const char *option = subject->more_is_better ? "--maximize" : "--minimize";
    subject->figure_source = option_value(arguments, option);
    subject->figure = subject->figure_source ? &subject->ignored[0] : NULL;
    bool compiled = !subject->figure || ignore(subject, option, subject->figure_source);
    for (; compiled && *sources; sources++) {
        compiled = ignore(subject, "--ignore", *sources);
    }
    return compiled;
}

static bool read_hash_room(struct subject *subject, const struct arguments *arguments) {
    long capacity = USUAL_HASH_CAPACITY;
    return option_integer(arguments, "--hashes", 0, MOST_HASH_CAPACITY, &capacity) &&
           hash_room_choose(&subject->hash_room, (uint32_t)capacity,
                            option_given(arguments, "--hashes"));
}

bool subject_open(struct subject *subject, const struct arguments *arguments) {
    const char *simulator = getenv("SIDESTREAM_SIM");
    *subject = (struct subject){
        .program = arguments->operands,
        .ready_seconds = USUAL_READY_SECONDS,
        .files = option_values(arguments, "--compare"),
        .file_count = count_of(option_values(arguments, "--compare")),
        .input.recording = -1,
        .is_simulated = simulator && strcmp(simulator, "1") == 0,
    };
    signals_defer();
    return read_server(subject, arguments) && read_patterns(subject, arguments) &&
           scratch_create(&subject->scratch) && read_hash_room(subject, arguments) &&
           preload_prepare(&subject->preload, option_value(arguments, "--policy"),
                           subject->scratch.folder) &&
           input_open(&subject->input, &subject->scratch);
}

void subject_close(struct subject *subject) {
    for (size_t i = 0; i < subject->ignored_count; i++) {
        regfree(&subject->ignored[i]);
    }
    free(subject->ignored);
    input_close(&subject->input);
    if (subject->latest_records[0]) {
        keep_records(subject->latest_records);
    }
    scratch_remove(&subject->scratch);
    if (signals_interrupted()) {
        fflush(stdout);
        signals_deliver();
    }
}

double subject_gain(const struct subject *subject, double first, double second) {
    return subject->more_is_better ? log(second) - log(first) : log(first) - log(second);
}

json_t *gain_json(double gain, double margin) {
    return json_pack("{so so so}", "ratio", json_number_or_null(exp(gain)), "low",
                     json_number_or_null(exp(gain - margin)), "high",
                     json_number_or_null(exp(gain + margin)));
}

const char *subject_time_mark(const struct subject *subject) {
    return subject->is_simulated ? " (simulated)" : "";
}

json_t *subject_measure_json(const struct subject *subject) {
    return json_pack("{ss so sb sb}", "measure", subject->figure ? "figure" : "seconds", "pattern",
                     json_text(subject->figure_source), "more_is_better", subject->more_is_better,
                     "simulated", subject->is_simulated);
}
