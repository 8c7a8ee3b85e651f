/* From what a run left behind, says why the shim did nothing, or no more. */
#include <fnmatch.h>
#include <sys/wait.h>

#include "cli/doctor/binary.h"
#include "cli/doctor/checks.h"
#include "cli/report/fields.h"
#include "cli/report/phrases.h"
#include "cli/report/reasons.h"

/* By words of the shim's own message. */
static const struct {
    const char *words, *remedy;
} remedies_for_going_off[] = {
    {"RTLD_DEEPBIND", "Load that library without RTLD_DEEPBIND."},
    {"dlmopen", "Load that library with dlopen."},
    {"a preload before the shim", "Put libsidestream.so first in LD_PRELOAD."},
    {"linked calls go past", "Take it out of LD_PRELOAD, or name it after libsidestream.so."},
    {"driver is older", "Install a driver of release 550 or later."},
    {"does not know", "Use a release of the shim that is as new as the program's CUDA."},
    {"cannot follow a look-up", "Have the program look the name up in the library's own handle."},
    {"too many", "Load fewer copies of CUDA's libraries into one process."},
    {"", "Mend that cause. SIDESTREAM_LOG=info shows more."},
};

static bool has_loaded(const struct visit *visit, const char *pattern) {
    const char *path = NULL;
    json_t *unused = NULL;
    json_object_foreach(visit->files, path, unused) {
        if (fnmatch(pattern, basename(path), 0) == 0) {
            return true;
        }
    }
    return false;
}

/* cuBLAS itself, and NVIDIA's libraries that may hold parts of it. Also this command, which a
 * wrapper script may run, and which holds the very words that it looks for. */
static bool is_known_to_hold_cublas(const char *path) {
    static const char *const patterns[] = {"libcublas*",   "libcudnn*",    "libcusolver*",
                                           "libcusparse*", "libcutensor*", "libnvblas*",
                                           "sidestream"};
    bool is = false;
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        is |= fnmatch(patterns[i], basename(path), 0) == 0;
    }
    return is;
}

static bool find_static_cublas(json_t *findings, const struct visit *visit, enum level level) {
    bool found = false;
    const char *path = NULL;
    json_t *unused = NULL;
    json_object_foreach(visit->files, path, unused) {
        struct text file = is_known_to_hold_cublas(path) ? (struct text){0} : binary_map(path);
        if (binary_holds_cublas(file)) {
            find(findings, level, "static_cublas",
                 "Link cuBLAS dynamically: -lcublas -lcublasLt, and not their _static forms. "
                 "Captured graphs can get prefetches either way.",
                 "%s has cuBLAS linked in statically, so to the shim its GEMMs are just kernels.",
                 path);
            found = true;
        }
        text_unmap(&file);
    }
    return found;
}

static bool has_failed(const struct visit *visit) {
    return !visit->was_stopped && visit->wait_status != 0;
}

