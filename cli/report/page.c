#include "cli/report/page.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/param.h>

#include "cli/report/fields.h"
#include "cli/report/phrases.h"
#include "cli/report/running.h"

#define NANOSECONDS_IN_A_MINUTE INT64_C(60000000000)

struct page {
    const struct page_style *style;
    FILE *out;
    size_t most;
};

__attribute__((format(printf, 3, 4))) static void say(const struct page *page, bool is_warning,
                                                      const char *format, ...) {
    char text[4096];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    page->style->paragraph(page->out, text, is_warning);
}

static void add_cells(json_t *rows, const char *const *cells) {
    json_t *row = json_array();
    for (; *cells; cells++) {
        json_array_append_new(row, json_text(*cells));
    }
    json_array_append_new(rows, row);
}

#define ADD_ROW(rows, ...) add_cells(rows, (const char *const[]){__VA_ARGS__, NULL})

/* Drops the rows. A table with only a header is left out, and so is its heading. */
static void show_table(const struct page *page, const char *heading, const char *columns,
                       json_t *rows) {
    if (json_array_size(rows) > 1) {
        if (heading) {
            page->style->heading(page->out, heading);
        }
        page->style->table(page->out, columns, rows);
    }
    json_decref(rows);
}

static struct words number_text(const json_t *object, const char *key) {
    return phrase_number(integer_at(object, key));
}

static struct words pid_text(const json_t *object) {
    struct words words;
    snprintf(words.text, WORDS_SIZE, "%" PRId64, integer_at(object, "pid"));
    return words;
}

static bool is_first_with(const json_t *processes, size_t index, const char *key) {
    const json_t *value = field(json_array_get(processes, index), key);
    for (size_t i = 0; i < index; i++) {
        if (json_equal(field(json_array_get(processes, i), key), value)) {
            return false;
        }
    }
    return !json_is_null(value);
}

static void show_summary(const struct page *page, const json_t *summary) {
    page->style->opening(page->out, "Each step:", text_at(summary, "each_step"));
    page->style->opening(page->out, "Gain:", text_at(summary, "gain"));
    page->style->opening(page->out, "Try next:", text_at(summary, "next"));
}

static void show_when(const struct page *page, const json_t *processes) {
    int64_t first = INT64_MAX;
    int64_t last = 0;
    bool runs = false;
    bool has_ended = true;
    FOR_EACH(process, processes) {
        first = MIN(first, integer_at(process, "began_ns"));
        last = MAX(last, integer_at(process, "began_ns"));
        runs |= flag_at(process, "running");
        has_ended &= json_is_false(field(process, "running"));
    }
    say(page, false, "It began to use the GPU at %s%s.", phrase_time(first).text,
        runs        ? ", and is still running"
        : has_ended ? ", and has ended"
                    : "");
    if (last / NANOSECONDS_IN_A_MINUTE - first / NANOSECONDS_IN_A_MINUTE > 1) {
        say(page, false, "Its latest process began at %s.", phrase_time(last).text);
    }
}

static void show_setting(const struct page *page, const json_t *report) {
    const json_t *processes = field(report, "processes");
    page->style->heading(page->out, "The job");
    show_when(page, processes);
    FOR_EACH(process, processes) {
        if (is_first_with(processes, process_index, "gpu")) {
            say(page, false, "GPU: %s, with a driver for CUDA %s and cuBLAS %s",
                text_at(process, "gpu"), text_or(process, "driver_version", "unknown"),
                text_or(process, "cublas_version", "not in use"));
        }
        if (is_first_with(processes, process_index, "policy")) {
            say(page, false, "Policy: %s", text_at(process, "policy"));
        }
        if (is_first_with(processes, process_index, "disabled")) {
            say(page, true, "Rerouting went off in process %s: %s", pid_text(process).text,
                text_at(process, "disabled"));
        }
    }
    if (flag_at(report, "simulated")) {
        say(page, true,
            "This ran on the simulator. Its times are simulated, and say nothing of speed.");
    }
}

