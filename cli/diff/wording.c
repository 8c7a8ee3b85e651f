#include "cli/diff/wording.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cli/report/fields.h"
#include "cli/terminal.h"

static const struct wording {
    int status;
    const char *reason;
    const char *remedy;
} wordings[] = {
    [FOUND_SAME] = {EXIT_SUCCESS, "the shimmed run matches the plain runs", NULL},
    [FOUND_SAME_WITHOUT_CUDA] = {EXIT_SUCCESS,
                                 "but the program never used CUDA, as far as the shim could see",
                                 NULL},
    [FOUND_DIFFERENT] = {EXIT_DIFFERENT, "the shimmed run does not match the plain runs",
                         "Do not use the shim for this program, and please report this."},
    [FOUND_NO_CHANGE] =
        {EXIT_TROUBLE, "the program used CUDA, but the shim changed nothing",
         "`sidestream doctor -- PROGRAM` says why. A policy with `action = reroute` "
         "and `prefetch = on` makes the shim act wherever it is safe."},
    [FOUND_NO_REPEAT] = {EXIT_TROUBLE, "the program does not repeat, even without the shim",
                         "Fix its seeds, and leave out lines such as timings with --ignore."},
    [FOUND_NO_REPEAT_OF_GEMMS] = {EXIT_TROUBLE,
                                  "the program's GEMMs do not repeat, even without the shim",
                                  "Its outputs were the same in every run. If it warms up on "
                                  "random or unset data, --hashes 0 compares the outputs alone."},
    [FOUND_NO_SERVICE] = {EXIT_TROUBLE, "the server or its client fails in a plain run", NULL},
    [FOUND_NO_FILE] = {EXIT_TROUBLE, "the program did not write a file that --compare names", NULL},
    [FOUND_NO_HASHES] = {EXIT_TROUBLE, "no GEMM's hash could be compared",
                         "The outputs were the same, and --hashes 0 compares them alone."},
    [FOUND_UNPAIRED] = {EXIT_TROUBLE,
                        "the shimmed run finished more or fewer GEMMs than the plain runs",
                        "All else was the same. If the program ends with work under way, have it "
                        "wait for the device first."},
    [FOUND_NO_RECORDS] = {EXIT_TROUBLE, "it is not known what the shim did", NULL},
    [FOUND_TROUBLE] = {EXIT_TROUBLE, "the runs could not be made or compared", NULL},
};

static const struct {
    const char *word;
    enum colour colour;
} verdicts[] = {
    [EXIT_SUCCESS] = {"same", COLOUR_GOOD},
    [EXIT_DIFFERENT] = {"different", COLOUR_BAD},
    [EXIT_TROUBLE] = {"could not tell", COLOUR_WARNING},
};

int verdict_status(const struct verdict *verdict) {
    return wordings[verdict->finding].status;
}

json_t *verdict_json(const struct verdict *verdict) {
    const struct wording *wording = &wordings[verdict->finding];
    json_t *report =
        json_pack("{ss ss so s[] s[] sn sn}", "verdict", verdicts[wording->status].word, "reason",
                  wording->reason, "remedy", json_text(wording->remedy), "runs", "differences",
                  "compared", "shim");
    json_object_update(report, verdict->details);
    return report;
}

static void print_name(const json_t *name) {
    print_escaped(stdout, json_string_value(name), json_string_length(name));
}

static void print_shape(const char *title, const json_t *shape) {
    printf("    %-12s m=%" PRId64 " n=%" PRId64 " k=%" PRId64 " batch=%" PRId64
           " dtype=%s transposes=%s entry=%s\n",
           title, integer_at(shape, "m"), integer_at(shape, "n"), integer_at(shape, "k"),
           integer_at(shape, "batch"), text_at(shape, "dtype"), text_at(shape, "transposes"),
           text_at(shape, "entry"));
}

static void print_process(const json_t *result) {
    printf("    %-12s ", "process");
    print_name(field(result, "program"));
    printf(" (%" PRId64 "), rank %" PRId64 ", device %" PRId64 "\n", integer_at(result, "pid"),
           integer_at(result, "rank"), integer_at(result, "device"));
}

static void print_replay(const json_t *result, bool is_captured) {
    if (json_is_integer(field(result, "replay"))) {
        printf(", at replay %" PRId64 " of its graph", integer_at(result, "replay"));
    } else if (is_captured) {
        fputs(", at a replay that --hashes left no room for", stdout);
    }
    puts(":");
}

static void print_kernel(const json_t *kernel) {
    printf("  the first write that differs is by node %" PRId64 " of capture %" PRId64
           " of its thread",
           integer_at(kernel, "node"), integer_at(kernel, "capture"));
    print_replay(kernel, true);
    printf("    %-12s ", "kernel");
    print_name(field(kernel, "name"));
    printf(", which writes %" PRId64 " bytes\n", integer_at(kernel, "bytes"));
    print_process(kernel);
}

static void print_gemm(const json_t *gemm, const json_t *runs) {
    printf("  the first GEMM that differs is call %" PRId64 " of its thread",
           integer_at(gemm, "call"));
    print_replay(gemm, text_is(gemm, "mode", "graph"));
    print_shape("shape", field(gemm, "shape"));
    if (!json_equal(field(gemm, "shape"), field(gemm, "first_shape"))) {
        print_shape(json_string_value(json_array_get(runs, 0)), field(gemm, "first_shape"));
    }
    const json_t *rule = field(gemm, "rule");
    if (json_is_object(rule)) {
        printf("    %-12s [rule%s", "rule", text_at(rule, "name")[0] ? " " : "");
        print_name(field(rule, "name"));
        printf("], at line %" PRId64 " of the policy\n", integer_at(rule, "line"));
    } else {
        printf("    %-12s none matches\n", "rule");
    }
    print_process(gemm);
}

