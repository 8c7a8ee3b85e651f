/* Tells what a search has tried, and what won. */
#include "shim/base/log.h"
#include "shim/formats/words.h"
#include "shim/guard/guard.h"

_Static_assert((int)MOST_SEARCH_STEPS <= (int)RECORD_ARMS, "the record has a place for each step");

/* The start is the incumbent of its step, but is told as the change that it is. */
static struct record_arm arm_of(const struct search_step *step) {
    const struct trial_result *result = &step->result;
    if (step->option == STEP_OF_THE_START) {
        return (struct record_arm){step->trial.incumbent,
                                   STEP_OF_THE_START,
                                   !step->is_kept,
                                   result->microseconds,
                                   result->incumbent_microseconds,
                                   result->is_clear_loss ? result->gain / (result->gain - 1) : 0};
    }
    return (struct record_arm){
        step->trial.challenger, (uint16_t)step->option,
        step->is_kept,          result->incumbent_microseconds,
        result->microseconds,   result->is_won && result->gain > 0 ? result->gain : 0};
}

void guard_report(struct kind_name name, const struct search *search) {
    struct search_record found = {search->space.baseline, search->best,
                                  .only_checks = search->space.only_checks};
    struct record_arm against_baseline = {0};
    for (const struct search_step *step = search->steps; step < search->steps + search->step_count;
         step++) {
        if (step->result.microseconds == 0) {
            continue;
        }
        struct record_arm arm = found.arms[found.arm_count++] = arm_of(step);
        against_baseline = step->option >= VARIANT_OPTIONS ? arm : against_baseline;
        log_message(LOG_INFO, "guard: %s: %.1f us without, %.1f us with: %s",
                    words_for_change(&arm).text, arm.baseline_microseconds, arm.microseconds,
                    arm.is_kept ? "kept" : "dropped");
    }
    log_message(LOG_INFO, "guard: such %s now take %s", name.is_loop ? "loops" : "graphs",
                words_for_variant(&search->best));
    plan_summary_note_search(name, &found);
    counts_add(COUNT_GUARD_TRIALS, 1);
    counts_add(COUNT_GUARD_WINS, !variants_equal(&found.chosen, &found.baseline));
    counts_add(COUNT_GUARD_PLAIN_NS, (int64_t)(1000 * against_baseline.baseline_microseconds));
    counts_add(COUNT_GUARD_CHANGED_NS, (int64_t)(1000 * against_baseline.microseconds));
}
