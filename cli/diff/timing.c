#include "cli/diff/timing.h"

#include <math.h>

#include "cli/json.h"
#include "cli/signals.h"
#include "cli/terminal.h"

static bool time_run(struct subject *subject, const struct reference *reference, bool is_shimmed,
                     struct verdict *verdict, double *measure) {
    struct run run;
    struct run_plan plan = {.label = is_shimmed ? "timed, shim" : "timed, plain",
                            .is_shimmed = is_shimmed};
    struct verdict later = run_subject(&run, subject, plan)
                               ? verdict_of_run(reference, subject, &run)
                               : (struct verdict){FOUND_TROUBLE, NULL};
    bool measured = later.finding == FOUND_SAME && run_measure(&run, subject, measure);
    /* An interrupt leaves the verdict so far. */
    if (later.finding != FOUND_SAME && (later.finding != FOUND_TROUBLE || !signals_interrupted())) {
        if (later.finding != FOUND_TROUBLE) {
            run_show_errors(&run);
        }
        verdict_free(verdict);
        *verdict = later;
    } else {
        verdict_free(&later);
    }
    run_free(&run);
    return measured;
}

bool timing_take(struct timing *timing, struct subject *subject, const struct reference *reference,
                 long pairs, struct verdict *verdict) {
    *timing = (struct timing){0};
    for (long pair = 0; pair < pairs; pair++) {
        double measures[2];
        for (long turn = 0; turn < 2; turn++) {
            /* Each goes first in turn, so that a drift favours neither. */
            bool is_shimmed = (pair + turn) % 2 != 0;
            progress_show((double)(2 * pair + turn) / (double)(2 * pairs),
                          "timing pair %ld of %ld: %s", pair + 1, pairs,
                          is_shimmed ? "shimmed" : "plain");
            if (!time_run(subject, reference, is_shimmed, verdict, &measures[is_shimmed])) {
                return false;
            }
        }
        sample_add(&timing->plain, measures[false]);
        sample_add(&timing->shimmed, measures[true]);
        sample_add(&timing->gains, subject_gain(subject, measures[false], measures[true]));
    }
    return pairs > 0;
}

static double margin_of(const struct timing *timing) {
    return sample_margin(&timing->gains, CONFIDENCE_95, 0);
}

void timing_print(const struct timing *timing, const struct subject *subject) {
    const char *mark = subject_time_mark(subject);
    const char *unit = subject->figure ? "" : " s";
    double gain = timing->gains.mean;
    double margin = margin_of(timing);
    printf("  %-11s plain %.4g%s, shimmed %.4g%s%s\n",
           subject->figure ? "figure:" : "time:", timing->plain.mean, unit, timing->shimmed.mean,
           unit, mark);
    printf("  speed:      %.3fx plain%s; 95%% interval %.3fx to %.3fx from %u pairs%s\n", exp(gain),
           mark, exp(gain - margin), exp(gain + margin), timing->gains.count,
           fabs(gain) <= margin ? ", so within the noise" : "");
    if (!subject->figure && !subject->load) {
        puts("Wall time includes start-up. --maximize or --minimize takes the program's own "
             "figure.");
    }
}

json_t *timing_json(const struct timing *timing, const struct subject *subject) {
    json_t *report = subject_measure_json(subject);
    json_object_update_new(report,
                           json_pack("{si sf sf so}", "pairs", (int)timing->gains.count, "plain",
                                     timing->plain.mean, "shimmed", timing->shimmed.mean, "speed",
                                     gain_json(timing->gains.mean, margin_of(timing))));
    return report;
}
