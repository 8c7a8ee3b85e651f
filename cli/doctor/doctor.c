/* sidestream doctor: says whether the shim can act here, and in a program, and if not why. */
#include <stdlib.h>

#include "cli/command.h"
#include "cli/doctor/checks.h"
#include "cli/preload.h"
#include "cli/report/fields.h"
#include "cli/report/page.h"
#include "cli/report/phrases.h"
#include "cli/running/subject.h"
#include "shim/formats/allocator_setting.h"

enum {
    DOCTOR_VERSION = 1,
    EXIT_PROBLEMS = 1,
};

static json_t *check_library(json_t *findings) {
    char library[PATH_MAX];
    if (!preload_find_library(library)) {
        find(findings, LEVEL_PROBLEM, "no_shim", "Install sidestream again, or run scripts/build.",
             "libsidestream.so is not beside the command.");
        return json_null();
    }
    find(findings, LEVEL_OK, "shim", NULL, "sidestream " SIDESTREAM_VERSION ": %s", library);
    return clean_text(library);
}

static void print_settings(const json_t *settings) {
    json_t *rows = json_array();
    FOR_EACH(value, field(settings, "values")) {
        json_array_append_new(rows, json_pack("[oOO]",
                                              json_sprintf("[%s] %s", text_at(value, "section"),
                                                           text_at(value, "key")),
                                              field(value, "value"), field(value, "origin")));
    }
    page_as_text.begin(stdout, "Settings in force, and where each came from");
    page_as_text.table(stdout, "lll", rows);
    json_decref(rows);
    FOR_EACH(variable, field(settings, "variables")) {
        page_as_text.paragraph(stdout, json_string_value(variable), false);
    }
}

static void print_diagnosis(const json_t *diagnosis, bool has_program) {
    const json_t *findings = field(diagnosis, "findings");
    print_settings(field(diagnosis, "settings"));
    page_as_text.heading(stdout, "Findings");
    findings_print(findings);
    size_t problems = findings_count(findings, LEVEL_PROBLEM);
    if (problems > 0) {
        printf("\n%s.\n", phrase_count((int64_t)problems, "problem", "problems").text);
    } else if (has_program) {
        puts("\nNo problem. Next, `sidestream diff -- PROGRAM` compares results and times.");
    } else {
        puts("\nNo problem. Next, `sidestream doctor -- PROGRAM` examines a program.");
    }
}

/* Complains if the program cannot be run. */
static bool examine_program(json_t *diagnosis, const struct arguments *arguments, double seconds) {
    struct visit visit;
    bool ran =
        visit_program(&visit, arguments->operands, option_value(arguments, "--policy"), seconds);
    if (ran) {
        check_visit(field(diagnosis, "findings"), &visit);
        json_object_set(diagnosis, "report", visit.report);
    }
    visit_free(&visit);
    return ran;
}

static int doctor(const struct arguments *arguments) {
    double seconds = 0;
    bool has_program = arguments->operands[0] != NULL;
    if (!option_seconds(arguments, "--stop-after", &seconds) ||
        (seconds > 0 && !has_program && !refuse_usage(arguments, "--stop-after needs a program"))) {
        return EXIT_TROUBLE;
    }
    json_t *findings = json_array();
    json_t *library = check_library(findings);
    json_t *machine = check_machine(findings);
    json_t *settings = check_settings(findings, option_value(arguments, "--policy"));
    json_t *diagnosis =
        json_pack("{si so so so so sn}", "version", DOCTOR_VERSION, "findings", findings, "library",
                  library, "machine", machine, "settings", settings, "report");
    bool done = diagnosis != NULL;
    if (done && has_program && flag_at(settings, "valid") && json_is_string(library)) {
        done = examine_program(diagnosis, arguments, seconds);
    } else if (done) {
        check_preloads(findings, getenv("LD_PRELOAD"), LEVEL_NOTE);
        if (allocator_setting_find_async()) {
            check_allocator(findings, allocator_setting_find_async(), LEVEL_NOTE);
        }
        if (has_program) {
            find(findings, LEVEL_NOTE, "program_not_run", NULL, "The program was not run.");
        }
    }
    if (done) {
        check_errata(findings, machine, field(diagnosis, "report"));
    }
    if (done && option_given(arguments, "--json")) {
        done = json_print(json_incref(diagnosis));
    } else if (done) {
        print_diagnosis(diagnosis, has_program);
    }
    int status = !done                                         ? EXIT_TROUBLE
                 : findings_count(findings, LEVEL_PROBLEM) > 0 ? EXIT_PROBLEMS
                                                               : EXIT_SUCCESS;
    json_decref(diagnosis);
    return status;
}

static struct command doctor_command = {
    .name = "doctor",
    .rank = 10,
    .summary = "say whether the shim can act, and if not why",
    .synopsis = "[--policy FILE] [--stop-after TIME] [--json] [-- PROGRAM [ARGUMENTS...]]",
    .details =
        "Shows the driver, the GPUs, and the settings in force. Given a program, it also runs it\n"
        "once under the shim, with its output on standard error, and says what stands in the\n"
        "shim's way and how to mend that. An interrupt stops the program, and not the diagnosis.\n",
    .exit_status = "0 if there is no problem; 1 if there is; 2 for bad usage, or if the\n"
                   "program cannot be run.\n",
    .options =
        (const struct command_option[]){
            POLICY_OPTION,
            {.name = "--stop-after",
             .value = "TIME",
             .help = "stop the program after this long, such as 90s or 5m; for a server"},
            JSON_OPTION,
            {0},
        },
    .operands = OPERANDS_PROGRAM,
    .main = doctor,
};
REGISTER_COMMAND(doctor_command)