static void print_difference(const json_t *difference, const json_t *runs) {
    const char *kind = text_at(difference, "kind");
    const json_t *file = field(difference, "file");
    if (strcmp(kind, "gemm") == 0) {
        print_gemm(difference, runs);
        return;
    }
    if (strcmp(kind, "kernel") == 0) {
        print_kernel(difference);
        return;
    }
    fputs("  ", stdout);
    print_name(file);
    if (strcmp(kind, "output") == 0) {
        printf("%s first differs at line %" PRId64 ", byte %" PRId64 ":\n",
               json_is_string(file) ? "" : "standard output", integer_at(difference, "line"),
               integer_at(difference, "byte"));
    } else {
        puts(strcmp(kind, "ending") == 0 ? "the runs ended differently:"
                                         : " is not always written:");
    }
    for (size_t i = 0; i < json_array_size(runs); i++) {
        printf("    %-12s %s\n", json_string_value(json_array_get(runs, i)),
               json_string_value(json_array_get(field(difference, "values"), i)));
    }
}

static void print_count_if_any(const json_t *counts, const char *key, const char *meaning) {
    if (integer_at(counts, key) > 0) {
        printf(", %" PRId64 " %s", integer_at(counts, key), meaning);
    }
}

static void print_common_outputs(const json_t *compared) {
    printf("  every run:  %" PRId64 " bytes of output", integer_at(compared, "output_bytes"));
    print_count_if_any(compared, "files", integer_at(compared, "files") > 1 ? "files" : "file");
    print_count_if_any(compared, "ignored_lines",
                       integer_at(compared, "ignored_lines") > 1 ? "lines ignored"
                                                                 : "line ignored");
    printf(", %s\n", text_at(compared, "ending"));
}

static void print_hashes(const json_t *hashes) {
    printf("  hashes:     %" PRId64 " GEMM outputs equal", integer_at(hashes, "equal"));
    print_count_if_any(hashes, "equal_kernel_writes", "writes of kernels equal");
    print_count_if_any(hashes, "different", "different");
    print_count_if_any(hashes, "unpaired", "in one run only");
    print_count_if_any(hashes, "unlogged", "more compared in bulk");
    print_count_if_any(hashes, "unhashed", "not hashed");
    puts(strcmp(text_at(hashes, "paired_by"), "shape") == 0 ? "; their order varies" : "");
}

static void print_reasons(const char *title, json_t *reasons) {
    bool any = false;
    const char *reason = NULL;
    json_t *count = NULL;
    json_object_foreach(reasons, reason, count) {
        if (json_integer_value(count) > 0) {
            printf("%s%s %" PRId64, any ? ", " : title, reason, integer_at(reasons, reason));
            any = true;
        }
    }
    if (any) {
        putchar('\n');
    }
}

static void print_activity(const json_t *totals) {
    if (integer_at(totals, "processes") > 1) {
        printf("  processes:  %" PRId64 " used CUDA\n", integer_at(totals, "processes"));
    }
    printf("  GEMMs:      %" PRId64 " seen, %" PRId64 " rerouted, on %" PRId64
           " lanes, with %" PRId64 " joins\n",
           integer_at(totals, "gemms_seen"), integer_at(totals, "gemms_rerouted"),
           integer_at(totals, "lanes_used"), integer_at(totals, "joins"));
    if (integer_at(totals, "kernels_rerouted") != 0) {
        printf("  kernels:    %" PRId64 " rerouted\n", integer_at(totals, "kernels_rerouted"));
    }
    if (integer_at(totals, "values_moved") != 0) {
        printf("  values:     %" PRId64 " moved, of %" PRId64 " bytes in all\n",
               integer_at(totals, "values_moved"), integer_at(totals, "value_bytes_moved"));
    }
    printf("  prefetches: %" PRId64 ", of %" PRId64 " bytes in all\n",
           integer_at(totals, "prefetches"), integer_at(totals, "prefetch_bytes"));
    if (integer_at(totals, "migrations") != 0) {
        printf("  migrations: %" PRId64 ", of %" PRId64 " bytes in all\n",
               integer_at(totals, "migrations"), integer_at(totals, "migrated_bytes"));
    }
    if (integer_at(totals, "hint_forks") != 0) {
        printf("  hints:      %" PRId64 " forks\n", integer_at(totals, "hint_forks"));
    }
    printf("  twins:      %" PRId64 " built, %" PRId64 " replays\n", integer_at(totals, "twins"),
           integer_at(totals, "twin_replays"));
    print_reasons("  GEMMs left inline: ", field(totals, "inline"));
    print_reasons("  graphs left plain: ", field(totals, "graphs_left_plain"));
}

void verdict_print(const struct verdict *verdict) {
    const struct wording *wording = &wordings[verdict->finding];
    progress_clear();
    print_coloured(stdout, verdicts[wording->status].colour, verdicts[wording->status].word);
    printf(": %s\n", wording->reason);
    const json_t *differences = field(verdict->details, "differences");
    const json_t *compared = field(verdict->details, "compared");
    FOR_EACH(difference, differences) {
        print_difference(difference, field(verdict->details, "runs"));
    }
    if (compared && json_array_size(differences) == 0) {
        print_common_outputs(compared);
    }
    if (json_is_object(field(compared, "hashes")) && verdict->finding != FOUND_SAME_WITHOUT_CUDA) {
        print_hashes(field(compared, "hashes"));
    }
    if (json_is_object(field(verdict->details, "shim"))) {
        print_activity(field(verdict->details, "shim"));
    }
    if (wording->remedy) {
        puts(wording->remedy);
    }
}
