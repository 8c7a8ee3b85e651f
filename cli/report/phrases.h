/* The parts of a report in words. */
#ifndef SIDESTREAM_CLI_REPORT_PHRASES_H
#define SIDESTREAM_CLI_REPORT_PHRASES_H

#include "cli/json.h"
#include "shim/formats/words.h"

/* As "12,345". */
struct words phrase_number(int64_t number);

/* As "1 lane" and "3 lanes". */
struct words phrase_count(int64_t count, const char *one, const char *several);

/* As "12.5%". */
struct words phrase_share(int64_t part, int64_t all);

/* `gemm` may be null. */
struct words phrase_shape(const json_t *gemm);

/* A process's devices as its CUDA_VISIBLE_DEVICES names them, since each worker may call its own 0.
 */
json_t *phrase_device_names(const json_t *process);

/* Texts, and those names, as "0,1". */
struct words phrase_list(const json_t *texts);
struct words phrase_devices(const json_t *process);

/* As "2026-01-31 09:30:00 UTC (5 minutes ago)". */
struct words phrase_time(int64_t nanoseconds);

/* As "fmha (32), topk (1)", or "none". */
json_t *phrase_barriers(const json_t *barriers);

/* What the shim did, in a sentence. */
json_t *phrase_totals(const json_t *totals);

#endif
