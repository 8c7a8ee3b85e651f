#include "cli/report/summary.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/report/fields.h"
#include "cli/report/gain.h"
#include "cli/report/phrases.h"
#include "cli/report/reasons.h"

#define COMPARE "`sidestream diff -- PROGRAM`"

/* Of what is done, joined by "and". */
struct deeds {
    char text[4 * WORDS_SIZE];
};

static void add_deed(struct deeds *deeds, const char *verb, const char *object, const char *how) {
    size_t length = strlen(deeds->text);
    snprintf(deeds->text + length, sizeof deeds->text - length, "%s%s %s%s",
             length > 0 ? ", and " : "", verb, object, how);
}

static void add_overlap(struct deeds *deeds, const char *verb, int64_t moved, int64_t gemms,
                        int64_t kernels) {
    char object[3 * WORDS_SIZE] = "";
    if (moved > 0) {
        snprintf(object, sizeof object, "%.32s of %.64s%s", phrase_number(moved).text,
                 phrase_count(gemms, "matrix product", "matrix products").text,
                 kernels > 0 ? " and " : "");
    }
    if (kernels > 0) {
        size_t length = strlen(object);
        snprintf(object + length, sizeof object - length, "%.64s",
                 phrase_count(kernels, "other kernel", "other kernels").text);
    }
    if (object[0]) {
        add_deed(deeds, verb, object, " side by side");
    }
}

static void add_early_loads(struct deeds *deeds, int64_t count) {
    if (count > 0) {
        add_deed(deeds, "loaded", "weights early", "");
    }
}

static bool has_lost(const json_t *kind) {
    bool has = json_array_size(field(kind, "guards")) > 0;
    FOR_EACH(guard, field(kind, "guards")) {
        has &= text_is(guard, "chosen", "plain");
    }
    return has;
}

/* The counts are of the fullest plan, of which the guard may have kept only a part. */
static struct deeds deeds_in_a_step(const json_t *kind) {
    const json_t *changes = field(kind, "changes");
    bool was_tried = json_array_size(field(kind, "guards")) > 0;
    bool overlaps = !was_tried;
    bool loads = !was_tried;
    FOR_EACH(guard, field(kind, "guards")) {
        overlaps |= flag_at(guard, "keeps_branches");
        loads |= flag_at(guard, "keeps_prefetches");
    }
    struct deeds deeds = {""};
    if (overlaps) {
        add_overlap(&deeds, was_tried ? "ran up to" : "ran", integer_at(changes, "moved_gemms"),
                    integer_at(changes, "gemms"), integer_at(changes, "moved_kernels"));
    }
    add_early_loads(&deeds, loads ? integer_at(changes, "prefetches") : 0);
    return deeds;
}

static struct deeds deeds_in_all(const json_t *totals) {
    struct deeds deeds = {""};
    add_overlap(&deeds, "ran", integer_at(totals, "gemms_rerouted"),
                integer_at(totals, "gemms_seen"), integer_at(totals, "kernels_rerouted"));
    add_early_loads(&deeds, integer_at(totals, "prefetches") + integer_at(totals, "migrations"));
    if (integer_at(totals, "hint_forks") > 0) {
        add_deed(&deeds, "followed",
                 phrase_count(integer_at(totals, "hint_forks"), "hint", "hints").text,
                 " to overlap work");
    }
    return deeds;
}

static const json_t *find_switched_off(const json_t *report, size_t *count) {
    const json_t *first = NULL;
    *count = 0;
    FOR_EACH(process, field(report, "processes")) {
        *count += flag_at(process, "switched_off");
        first = !first && flag_at(process, "switched_off") ? process : first;
    }
    return first;
}

static bool has_run_changed(const json_t *report) {
    return gain_main_kind(field(report, "kinds")) ||
           has_changed_work(field(report, "processes"), field(report, "totals"));
}

static json_t *tell_each_step(const json_t *report) {
    size_t off = 0;
    size_t all = json_array_size(field(report, "processes"));
    if (find_switched_off(report, &off)) {
        return off == all ? json_string("Nothing now: the shim is switched off.")
                          : json_sprintf("Nothing now in %zu of %zu processes, where the shim is "
                                         "switched off.",
                                         off, all);
    }
    const json_t *kind = gain_main_kind(field(report, "kinds"));
    if (has_lost(kind)) {
        return json_string("Nothing: the shim tried its changes, and dropped them as no faster.");
    }
    struct deeds deeds = deeds_in_a_step(kind);
    if (deeds.text[0]) {
        return json_sprintf("The shim %s.", deeds.text);
    }
    deeds = deeds_in_all(field(report, "totals"));
    return deeds.text[0] && has_run_changed(report)
               ? json_sprintf("Over the whole run, the shim %s.", deeds.text)
               : json_string("Nothing: the program ran as it was written.");
}

