#include "cli/report/reasons.h"

#include "cli/report/fields.h"
#include "cli/report/records.h"

struct reason {
    const char *key, *meaning, *remedy;
};

const char reasons_how_to_capture[] =
    "Capture the step in a CUDA graph. transformers: generate(..., "
    "cache_implementation=\"static\"). PyTorch: torch.compile(mode=\"reduce-overhead\") or "
    "torch.cuda.graph. vLLM: leave out --enforce-eager. ONNX Runtime: enable_cuda_graph.";

const char reasons_how_to_ask_for_eager[] =
    "Let `sidestream tune` try one, or put the lines `[rule]`, `mode = eager` and `action = auto` "
    "in a policy, and check it with "
    "`sidestream diff`.";

#define MORE_BUDGET "Raise [pool] workspace_budget, or leave more of the GPU's memory free."

static const struct reason inline_reasons[] = {
    {"eager", "not captured, and not yet part of a loop that the shim has learned",
     "Capture the step in a CUDA graph, or run more steps."},
    {"host_bound", "the GPU waits for the host, and a lane would only add host time",
     "Capture the step in a CUDA graph."},
    {"no_gain", "the guard has not shown that rerouting pays in its graph or loop", NULL},
    {"policy", "a rule says action = inline", "Change the rule, if that is not what you meant."},
    {"large", "it fills the GPU alone", NULL},
    {"no_branch", "no independent GEMM is next to it, or its graph has no twin", NULL},
    {"no_lane", "there was no workspace, handle, stream or spare hardware queue for it",
     MORE_BUDGET " For queues, raise CUDA_DEVICE_MAX_CONNECTIONS."},
    {"entry_point", "a pointer-array or grouped batch, whose addresses are hidden",
     "Use a strided batch, or separate GEMMs."},
    {"arguments", "it is empty or malformed, or its workspace is misaligned", NULL},
    {"unsupported", "the shim does not cover its data type, layout or epilogue", NULL},
    {"handle", "its handle is unknown, has autotuned, or has a setting that cannot be mirrored",
     "Do not use CUBLAS_GEMM_AUTOTUNE, and use each handle in the context that made it."},
    {"memory", "an operand is shared, aliased, or not in memory that the shim saw allocated",
     "Keep operands in this GPU's own memory, mapped once."},
    {"stream", "its stream has a priority, an access policy window or a green context",
     "Issue it on an ordinary stream."},
    {"capture",
     "it is in a child graph or a conditional, its nodes could not be told from others, or it is "
     "on a default stream during a capture",
     "Capture it straight into the graph that is launched."},
    {"disabled", "rerouting went off", "See the cause with `sidestream doctor -- PROGRAM`."},
    {"switched_off", "it came after `sidestream off`", "Run `sidestream on PID`."},
    {"needs_rule", "it could overlap its neighbours, but eager GEMMs move only under a rule",
     reasons_how_to_ask_for_eager},
    {"interposed", "another preloaded library stands between the shim and cuBLAS",
     "Take that library out of LD_PRELOAD, if the program can do without it."},
    {"erratum", "this cuBLAS can give wrong results on this GPU when kernels overlap",
     "Upgrade cuBLAS: `sidestream doctor` names the version."},
    {0},
};

static const struct reason plain_reasons[] = {
    {"nothing_to_gain", "it has no independent work, and nothing to prefetch", NULL},
    {"no_gain", "a graph like it lost its trial", NULL},
    {"tiny", "it has too few nodes for a twin to pay", "Capture the whole step as one graph."},
    {"cannot_clone", "it has allocation or conditional nodes",
     "Allocate before the capture, and give cuBLAS a workspace with cublasSetWorkspace."},
    {"device_controlled", "kernels can launch or edit it", NULL},
    {"edited", "the program edits its nodes",
     "Keep changing inputs in fixed buffers, or use cudaGraphExecUpdate."},
    {"updated_too_often", "it is updated too often for a new twin to pay",
     "Launch the graph more often between updates, or force changes with prefetch = on."},
    {"memory", "memory that it uses was freed or exported before it was instantiated", NULL},
    {"budget", "the budget is spent, or the GPU is nearly full", MORE_BUDGET},
    {"error", "the driver refused a call, or host memory ran out",
     "Run with SIDESTREAM_LOG=info to see more."},
    {0},
};

static double minus_count(const json_t *reason) {
    return -number_at(reason, "count");
}

json_t *reasons_in(const json_t *totals, const char *group) {
    json_t *reasons = json_array();
    const char *key = NULL;
    json_t *count = NULL;
    json_object_foreach(field(totals, group), key, count) {
        const struct reason *reason = strcmp(group, "inline") == 0 ? inline_reasons : plain_reasons;
        while (reason->key && strcmp(reason->key, key) != 0) {
            reason++;
        }
        /* A key that is not known is text from a file, and is left out. */
        if (json_integer_value(count) > 0 && reason->key) {
            json_array_append_new(reasons,
                                  json_pack("{ss sO ss ss?}", "reason", key, "count", count,
                                            "meaning", reason->meaning, "remedy", reason->remedy));
        }
    }
    records_sort(reasons, minus_count);
    return reasons;
}

const char *reasons_async_allocator(const json_t *process) {
    const json_t *plain = field(field(process, "totals"), "graphs_left_plain");
    return integer_at(plain, "cannot_clone") > 0 ? text_or(process, "async_allocator", NULL) : NULL;
}

json_t *reasons_how_to_leave_async_allocator(const char *variable) {
    return json_sprintf("Take backend:cudaMallocAsync out of %s, to use PyTorch's own allocator.",
                        variable);
}
