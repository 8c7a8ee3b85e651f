/* Runs the program once under the shim, and collects what its processes leave behind. */
#ifndef SIDESTREAM_CLI_DOCTOR_VISIT_H
#define SIDESTREAM_CLI_DOCTOR_VISIT_H

#include "cli/json.h"

struct visit {
    char *const *words;
    bool was_stopped; /* at the time limit, or by an interrupt */
    int wait_status;  /* otherwise */
    json_t *report;   /* as `report --json` prints it; it may have no process */
    json_t *files;    /* its keys are the programs and libraries that were loaded */
};

/* `seconds` is 0 for no limit. Complains on failure. Either way it needs visit_free. */
bool visit_program(struct visit *visit, char *const *words, const char *policy, double seconds);
void visit_free(struct visit *visit);

#endif