static json_t *tell_gain(const json_t *report) {
    if (flag_at(report, "simulated")) {
        return json_string("Not measured: this ran on the simulator, whose times say nothing of "
                           "speed.");
    }
    const json_t *guard = gain_guard(field(report, "kinds"));
    if (gain_is_won(guard)) {
        size_t tried = 0;
        size_t won = 0;
        FOR_EACH(kind, field(report, "kinds")) {
            tried += gain_least_guard(kind) != NULL;
            won += gain_is_won(gain_least_guard(kind));
        }
        char others[WORDS_SIZE] = "";
        if (tried > 1) {
            snprintf(others, sizeof others, " %zu of %zu kinds of step gained.", won, tried);
        }
        return json_sprintf("%.1f%% less GPU time for a step: %.1f us in place of %.1f us.%s",
                            100 * number_at(guard, "gain"), number_at(guard, "microseconds"),
                            number_at(guard, "baseline_microseconds"), others);
    }
    return json_string(
        guard ? "None: the changes that the shim timed on the GPU were not clearly faster."
        : has_run_changed(report)
            ? "Not measured: that takes up to 600 steps, and forced changes are not timed."
            : "None, since nothing was changed.");
}

static const char *first_remedy(const json_t *reasons) {
    const char *remedy = NULL;
    FOR_EACH(reason, reasons) {
        remedy = remedy ? remedy : text_or(reason, "remedy", NULL);
    }
    return remedy;
}

static json_t *advise_on_no_change(const json_t *report) {
    const json_t *totals = field(report, "totals");
    const json_t *inlined = field(totals, "inline");
    if (integer_at(inlined, "switched_off") > 0) {
        return json_string("Start the program again: what it captured while the shim was off "
                           "stays as written.");
    }
    const char *remedy = first_remedy(field(report, "graphs_left_plain"));
    if (remedy) {
        return json_string(remedy);
    }
    if (integer_at(totals, "twins") > 0) {
        return json_string("Let it run for longer: a server needs some requests.");
    }
    if (integer_at(inlined, "needs_rule") > 0) {
        return json_string("Run `sidestream tune -- PROGRAM`: this loop is changed only under a "
                           "policy.");
    }
    if (integer_at(inlined, "eager") + integer_at(inlined, "host_bound") > 0 &&
        json_array_size(field(report, "graphs_left_plain")) == 0) {
        return json_string("Capture the step in a CUDA graph, as with "
                           "torch.compile(mode=\"reduce-overhead\").");
    }
    return json_string("Run `sidestream doctor -- PROGRAM`, which says what stands in the way.");
}

/* What keeps the shim from acting at all, or NULL. */
static json_t *advise_on_obstacle(const json_t *report) {
    size_t off = 0;
    const json_t *first = find_switched_off(report, &off);
    if (first) {
        return off == 1 ? json_sprintf("Switch it on with `sidestream on %" PRId64 "`.",
                                       integer_at(first, "visible_pid"))
                        : json_string("Switch it on with `sidestream on PID`, where PID is the "
                                      "launcher's in `sidestream status`.");
    }
    const char *allocator = NULL;
    bool is_disabled = false;
    FOR_EACH(process, field(report, "processes")) {
        allocator = allocator ? allocator : reasons_async_allocator(process);
        is_disabled |= json_is_string(field(process, "disabled"));
    }
    return is_disabled ? json_string("Mend what stopped the shim, which is named below. "
                                     "`sidestream doctor -- PROGRAM` says how.")
           : allocator ? reasons_how_to_leave_async_allocator(allocator)
                       : NULL;
}

static json_t *tell_next(const json_t *report) {
    json_t *obstacle = advise_on_obstacle(report);
    if (obstacle || !has_run_changed(report)) {
        return obstacle ? obstacle : advise_on_no_change(report);
    }
    const json_t *guard = gain_guard(field(report, "kinds"));
    return json_string(flag_at(report, "simulated") ? "Run " COMPARE
                                                      " on a GPU, to compare results and times."
                       : guard && !gain_is_won(guard)
                           ? "Run `sidestream tune -- PROGRAM`, which tries other settings."
                           : "Run " COMPARE " to compare the whole program's results and times.");
}

json_t *summary_of(const json_t *report) {
    return json_pack("{so so so}", "each_step", tell_each_step(report), "gain", tell_gain(report),
                     "next", tell_next(report));
}
