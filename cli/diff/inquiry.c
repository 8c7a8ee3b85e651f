#include "cli/diff/inquiry.h"

#include <unistd.h>

#include "cli/command.h"
#include "cli/report/fields.h"
#include "cli/terminal.h"

/* Each shimmed run lies between plain ones, so that a drift with time shows as not repeating. */
enum step {
    HASHED,
    SHIMMED,
    BARE, /* the only witness of what the shim changes merely by being loaded */
    USUAL_STEPS,
    SHIMMED_UNHASHED = USUAL_STEPS,
    BARE_AGAIN,
    HASHED_AGAIN,
    STEP_COUNT,
};

static const struct run_plan plans[STEP_COUNT] = {
    [HASHED] = {"plain", .is_check = true, .is_hashed = true},
    [SHIMMED] = {"shimmed", .is_shimmed = true, .is_check = true, .is_hashed = true},
    [BARE] = {.label = "plain again"},
    [SHIMMED_UNHASHED] = {"shimmed", .is_shimmed = true, .is_check = true},
    [BARE_AGAIN] = {.label = "plain, later"},
    [HASHED_AGAIN] = {"plain, later", .is_check = true, .is_hashed = true},
};

struct inquiry {
    struct subject *subject;
    struct run_plan model;
    struct run runs[STEP_COUNT];
    struct leeway leeway;
};

static const struct verdict trouble = {FOUND_TROUBLE, NULL};

static bool take(struct inquiry *inquiry, enum step step) {
    struct run_plan plan = plans[step];
    plan.policy = inquiry->model.policy;
    plan.most_seconds = inquiry->model.most_seconds;
    plan.shows_errors = inquiry->model.shows_errors;
    const char *purpose = step < USUAL_STEPS ? "comparing results" : "explaining a difference";
    if (!plan.shows_errors) {
        progress_show((double)step / USUAL_STEPS, "%s: %s", purpose, plan.label);
    } else if (isatty(STDERR_FILENO)) {
        fprintf(stderr, "sidestream: %s: %s\n", purpose, plan.label);
    }
    return run_subject(&inquiry->runs[step], inquiry->subject, plan);
}

static struct verdict compare(struct inquiry *inquiry, enum step first, enum step second) {
    return verdict_of_pair(inquiry->subject, &inquiry->runs[first], &inquiry->runs[second],
                           &inquiry->leeway);
}

static struct verdict replace(struct verdict old, struct verdict new) {
    verdict_free(&old);
    return new;
}

static size_t count_differences(const struct verdict *verdict, bool of_gemms) {
    size_t count = 0;
    FOR_EACH(difference, field(verdict->details, "differences")) {
        count += text_is(difference, "kind", "gemm") == of_gemms;
    }
    return count;
}

/* Runs that agree only in giving nothing would show nothing. */
static enum finding check_reference(const struct subject *subject, const struct run *run) {
    if (subject->load && !run_succeeded(run)) {
        run_show_errors(run);
        complain("in the first plain run, %s%s",
                 run->ending == ENDING_EXITED ? "the client failed: " : "", run_ending(run).text);
        return FOUND_NO_SERVICE;
    }
    for (size_t i = 0; i < subject->file_count; i++) {
        if (run->files.items[i].copy < 0) {
            run_show_errors(run);
            complain("the program did not write %s", subject->files[i]);
            return FOUND_NO_FILE;
        }
    }
    return FOUND_SAME;
}

/* The two runs that hashed agree, and the bare one does not. FOUND_SAME if the program merely
 * notices the hashing, as one does that counts the nodes of its graphs. */
static struct verdict explain_bare_run(struct inquiry *inquiry) {
    if (!take(inquiry, SHIMMED_UNHASHED) || !take(inquiry, BARE_AGAIN)) {
        return trouble;
    }
    struct verdict verdict = compare(inquiry, BARE, BARE_AGAIN);
    if (verdict.finding == FOUND_SAME) {
        verdict = replace(verdict, compare(inquiry, BARE, SHIMMED_UNHASHED));
        bool stands = verdict.finding == FOUND_DIFFERENT || verdict.finding == FOUND_TROUBLE;
        verdict.finding = stands ? verdict.finding : FOUND_SAME;
    }
    return verdict;
}

/* A GEMM is blamed on the shim only if the GEMMs repeat without it. */
static struct verdict explain_gemms(struct inquiry *inquiry, bool outputs_differ) {
    struct verdict repeat =
        take(inquiry, HASHED_AGAIN) ? compare(inquiry, HASHED, HASHED_AGAIN) : trouble;
    if (repeat.finding == FOUND_SAME) {
        return replace(repeat, compare(inquiry, HASHED, SHIMMED));
    }
    /* The outputs repeat, so a difference in those is the shim's even so. */
    return repeat.finding == FOUND_NO_REPEAT_OF_GEMMS && outputs_differ
               ? replace(repeat, compare(inquiry, BARE, SHIMMED))
               : repeat;
}

static struct verdict judge(struct inquiry *inquiry) {
    struct verdict verdict = compare(inquiry, HASHED, SHIMMED);
    bool outputs_differ = count_differences(&verdict, false) > 0;
    struct verdict repeat = compare(inquiry, HASHED, BARE);
    if (repeat.finding == FOUND_NO_REPEAT && !outputs_differ && inquiry->runs[HASHED].hashes >= 0) {
        repeat = replace(repeat, explain_bare_run(inquiry));
    }
    if (repeat.finding != FOUND_SAME) {
        return replace(verdict, repeat);
    }
    verdict_free(&repeat);
    return count_differences(&verdict, true) > 0 || verdict.finding == FOUND_UNPAIRED
               ? replace(verdict, explain_gemms(inquiry, outputs_differ))
               : verdict;
}

struct verdict inquire(struct reference *reference, struct subject *subject,
                       struct run_plan model) {
    struct inquiry inquiry = {subject, model, .leeway.pairing = PAIR_BY_CALL};
    for (enum step step = 0; step < STEP_COUNT; step++) {
        inquiry.runs[step] = RUN_NONE;
    }
    struct verdict verdict = trouble;
    if (take(&inquiry, HASHED)) {
        verdict.finding = check_reference(subject, &inquiry.runs[HASHED]);
    }
    if (verdict.finding == FOUND_SAME) {
        verdict = take(&inquiry, SHIMMED) && take(&inquiry, BARE) ? judge(&inquiry) : trouble;
    }
    *reference = (struct reference){inquiry.runs[HASHED], inquiry.runs[BARE], inquiry.leeway};
    inquiry.runs[HASHED] = inquiry.runs[BARE] = RUN_NONE;
    for (enum step step = 0; step < STEP_COUNT; step++) {
        run_free(&inquiry.runs[step]);
    }
    return verdict;
}

void reference_free(struct reference *reference) {
    run_free(&reference->hashed);
    run_free(&reference->bare);
}