static void check_ending(json_t *findings, const struct visit *visit, enum level level) {
    int status = visit->wait_status;
    if (has_failed(visit)) {
        find(findings, level, "program_failed",
             "See its messages above, and whether it runs without the shim.",
             WIFEXITED(status) ? "The program exited with status %d."
                               : "The program was killed by signal %d.",
             WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    } else if (visit->was_stopped) {
        find(findings, LEVEL_NOTE, "program_stopped", NULL,
             "The program was stopped. This is what it had done by then.");
    }
}

static void explain_silence(json_t *findings, const struct visit *visit) {
    check_executable(findings, visit->words[0]);
    check_ending(findings, visit, LEVEL_PROBLEM);
    find_static_cublas(findings, visit, LEVEL_PROBLEM);
    if (findings_count(findings, LEVEL_PROBLEM) > 0) {
        return;
    }
    if (has_loaded(visit, "libcuda.so*")) {
        find(findings, LEVEL_PROBLEM, "no_cuda_seen",
             "Check that it runs its model on the GPU, that no script on the way replaces "
             "LD_PRELOAD or sets SIDESTREAM=off, and that CUDA is not loaded with RTLD_DEEPBIND or "
             "dlmopen.",
             "The program loaded the driver, but the shim saw no work for the GPU.");
    } else {
        find(findings, LEVEL_PROBLEM, "no_cuda",
             "Check that it runs its model on the GPU. If docker, sudo, ssh, srun or a service "
             "starts the real process, run doctor in there.",
             "No process that the program started used CUDA under the shim.");
    }
}

void check_allocator(json_t *findings, const char *variable, enum level level) {
    json_t *remedy = reasons_how_to_leave_async_allocator(variable);
    find(
        findings, level, "async_allocator", json_string_value(remedy),
        "%s chooses PyTorch's cudaMallocAsync backend, which puts allocation nodes in graphs. Such "
        "a graph cannot be copied, so the shim leaves it as it is.",
        variable);
    json_decref(remedy);
}

static void check_process(json_t *findings, const json_t *process, enum level level) {
    find(findings, LEVEL_OK, "active", NULL, "The shim is active in %s, rank %s%s%s.",
         text_at(process, "program"), text_at(process, "rank"),
         json_is_string(field(process, "cublas_version")) ? ", with cuBLAS " : "",
         text_at(process, "cublas_version"));
    const char *cause = text_or(process, "disabled", NULL);
    if (cause) {
        size_t i = 0;
        while (!strstr(cause, remedies_for_going_off[i].words)) {
            i++;
        }
        find(findings, LEVEL_PROBLEM, "disabled", remedies_for_going_off[i].remedy,
             "Rerouting went off in %s: %s", text_at(process, "program"), cause);
    }
    if (reasons_async_allocator(process)) {
        check_allocator(findings, reasons_async_allocator(process), level);
    }
    bool saw_gemms = integer_at(field(process, "stats"), "gemms_seen") > 0;
    check_preloads(findings, text_at(process, "preload"), saw_gemms && !cause ? LEVEL_NOTE : level);
}

/* Whether any GEMM was called, even into a graph that never ran. `reason` may be NULL for any. */
static bool saw_gemm(const json_t *report, const char *reason) {
    bool saw = false;
    FOR_EACH(process, field(report, "processes")) {
        const json_t *stats = field(process, "stats");
        saw |=
            integer_at(reason ? field(stats, "inline") : stats, reason ? reason : "gemms_seen") > 0;
    }
    return saw;
}

static bool has_captured(const json_t *report) {
    bool has = integer_at(field(report, "totals"), "twins") > 0 || saw_gemm(report, "capture") ||
               json_array_size(field(report, "graphs_left_plain")) > 0;
    FOR_EACH(shape, field(report, "shapes")) {
        has |= text_is(field(shape, "gemm"), "mode", "graph");
    }
    return has;
}

static bool is_host_bound(const json_t *report) {
    bool is = integer_at(field(field(report, "totals"), "inline"), "host_bound") > 0;
    FOR_EACH(kind, field(report, "kinds")) {
        is |= text_is(kind, "state", "host_bound");
    }
    return is;
}

static void check_capture(json_t *findings, const json_t *report, enum level level) {
    if (is_host_bound(report)) {
        find(findings, level, "host_bound", reasons_how_to_capture,
             "In the program's eager loop the GPU waits for the host, so the shim leaves it alone: "
             "any change would cost host time.");
    } else if (!has_captured(report) && !saw_gemm(report, "disabled")) {
        find(findings, level, "no_capture", reasons_how_to_capture,
             "The shim saw no CUDA graph to work on, and most of its gain is in graphs. It changes "
             "eager code only in a loop that it has learned, and that keeps the GPU busy.");
    }
}

/* A server captures for batch sizes that never come, so only no launch at all is worth telling. */
static void check_launches(json_t *findings, const json_t *shapes, enum level level) {
    bool captured = false;
    bool launched = false;
    FOR_EACH(shape, shapes) {
        bool is_captured = text_is(field(shape, "gemm"), "mode", "graph");
        captured |= is_captured;
        launched |= is_captured && integer_at(shape, "count") > 0;
    }
    if (captured && !launched) {
        find(findings, level, "not_launched",
             "Let it run for longer. A server needs some requests before it is stopped.",
             "The program captured GEMMs, but the shim saw no launch of their graphs.");
    }
}

static void check_eager_rule(json_t *findings, const json_t *totals, enum level level) {
    int64_t count = integer_at(field(totals, "inline"), "needs_rule");
    if (count > 0) {
        find(findings, level, "needs_rule", reasons_how_to_ask_for_eager,
             "In an eager loop that keeps the GPU busy, %s could have run beside others. Eager "
             "GEMMs move only under a rule that asks for it.",
             phrase_count(count, "GEMM", "GEMMs").text);
    }
}

/* These have findings of their own. A graph's own allocations are not known memory. */
static bool is_told_elsewhere(const json_t *findings, const json_t *reason) {
    bool is_allocators = false;
    FOR_EACH(finding, findings) {
        is_allocators |= text_is(finding, "id", "async_allocator");
    }
    return (is_allocators &&
            (text_is(reason, "reason", "cannot_clone") || text_is(reason, "reason", "memory"))) ||
           text_is(reason, "reason", "eager") || text_is(reason, "reason", "host_bound") ||
           text_is(reason, "reason", "needs_rule") || text_is(reason, "reason", "disabled");
}

static void check_reasons(json_t *findings, const json_t *reasons, bool of_graphs,
                          enum level level) {
    FOR_EACH(reason, reasons) {
        const char *remedy = text_or(reason, "remedy", NULL);
        if (is_told_elsewhere(findings, reason) || (!remedy && level != LEVEL_PROBLEM)) {
            continue;
        }
        int64_t count = integer_at(reason, "count");
        find(findings, remedy ? level : LEVEL_NOTE, of_graphs ? "left_plain" : "left_inline",
             remedy, "%s (%s): %s.",
             of_graphs ? phrase_count(count, "graph got no twin", "graphs got no twin").text
                       : phrase_count(count, "GEMM stayed inline", "GEMMs stayed inline").text,
             text_at(reason, "reason"), text_at(reason, "meaning"));
    }
}

static void check_guard(json_t *findings, const json_t *totals) {
    int64_t trials = integer_at(totals, "guard_trials");
    if (trials > 0 && integer_at(totals, "guard_wins") == 0) {
        find(findings, LEVEL_NOTE, "no_gain",
             "`sidestream tune` may find settings that pay, and `sidestream report` has the times.",
             "The guard found no gain in %s, and so the program now runs as it was written.",
             phrase_count(trials, "trial", "trials").text);
    } else if (trials > 0) {
        find(findings, LEVEL_OK, "gain", NULL, "The guard kept the changes in %s of %s.",
             phrase_number(integer_at(totals, "guard_wins")).text,
             phrase_count(trials, "trial", "trials").text);
    }
}

void check_visit(json_t *findings, const struct visit *visit) {
    const json_t *report = visit->report;
    const json_t *totals = field(report, "totals");
    if (json_array_size(field(report, "processes")) == 0) {
        explain_silence(findings, visit);
        return;
    }
    enum level level = has_acted(totals) ? LEVEL_NOTE : LEVEL_PROBLEM;
    FOR_EACH(process, field(report, "processes")) {
        check_process(findings, process, level);
    }
    json_t *deeds = phrase_totals(totals);
    find(findings, has_acted(totals) ? LEVEL_OK : LEVEL_NOTE, "totals", NULL, "%s",
         json_string_value(deeds));
    json_decref(deeds);
    check_ending(findings, visit, LEVEL_PROBLEM);
    if (!saw_gemm(report, NULL) && !find_static_cublas(findings, visit, level)) {
        find(
            findings, level, "no_gemms",
            "In a captured graph its kernels can still get prefetches, and PyTorch's own can get "
            "branches. Other lanes need cuBLAS: try weights that are not quantized.",
            "The program made no cuBLAS GEMM. It may have kernels of its own, as llama.cpp, Triton "
            "and CUTLASS do.");
    }
    check_capture(findings, report, level);
    check_launches(findings, field(report, "shapes"), level);
    check_eager_rule(findings, totals, level);
    check_reasons(findings, field(report, "inline"), false, level);
    check_reasons(findings, field(report, "graphs_left_plain"), true, level);
    check_guard(findings, totals);
    if (level == LEVEL_PROBLEM && findings_count(findings, LEVEL_PROBLEM) == 0) {
        find(
            findings, level, "nothing_to_gain",
            "The shim helps small batches, whose GEMMs leave the GPU idle. `sidestream tune` tries "
            "other thresholds.",
            "The shim found nothing that is worth changing.");
    }
}