static void show_totals(const struct page *page, const json_t *totals) {
    json_t *rows = json_array();
    ADD_ROW(rows, "GEMMs", "rerouted", "lanes", "joins", "prefetches", "prefetched", "migrated",
            "twins", "twin replays");
    ADD_ROW(rows, number_text(totals, "gemms_seen").text,
            number_text(totals, "gemms_rerouted").text, number_text(totals, "lanes_used").text,
            number_text(totals, "joins").text, number_text(totals, "prefetches").text,
            words_for_bytes(number_at(totals, "prefetch_bytes")).text,
            words_for_bytes(number_at(totals, "migrated_bytes")).text,
            number_text(totals, "twins").text, number_text(totals, "twin_replays").text);
    show_table(page, "In all", "rrrrrrrrr", rows);
    if (integer_at(totals, "gemms_seen") > 0) {
        say(page, false, "%s of the GEMMs that ran were rerouted.",
            phrase_share(integer_at(totals, "gemms_rerouted"), integer_at(totals, "gemms_seen"))
                .text);
    }
    if (integer_at(totals, "kernels_rerouted") > 0) {
        say(page, false, "%s ran on branches.",
            phrase_count(integer_at(totals, "kernels_rerouted"), "other kernel", "other kernels")
                .text);
    }
    if (integer_at(totals, "values_moved") > 0) {
        say(page, false, "%s of %s in all moved to private memory.",
            phrase_count(integer_at(totals, "values_moved"), "value", "values").text,
            words_for_bytes(number_at(totals, "value_bytes_moved")).text);
    }
}

static void show_processes(const struct page *page, const json_t *processes) {
    json_t *rows = json_array();
    ADD_ROW(rows, "pid", "rank", "host", "state", "GEMMs", "rerouted", "prefetches", "command");
    FOR_EACH(process, processes) {
        const json_t *totals = field(process, "totals");
        const json_t *running = field(process, "running");
        const char *rank = running_rank(process);
        ADD_ROW(rows, pid_text(process).text, rank ? rank : text_at(process, "rank"),
                text_at(process, "host"),
                json_is_null(running)              ? "unknown"
                : flag_at(process, "switched_off") ? "switched off"
                : json_is_true(running)            ? "running"
                                                   : "ended",
                number_text(totals, "gemms_seen").text, number_text(totals, "gemms_rerouted").text,
                number_text(totals, "prefetches").text, text_at(process, "command"));
    }
    show_table(page, "Processes", "rrllrrrw", rows);
}

static void list_outcomes(const json_t *shape, char *text, size_t size) {
    const char *outcome = NULL;
    json_t *count = NULL;
    text[0] = '\0';
    json_object_foreach(field(shape, "outcomes"), outcome, count) {
        size_t length = strlen(text);
        snprintf(text + length, size - length, "%s%s %s", length ? ", " : "", outcome,
                 phrase_number(json_integer_value(count)).text);
    }
}

static void show_shapes(const struct page *page, const json_t *shapes) {
    json_t *rows = json_array();
    ADD_ROW(rows, "m x n x k", "type", "entry", "mode", "rule", "count", "weights read", "outcome");
    for (size_t i = 0; i < json_array_size(shapes) && i < page->most; i++) {
        const json_t *shape = json_array_get(shapes, i);
        const json_t *gemm = field(shape, "gemm");
        char type[32];
        char outcomes[1024];
        snprintf(type, sizeof type, "%s %s", text_or(gemm, "dtype", "-"),
                 text_at(gemm, "transposes"));
        list_outcomes(shape, outcomes, sizeof outcomes);
        ADD_ROW(rows, phrase_shape(gemm).text, type, text_or(gemm, "entry", "-"),
                text_or(gemm, "mode", "-"), text_or(gemm, "rule", "-"),
                number_text(shape, "count").text,
                json_is_object(gemm) ? words_for_bytes(number_at(shape, "bytes")).text : "-",
                outcomes[0] ? outcomes : "not launched");
    }
    show_table(page, "GEMM shapes", "lllllrrw", rows);
    if (json_array_size(shapes) > page->most) {
        say(page, false, "%zu more are left out: see --top.", json_array_size(shapes) - page->most);
    }
}

