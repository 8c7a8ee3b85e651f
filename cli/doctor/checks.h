/* Doctor's checks. Each adds to the findings, and some return their facts as JSON. */
#ifndef SIDESTREAM_CLI_DOCTOR_CHECKS_H
#define SIDESTREAM_CLI_DOCTOR_CHECKS_H

#include "cli/doctor/findings.h"
#include "cli/doctor/visit.h"

/* The driver, its GPUs and cuBLAS. NULL, after a complaint, if it could not ask. */
json_t *check_machine(json_t *findings);

/* The variables, and the policy at `path` or else the one in force. Its "valid" says whether the
 * shim would accept that policy. */
json_t *check_settings(json_t *findings, const char *path);

/* The libraries in `list`, as LD_PRELOAD has them, and those that every process gets. */
void check_preloads(json_t *findings, const char *list, enum level level_if_before_shim);

/* Why the loader would not put the shim into this program. */
void check_executable(json_t *findings, const char *name);

/* That variable has chosen PyTorch's cudaMallocAsync backend. */
void check_allocator(json_t *findings, const char *variable, enum level level);

/* What the shim did in the program, or why it did nothing. */
void check_visit(json_t *findings, const struct visit *visit);

/* For the cuBLAS of each process in the report, or with none for the one on the library path. */
void check_errata(json_t *findings, const json_t *machine, const json_t *report);

#endif
