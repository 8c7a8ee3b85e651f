#include "driver/trace.h"

#include "driver/memory.h"
#include "driver/module.h"
#include "driver/region.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static FILE *file, *calls;

static FILE *open_output(const char *variable) {
    const char *pattern = getenv(variable);
    if (!pattern || !*pattern) {
        return NULL;
    }
    char path[PATH_MAX];
    const char *mark = strstr(pattern, "%p");
    if (mark) {
        snprintf(path, sizeof path, "%.*s%ld%s", (int)(mark - pattern), pattern, (long)getpid(),
                 mark + 2);
    } else {
        snprintf(path, sizeof path, "%s", pattern);
    }
    FILE *output = fopen(path, "we");
    if (!output) {
        fault("bad-setting", "cannot write the trace to %.900s", path);
    }
    return output;
}

void trace_open(void) {
    file = open_output("SIDESTREAM_SIM_TRACE");
    calls = open_output("SIDESTREAM_SIM_CALLS");
}

void trace_call(const char *function) {
    if (calls) {
        fprintf(calls, "%s\n", function);
        fflush(calls);
    }
}

static void write_ids(const char *key, const numbers *ids) {
    fprintf(file, ",\"%s\":[", key);
    for (size_t i = 0; i < ids->count; i++) {
        fprintf(file, "%s%" PRIu64, i ? "," : "", ids->items[i]);
    }
    fputc(']', file);
}

static void begin_line(const struct op *op, const char *kind) {
    fprintf(file, "{\"id\":%" PRIu64 ",\"kind\":\"%s\"", op->id, kind);
    write_ids("after", &op->direct_predecessors);
    if (op->outset.beside.count) {
        write_ids("begins_after", &op->outset.after);
        write_ids("begins_beside", &op->outset.beside);
    }
    fprintf(file, ",\"thread\":%u", caller_number());
}

/* Flushed at once: the process may be killed, or leave by _exit. */
static void end_line(void) {
    fputs("}\n", file);
    fflush(file);
}

void trace_marker(const struct op *op, const char *kind) {
    if (file) {
        begin_line(op, kind);
        end_line();
    }
}

static void write_name(const char *name) {
    fputs(",\"name\":\"", file);
    for (; *name; name++) {
        fputc(*name == '"' || *name == '\\' || *name < ' ' ? '?' : *name, file);
    }
    fputc('"', file);
}

/* Lists the virtual mappings under a footprint, so that the reader can see aliases. */
static void write_mappings(const struct footprint *footprint) {
    const char *separator = "";
    fputs(",\"mappings\":[", file);
    for (size_t i = 0; i < footprint->count; i++) {
        const struct region *region = &footprint->access[i].region;
        for (const struct mapping *mapping = mapping_from(region->address);
             mapping && mapping->address < region_end(region);
             mapping = mapping_from(mapping->address + mapping->bytes)) {
            if (mapping->kind == MEMORY_VIRTUAL) {
                fprintf(file, "%s[%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]", separator,
                        mapping->address, mapping->bytes, mapping->physical->id);
                separator = ",";
            }
        }
    }
    fputc(']', file);
}

static void write_footprint(const struct footprint *footprint) {
    static const char *const modes[] = {[ACCESS_READ] = "read",
                                        [ACCESS_WRITE] = "write",
                                        [ACCESS_PREFETCH] = "prefetch",
                                        [ACCESS_LIFETIME] = "lifetime"};
    fputs(",\"accesses\":[", file);
    for (size_t i = 0; i < footprint->count; i++) {
        const struct access *access = &footprint->access[i];
        const struct region *region = &access->region;
        fprintf(file,
                "%s[\"%s\",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64
                "]",
                i ? "," : "",
                access->workspace  ? "workspace"
                : access->indirect ? "indirect"
                                   : modes[access->mode],
                region->address, region->width, region->height, region->pitch, region->depth,
                region->slice);
    }
    fputc(']', file);
    write_mappings(footprint);
}

/* The buffer is in hex, with each parameter at its offset. */
static void write_launch(const struct kernel_work *kernel) {
    const struct parameters *parameters = kernel->function->parameters;
    fprintf(file, ",\"grid\":[%u,%u,%u],\"block\":[%u,%u,%u]", kernel->grid[0], kernel->grid[1],
            kernel->grid[2], kernel->block[0], kernel->block[1], kernel->block[2]);
    if (!parameters || kernel->function->kind != FUNCTION_FOREIGN) {
        return;
    }
    fputs(",\"parameters\":[", file);
    for (size_t i = 0; i < parameters->count; i++) {
        fprintf(file, "%s[%zu,%zu]", i ? "," : "", parameters->at[i].offset,
                parameters->at[i].bytes);
    }
    char hex[2 * MAX_PARAMETER_BYTES];
    size_t bytes = parameters_bytes(parameters);
    for (size_t i = 0; i < 2 * bytes; i++) {
        hex[i] = "0123456789abcdef"[kernel->argument.bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    }
    fprintf(file, "],\"arguments\":\"%.*s\"", (int)(2 * bytes), hex);
}

static void write_edits(const struct edits *edits) {
    for (size_t i = 0; i < edits->count; i++) {
        fprintf(file, "%s[%" PRIu64 ",%" PRIu64 "]%s", i ? "," : ",\"edits\":[", edits->at[i].place,
                edits->at[i].was, i + 1 == edits->count ? "]" : "");
    }
}

void trace_work(const struct op *op, const struct footprint *footprint) {
    const char *kind = work_kind(op->work);
    if (!file || !kind) {
        trace_marker(op, "marker");
        return;
    }
    begin_line(op, kind);
    write_name(work_name(op->work));
    fprintf(file, ",\"stream\":%" PRIu64 ",\"priority\":%d,\"sm_count\":%u", op->origin.stream,
            op->origin.priority, op->origin.sm_count);
    if (op->origin.launch) {
        fprintf(file, ",\"launch\":%" PRIu64 ",\"node\":[%s]", op->origin.launch, op->origin.node);
    }
    if (op->work->type == CU_GRAPH_NODE_TYPE_KERNEL &&
        op->work->kernel.function->kind == FUNCTION_NATIVE) {
        const struct native_kernel *native = &op->work->kernel.argument.native;
        fprintf(file, ",\"call\":%" PRIu64 ",\"part\":%d,\"parts\":%d%s", native->call,
                native->part, native->parts, native->detail);
    }
    if (op->work->type == CU_GRAPH_NODE_TYPE_KERNEL &&
        op->work->kernel.function->kind != FUNCTION_NATIVE) {
        write_launch(&op->work->kernel);
    }
    write_edits(&op->work->edits);
    write_footprint(footprint);
    end_line();
}