/* Each has its share of `all`, unless that is zero. */
static void show_reasons(const struct page *page, const char *heading, const char *unit,
                         const json_t *reasons, int64_t all) {
    json_t *rows = json_array();
    ADD_ROW(rows, "reason", unit, "why, and what to do");
    FOR_EACH(reason, reasons) {
        char text[1024];
        snprintf(text, sizeof text, "%s. %s", text_at(reason, "meaning"),
                 text_at(reason, "remedy"));
        char count[2 * WORDS_SIZE];
        snprintf(count, sizeof count, all > 0 ? "%.32s (%.32s)" : "%.32s",
                 number_text(reason, "count").text,
                 phrase_share(integer_at(reason, "count"), all).text);
        ADD_ROW(rows, text_at(reason, "reason"), count, text);
    }
    show_table(page, heading, "lrw", rows);
}

static struct words name_kind(const json_t *kind, size_t index) {
    struct words words;
    snprintf(words.text, WORDS_SIZE, "%s %zu", text_at(kind, "type"), index + 1);
    return words;
}

static const char *simulated_mark(const json_t *guard) {
    return flag_at(guard, "simulated") ? " (simulated)" : "";
}

static struct words time_text(const json_t *guard, const json_t *variant, const char *key) {
    struct words words;
    snprintf(words.text, WORDS_SIZE, "%.1f us%s", number_at(variant, key), simulated_mark(guard));
    return words;
}

static void add_guard_rows(json_t *rows, const char *name, const json_t *guard) {
    FOR_EACH(variant, field(guard, "arms")) {
        char gain[64] = "no clear gain";
        char result[80];
        if (number_at(variant, "gain") > 0) {
            snprintf(gain, sizeof gain, "%.1f%% less%s", 100 * number_at(variant, "gain"),
                     simulated_mark(guard));
        }
        snprintf(result, sizeof result, "%s%s", gain, flag_at(variant, "kept") ? ", kept" : "");
        ADD_ROW(rows, name, pid_text(guard).text, text_at(variant, "change"),
                time_text(guard, variant, "baseline_microseconds").text,
                time_text(guard, variant, "microseconds").text, result);
    }
}

static void add_winner_row(json_t *rows, const char *name, const json_t *guard) {
    char text[512] = "";
    size_t length = 0;
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach(field(guard, "settings"), key, value) {
        length += (size_t)snprintf(text + length, sizeof text - length, "%s%s=%s",
                                   length != 0 ? " " : "", key, json_string_value(value));
    }
    if (length != 0 && !text_is(guard, "chosen", "plain")) {
        ADD_ROW(rows, name, pid_text(guard).text, text);
    }
}

/* What its runs now take. Ranks may differ. */
static const char *trial_result_of(const json_t *kind) {
    const char *chosen = NULL;
    FOR_EACH(guard, field(kind, "guards")) {
        chosen = !chosen || text_is(guard, "chosen", chosen) ? text_at(guard, "chosen")
                                                             : "differs between processes";
    }
    bool has_plan = json_is_object(field(kind, "layer")) || text_is(kind, "type", "loop");
    return text_or(kind, "state", chosen ? chosen : has_plan ? "no finished trial" : "no twin");
}

static void show_chains(const struct page *page, const json_t *kinds) {
    json_t *rows = json_array();
    ADD_ROW(rows, "kind", "longest chain", "with branches", "values moved", "their bytes",
            "kernels", "with footprints", "the kernels that block the most");
    for (size_t i = 0; i < json_array_size(kinds) && i < page->most; i++) {
        const json_t *kind = json_array_get(kinds, i);
        const json_t *chain = field(kind, "longest_chain");
        const json_t *moved = field(kind, "moved");
        const json_t *kernels = field(kind, "kernels");
        json_t *barriers = phrase_barriers(field(kernels, "barriers"));
        if (json_is_object(chain) && barriers) {
            ADD_ROW(rows, name_kind(kind, i).text, number_text(chain, "before").text,
                    number_text(chain, "after").text, number_text(moved, "values").text,
                    words_for_bytes(number_at(moved, "bytes")).text,
                    number_text(kernels, "count").text,
                    number_text(kernels, "with_footprints").text, json_string_value(barriers));
        }
        json_decref(barriers);
    }
    show_table(page, "Chains, in operations and not in time", "lrrrrrrw", rows);
}

