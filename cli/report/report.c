/* sidestream report: shows what the shim did in running or ended processes. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cli/report/choose.h"
#include "cli/report/merge.h"
#include "cli/report/page.h"
#include "cli/report/prometheus.h"
#include "cli/report/running.h"

enum {
    TOP_IN_TEXT = 20,
    TOP_IN_HTML = 200,
};

static bool write_html(const char *path, const json_t *report, size_t most) {
    bool is_stdout = strcmp(path, "-") == 0;
    FILE *out = is_stdout ? stdout : fopen(path, "we");
    if (out) {
        page_write(&page_as_html, out, report, most);
    }
    if (!out || (!is_stdout && (ferror(out) | fclose(out)) != 0)) {
        return complain("cannot write %s: %s", path, strerror(errno));
    }
    if (!is_stdout) {
        fprintf(stderr, "sidestream: wrote %s\n", path);
    }
    return true;
}

static bool check_usage(const struct arguments *arguments) {
    const char *html = option_value(arguments, "--html");
    if (html && strcmp(html, "-") == 0 && option_given(arguments, "--json")) {
        return refuse_usage(arguments, "--json and --html - would share standard output");
    }
    if (option_given(arguments, "--prometheus") &&
        (html || option_given(arguments, "--json") || option_given(arguments, "--top"))) {
        return refuse_usage(arguments, "--prometheus excludes --json, --html and --top");
    }
    if (option_given(arguments, "--output") && !option_given(arguments, "--prometheus")) {
        return refuse_usage(arguments, "--output needs --prometheus");
    }
    return !option_given(arguments, "--all") || !arguments->operands[0] ||
           refuse_usage(arguments, "--all takes no process or folder");
}

static json_t *choose(const struct arguments *arguments) {
    struct census census;
    json_t *processes = !census_take(&census)    ? NULL
                        : arguments->operands[0] ? choose_named(arguments->operands, &census)
                        : option_given(arguments, "--all")        ? choose_all()
                        : option_given(arguments, "--prometheus") ? running_read_under(&census, 0)
                                                                  : choose_latest_job();
    running_update(processes, &census);
    census_free(&census);
    return processes;
}

static int report(const struct arguments *arguments) {
    const char *html = option_value(arguments, "--html");
    long most = html ? TOP_IN_HTML : TOP_IN_TEXT;
    if (!check_usage(arguments) || !option_integer(arguments, "--top", 1, INT_MAX, &most)) {
        return EXIT_TROUBLE;
    }
    json_t *processes = choose(arguments);
    if (!processes || option_given(arguments, "--prometheus")) {
        bool written =
            processes && prometheus_write(processes, option_value(arguments, "--output"));
        json_decref(processes);
        return written ? EXIT_SUCCESS : EXIT_TROUBLE;
    }
    json_t *merged = merge_processes(processes);
    bool done =
        (merged || complain("out of memory")) && (!html || write_html(html, merged, (size_t)most));
    if (done && option_given(arguments, "--json")) {
        done = json_print(json_incref(merged));
    } else if (done && !html) {
        page_write(&page_as_text, stdout, merged, (size_t)most);
    }
    json_decref(merged);
    json_decref(processes);
    return done ? EXIT_SUCCESS : EXIT_TROUBLE;
}

static struct command report_command = {
    .name = "report",
    .rank = 30,
    .summary = "show what the shim did, and why not more",
    .synopsis = "[--json] [--html FILE] [--top N] [--prometheus [--output FILE]] [--all | PID... | "
                "FOLDER...]",
    .details =
        "Reads the records that processes keep under the shim, while they run or after they\n"
        "have ended or been killed, and merges them. By default it shows the latest job, with\n"
        "its workers and ranks. A PID stands for that process and all that it started. A FOLDER\n"
        "is one that SIDESTREAM_RECORDS named, or one .record file in it.\n",
    .exit_status = "0; 2 for bad usage, or if there is no record to show.\n",
    .options =
        (const struct command_option[]){
            JSON_OPTION,
            {.name = "--html",
             .value = "FILE",
             .help = "write one self-contained page, with a picture of a layer; - for standard "
                     "output"},
            {.name = "--top",
             .value = "N",
             .help = "show the N largest shapes and busiest graphs (20, or 200 in HTML; JSON has "
                     "all)"},
            {.name = "--prometheus",
             .help = "print metrics in Prometheus's text format; by default of every running "
                     "process, and there may be none"},
            {.name = "--output",
             .value = "FILE",
             .help = "replace this file with those metrics at once, for node_exporter's textfile "
                     "collector"},
            {.name = "--all", .help = "merge every record that is still kept"},
            {0},
        },
    .operands = OPERANDS_SEVERAL,
    .main = report,
};
REGISTER_COMMAND(report_command)
