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

/* As "fmha (32), topk (1)", or "none". */
json_t *phrase_barriers(const json_t *barriers);

/* What the shim did, in a sentence. */
json_t *phrase_totals(const json_t *totals);

#endif