static void show_kinds(const struct page *page, const json_t *kinds) {
    json_t *rows = json_array();
    json_t *times = json_array();
    json_t *winners = json_array();
    ADD_ROW(winners, "kind", "pid", "as a policy's keys");
    ADD_ROW(rows, "kind", "nodes or GEMMs", "processes", "changed runs", "the guard's verdict");
    ADD_ROW(times, "kind", "pid", "tried", "without", "with", "time");
    for (size_t i = 0; i < json_array_size(kinds) && i < page->most; i++) {
        const json_t *kind = json_array_get(kinds, i);
        struct words name = name_kind(kind, i);
        ADD_ROW(rows, name.text, number_text(kind, "size").text,
                number_text(kind, "processes").text, number_text(kind, "changed_runs").text,
                trial_result_of(kind));
        FOR_EACH(guard, field(kind, "guards")) {
            add_guard_rows(times, name.text, guard);
            add_winner_row(winners, name.text, guard);
        }
    }
    show_table(page, "Graphs and eager loops", "lrrrl", rows);
    if (json_array_size(kinds) > page->most) {
        say(page, false, "%zu more are left out: see --top.", json_array_size(kinds) - page->most);
    }
    show_table(page, "The guard's latest times, as medians", "lrlrrl", times);
    show_table(page, "What won", "lrw", winners);
    show_chains(page, kinds);
}

static void show_layers(const struct page *page, const json_t *kinds) {
    size_t shown = 0;
    FOR_EACH(kind, kinds) {
        const json_t *layer = field(kind, "layer");
        if (!json_is_object(layer) || kind_index >= page->most ||
            shown++ >= page->style->most_layers) {
            continue;
        }
        char heading[2 * WORDS_SIZE];
        size_t steps = json_array_size(field(layer, "steps"));
        if (integer_at(layer, "repeats") > 1) {
            snprintf(heading, sizeof heading, "A layer of %s, which has %" PRId64 " of them",
                     name_kind(kind, kind_index).text, integer_at(layer, "repeats"));
        } else if (integer_at(layer, "all_steps") > (int64_t)steps) {
            snprintf(heading, sizeof heading, "%zu of the %" PRId64 " steps of %s", steps,
                     integer_at(layer, "all_steps"), name_kind(kind, kind_index).text);
        } else {
            snprintf(heading, sizeof heading, "The steps of %s", name_kind(kind, kind_index).text);
        }
        page->style->heading(page->out, heading);
        if (json_array_size(field(kind, "guards")) > 0 || json_is_string(field(kind, "state"))) {
            say(page, false, "It is shown with every change that was planned. The verdict: %s.",
                trial_result_of(kind));
        }
        page->style->layer(page->out, field(layer, "steps"));
    }
}

void page_write(const struct page_style *style, FILE *out, const json_t *report, size_t most) {
    const struct page page = {style, out, most};
    const json_t *processes = field(report, "processes");
    char title[2 * WORDS_SIZE];
    snprintf(title, sizeof title, "sidestream report: %s",
             text_at(json_array_get(processes, 0), "program"));
    style->begin(out, title);
    show_summary(&page, field(report, "summary"));
    show_setting(&page, report);
    show_totals(&page, field(report, "totals"));
    show_processes(&page, processes);
    show_kinds(&page, field(report, "kinds"));
    bool is_cut = false;
    FOR_EACH(process, processes) {
        is_cut |= flag_at(process, "kinds_left_out");
    }
    if (is_cut) {
        say(&page, false, "A process had more kinds than the %d that its record holds.",
            RECORD_KINDS);
    }
    show_layers(&page, field(report, "kinds"));
    show_shapes(&page, field(report, "shapes"));
    show_reasons(&page, "Why GEMMs stayed inline", "GEMMs", field(report, "inline"),
                 integer_at(field(report, "totals"), "gemms_seen"));
    show_reasons(&page, "Why graphs have no twin", "graphs", field(report, "graphs_left_plain"), 0);
    style->end(out);
}
