/* What doctor has found: a JSON array of objects, each with an id, a level, a text and a remedy. */
#ifndef SIDESTREAM_CLI_DOCTOR_FINDINGS_H
#define SIDESTREAM_CLI_DOCTOR_FINDINGS_H

#include "cli/json.h"

enum level {
    LEVEL_OK,
    LEVEL_NOTE,    /* the shim could do more */
    LEVEL_PROBLEM, /* it would do nothing */
};

/* `remedy` may be NULL. A finding that is there already is not added again. */
__attribute__((format(printf, 5, 6))) void find(json_t *findings, enum level level, const char *id,
                                                const char *remedy, const char *format, ...);

size_t findings_count(const json_t *findings, enum level level);

void findings_print(const json_t *findings);

/* A string that is fit for a terminal, from any bytes. NULL becomes null. */
json_t *clean_text(const char *text);

#endif
